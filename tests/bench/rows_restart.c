/* How soon rooms are served again after a crash. */
#include "bench/bench.h"
#include "bench/report.h"
#include "bench/rig.h"
#include "bench/wire.h"
#include "support/text.h"

#define SAMPLED_ROOMS 200

struct restart_row {
    unsigned rooms;
    const char *what;
    double most_seconds;
};

/* A subscriber to every room would cost more than the restart, so it takes an even sample. */
static void await_sample(int port, unsigned rooms)
{
    struct wire wire = wire_open(port);
    for (unsigned i = 0; i < SAMPLED_ROOMS; i++) {
        uint64_t room = (uint64_t)(rooms - 1) * i / (SAMPLED_ROOMS - 1);
        wire_queue_subscribe(&wire, text("room/%u", (unsigned)room));
    }
    wire_flush(&wire);
    for (unsigned i = 0; i < SAMPLED_ROOMS; i++) {
        require(wire_expect(&wire).payload.size > 0, "a room came back empty");
    }
    wire_close(&wire);
}

static void restart(const char *name, const void *argument)
{
    const struct restart_row *row = argument;
    unsigned rooms = scaled(row->rooms);
    struct rig rig = rig_start((struct setup){.kind = WITH_STORE});
    rig_fill(&rig, rooms);
    rig_check(&rig, rooms, rooms);
    broker_kill(rig.broker);

    nanos start = meter_now();
    broker_launch(rig.broker);
    await_sample(rig.broker->port, rooms);
    double seconds = in_units(meter_now() - start, SECOND);
    rig_await(&rig, "rooms", rooms);
    rig_await_retained(&rig, rooms);
    report((struct row){name, row->what, "s", seconds, 0, {.most = row->most_seconds}});
}

void measure_restarts(void)
{
    measure("restart/200k", restart,
            &(struct restart_row){200000, "200,000 rooms served again after kill -9", 2});
    measure("restart/1m", restart,
            &(struct restart_row){1000000, "1,000,000 rooms served again after kill -9", 10});
}
