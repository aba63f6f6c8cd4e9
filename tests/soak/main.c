/* Usage: soak MINUTES SEED
 * Three nodes with stores take every fold while brokers and Redis are killed. A kill would hide a
 * leak, so node 0 is never killed, nor Redis in the last third.
 */
#include "soak/audit.h"
#include "soak/gauges.h"

#include <stdio.h>
#include <stdlib.h>

#define STEPS_A_SECOND 25
#define STEP (SECOND / STEPS_A_SECOND)
#define UPDATES_A_STEP 8
#define RISKED_AT_A_KILL 50
/* On both sides of the 6 s after which a silent node counts as gone. */
#define DOWN_STEPS_MOST (9 * STEPS_A_SECOND)
#define CALM_STEPS_LEAST STEPS_A_SECOND
#define CALM_STEPS_MOST (12 * STEPS_A_SECOND)
#define SETTLING_MOST (20 * SECOND)
/* Redis takes the place of node 0 among the victims. */
#define REDIS 0

struct soak {
    uint64_t random;
    long step;
    struct redis_server *redis;
    struct rig nodes[NODES];
    struct wire publishers[NODES];
    /* By victim; 0 while it runs. */
    long revival_step[NODES];
    int kills[NODES];
    struct ledger ledger;
    struct gauges gauges;
};

static void tell(const struct soak *soak, int victim, const char *event)
{
    static const char *const names[NODES] = {"Redis", "node 1", "node 2"};
    printf("%7.1f s  %s %s\n", (double)soak->step / STEPS_A_SECOND, names[victim], event);
    fflush(stdout);
}

static void require_no_refusal(const struct rig *node)
{
    require(!broker_log_count(node->broker, "roomstate: refused"), "an update was refused");
}

static void kill_node(struct soak *soak, int node)
{
    struct wire *publisher = &soak->publishers[node];
    for (int i = 0; i < RISKED_AT_A_KILL; i++) {
        ledger_queue_risk(&soak->ledger, publisher);
    }
    wire_flush(publisher);
    meter_sleep_until(meter_now() + draw(&soak->random, 400) * MICROSECOND);
    broker_kill(soak->nodes[node].broker);
    require_no_refusal(&soak->nodes[node]);
    wire_close(publisher);
    model_disconnect(&soak->ledger.model, node);
}

static void strike(struct soak *soak, int victim)
{
    if (victim == REDIS) {
        redis_kill(soak->redis);
    } else {
        kill_node(soak, victim);
    }
    soak->revival_step[victim] = soak->step + 1 + draw(&soak->random, DOWN_STEPS_MOST);
    soak->kills[victim]++;
    tell(soak, victim, "is killed");
}

static void revive(struct soak *soak, int victim)
{
    if (victim == REDIS) {
        redis_launch(soak->redis);
    } else {
        broker_launch(soak->nodes[victim].broker);
        soak->publishers[victim] = wire_open(soak->nodes[victim].broker->port);
    }
    soak->revival_step[victim] = 0;
    tell(soak, victim, "is back");
}

static void revive_until(struct soak *soak, long step)
{
    for (int victim = 0; victim < NODES; victim++) {
        if (soak->revival_step[victim] && soak->revival_step[victim] <= step) {
            revive(soak, victim);
        }
    }
}

static void publish(struct soak *soak)
{
    for (int node = 0; node < NODES; node++) {
        if (soak->nodes[node].broker->pid) {
            for (int i = 0; i < UPDATES_A_STEP; i++) {
                ledger_queue_update(&soak->ledger, node, &soak->publishers[node]);
            }
            wire_sync(&soak->publishers[node]);
        }
    }
}

static long next_strike(struct soak *soak)
{
    return soak->step + CALM_STEPS_LEAST + draw(&soak->random, CALM_STEPS_MOST - CALM_STEPS_LEAST);
}

static void run(struct soak *soak, long steps)
{
    nanos start = meter_now();
    long strike_step = next_strike(soak);
    /* In turns, so that a short run has every kind of kill. */
    int victim = (int)draw(&soak->random, NODES);
    for (; soak->step < steps; soak->step++) {
        meter_sleep_until(start + soak->step * STEP);
        int third = (int)(soak->step * THIRDS / steps);
        revive_until(soak, soak->step);
        publish(soak);
        if (soak->step == strike_step) {
            victim = (victim + 1) % NODES;
            if (!soak->revival_step[victim] && (victim != REDIS || third < THIRDS - 1)) {
                strike(soak, victim);
            }
            strike_step = next_strike(soak);
        }
        if (soak->step % (STEPS_A_SECOND / 2) == 0) {
            gauges_sample(&soak->gauges, third, soak->nodes, soak->redis);
        }
    }
    revive_until(soak, steps + DOWN_STEPS_MOST);
}

static const char *settle(const struct soak *soak)
{
    nanos deadline = meter_now() + SETTLING_MOST;
    const char *difference;
    while ((difference = audit(&soak->ledger, soak->nodes)) && meter_now() < deadline) {
        meter_sleep_until(meter_now() + SECOND / 2);
    }
    return difference;
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: %s MINUTES SEED", argv[0]);
    char *after_minutes;
    char *after_seed;
    double minutes = strtod(argv[1], &after_minutes);
    require(!*after_minutes && minutes >= 1 && minutes < 1e6, "MINUTES must be a number from 1 up");
    static struct soak soak;
    soak.random = strtoull(argv[2], &after_seed, 10);
    require(argv[2][0] && !*after_seed, "SEED must be a whole number");
    soak.ledger = (struct ledger){.random = ~soak.random, .model = model_new()};
    printf("MINUTES=%s SEED=%s\n", argv[1], argv[2]);

    give_up_through(broker_print_logs);
    struct setup setup = {.options = LEDGER_OPTIONS, .no_delay = true};
    soak.redis = rig_start_cluster(setup, soak.nodes).redis;
    for (int node = 0; node < NODES; node++) {
        soak.publishers[node] = wire_open(soak.nodes[node].broker->port);
    }
    run(&soak, (long)(minutes * 60 * STEPS_A_SECOND));

    const char *difference = settle(&soak);
    bool flat = gauges_report(&soak.gauges);
    printf("%ld acknowledged updates, %d kills of a broker, %d of Redis\n", soak.ledger.updates,
           soak.kills[1] + soak.kills[2], soak.kills[REDIS]);
    require(!difference, "%s", difference);
    puts("Every node serves exactly the expected states.");
    for (int node = 0; node < NODES; node++) {
        require_no_refusal(&soak.nodes[node]);
    }
    return broker_free_all() && flat ? EXIT_SUCCESS : EXIT_FAILURE;
}
