#include "bench/contest.h"

#include "bench/bench.h"
#include "bench/payloads.h"

#include <math.h>

/* So that every run pays for a checkpoint. */
#define RUN_TIME CHECKPOINT_TIME
/* Past the first frames, so that the runs see the steady state. */
#define WARM_UP (1200 * MILLISECOND)
#define PACED_ROUND MILLISECOND

const struct traffic usual_traffic = {payload_readings, .rooms = 1000};

struct tally {
    nanos broker;
    nanos peer;
    uint64_t updates;
};

struct contender contender_start(struct setup setup, struct traffic traffic)
{
    setup.websocket = traffic.websocket;
    /* Else each turn would end by waiting 40 ms for its last acknowledgements. */
    setup.no_delay |= traffic.qos > 0 || traffic.acknowledged_one_in;
    setup.pinned = true;
    struct rig rig = rig_start(setup);
    int port = traffic.websocket ? rig.websocket_port : rig.broker->port;
    return (struct contender){.rig = rig, .sender = sender_open(port, traffic)};
}

static void await_peer(struct contender *contender)
{
    struct sender *sender = &contender->sender;
    if (contender->peer) {
        wire_publish(sender->wires, PEER_ASK, "{}");
        double had = wire_number(wire_expect(sender->wires).payload);
        require(had == (double)sender->sent, "the peer had %.0f of %.0f updates", had,
                (double)sender->sent);
    }
}

/* Turns so short that a peer is waited for only at the end. */
static void take_paced_turns(struct contender *contenders, size_t count, nanos time)
{
    nanos start = meter_now();
    for (nanos round = start; round < start + time; round += PACED_ROUND) {
        for (size_t i = 0; i < count; i++) {
            meter_sleep_until(round + PACED_ROUND * (nanos)i / (nanos)count);
            for (nanos due = contenders[i].rate * PACED_ROUND / SECOND; due > 0; due--) {
                sender_queue(&contenders[i].sender);
            }
            wire_flush(contenders[i].sender.wires);
        }
    }
    for (size_t i = 0; i < count; i++) {
        sender_sync(&contenders[i].sender);
        await_peer(&contenders[i]);
    }
}

static void take_turns(struct contender *contenders, size_t count, nanos time)
{
    if (contenders[0].rate) {
        take_paced_turns(contenders, count, time);
        return;
    }
    nanos end = meter_now() + time;
    for (unsigned round = 0; round == 0 || meter_now() < end; round++) {
        for (size_t i = 0; i < count; i++) {
            if (round % (contenders[i].rests + 1) == 0) {
                sender_burst(&contenders[i].sender, UINT64_MAX);
                await_peer(&contenders[i]);
            }
        }
    }
}

static struct tally tally(const struct contender *contender)
{
    return (struct tally){meter_cpu(contender->rig.broker->pid),
                          contender->peer ? meter_cpu(contender->peer) : 0, contender->sender.sent};
}

static void check(struct contender *contender, nanos busy_time)
{
    struct sender *sender = &contender->sender;
    if (contender->passes) {
        rig_check(&contender->rig, 0, 0);
        rig_await_packets(&contender->rig, sender->sent);
    } else {
        /* A frame for every room in half of the seconds, or for every second update. */
        double frames =
            fmin(sender->traffic.rooms * in_units(busy_time, SECOND), (double)sender->sent) / 2;
        rig_check(&contender->rig, sender->sent, contender->sends_no_frames ? 0 : frames);
    }
    sender_close(sender);
}

void contest_run(struct contender *contenders, size_t count)
{
    double broker_costs[CONTENDERS_MOST][RUNS_MOST];
    double total_costs[CONTENDERS_MOST][RUNS_MOST];
    for (size_t i = 0; i < count; i++) {
        if (contenders[i].peer) {
            wire_subscribe(contenders[i].sender.wires, PEER_ANSWER);
        }
        sender_fill(&contenders[i].sender);
    }
    take_turns(contenders, count, lasting(WARM_UP));
    for (int run = 0; run < runs; run++) {
        struct tally before[CONTENDERS_MOST];
        for (size_t i = 0; i < count; i++) {
            before[i] = tally(&contenders[i]);
        }
        take_turns(contenders, count, lasting(RUN_TIME));
        for (size_t i = 0; i < count; i++) {
            struct tally after = tally(&contenders[i]);
            double updates = (double)(after.updates - before[i].updates);
            double broker = in_units(after.broker - before[i].broker, MICROSECOND);
            double peer = in_units(after.peer - before[i].peer, MICROSECOND);
            broker_costs[i][run] = broker / updates;
            total_costs[i][run] = (broker + peer) / updates;
        }
    }
    for (size_t i = 0; i < count; i++) {
        contenders[i].broker_cost = percentile(broker_costs[i], runs, 0.5);
        contenders[i].total_cost = percentile(total_costs[i], runs, 0.5);
        check(&contenders[i], runs * lasting(RUN_TIME));
    }
}

struct target contest_target(double on_mosquitto_2_0, double on_mosquitto_2_1)
{
    return (struct target){.most = broker_version() < 20100 ? on_mosquitto_2_0 : on_mosquitto_2_1};
}
