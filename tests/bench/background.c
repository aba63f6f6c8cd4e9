#include "bench/background.h"

#include "bench/meter.h"

#define LOAD_STEP MILLISECOND
#define LOAD_LAG_MOST SECOND
#define COUNTER_STOP_TIME (50 * MILLISECOND)
#define PROBE_PAUSE (200 * MICROSECOND)
#define PROBE_TOPIC "probe"

static void *send_steadily(void *argument)
{
    struct load *load = argument;
    nanos step = meter_now();
    for (double owed = 0; !load->stopping; step += LOAD_STEP) {
        meter_sleep_until(step);
        owed += load->rate * in_units(LOAD_STEP, SECOND);
        unsigned due = (unsigned)owed;
        owed -= due;
        while (due--) {
            sender_queue(&load->sender);
        }
        wire_flush(load->sender.wires);
    }
    sender_sync(&load->sender);
    require(meter_now() - step < LOAD_LAG_MOST,
            "the broker did not keep up with %u updates a second", load->rate);
    return NULL;
}

void load_start(struct load *load, struct sender sender, unsigned rate)
{
    *load = (struct load){.rate = rate, .sender = sender};
    require(pthread_create(&load->thread, NULL, send_steadily, load) == 0, "cannot start a thread");
}

uint64_t load_stop(struct load *load)
{
    load->stopping = true;
    pthread_join(load->thread, NULL);
    sender_close(&load->sender);
    return load->sender.sent;
}

static void *count_deliveries(void *argument)
{
    struct counter *counter = argument;
    while (!counter->stopping) {
        struct delivery delivery;
        counter->count += wire_receive(&counter->wire, meter_now() + COUNTER_STOP_TIME, &delivery);
    }
    return NULL;
}

void counter_start(struct counter *counter, int port, const char *filter)
{
    *counter = (struct counter){.wire = wire_open(port)};
    wire_subscribe(&counter->wire, filter);
    require(pthread_create(&counter->thread, NULL, count_deliveries, counter) == 0,
            "cannot start a thread");
}

void counter_stop(struct counter *counter)
{
    counter->stopping = true;
    pthread_join(counter->thread, NULL);
    wire_close(&counter->wire);
}

static void *time_round_trips(void *argument)
{
    struct probe *probe = argument;
    do {
        nanos sent = meter_now();
        wire_publish(&probe->wire, PROBE_TOPIC, "?");
        wire_expect(&probe->wire);
        double sample = in_units(meter_now() - sent, MILLISECOND);
        buffer_put(&probe->samples, (struct bytes){(const char *)&sample, sizeof sample});
        meter_sleep_until(meter_now() + PROBE_PAUSE);
    } while (!probe->stopping);
    return NULL;
}

void probe_connect(struct probe *probe, int port)
{
    *probe = (struct probe){.wire = wire_open(port)};
    wire_subscribe(&probe->wire, PROBE_TOPIC);
}

void probe_start(struct probe *probe)
{
    require(pthread_create(&probe->thread, NULL, time_round_trips, probe) == 0,
            "cannot start a thread");
}

struct round_trips probe_stop(struct probe *probe)
{
    probe->stopping = true;
    pthread_join(probe->thread, NULL);
    double *samples = (double *)probe->samples.data;
    size_t count = probe->samples.size / sizeof *samples;
    struct round_trips trips = {percentile(samples, count, 0.5), percentile(samples, count, 1)};
    buffer_free(&probe->samples);
    wire_close(&probe->wire);
    return trips;
}
