/* Seeded runs of a cluster under random traffic and random faults. */
#include "base/memory.h"
#include "sim/judge.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#define LIVE_INPUT(name, fold)                                                                     \
    "room live/+/" name "\nstate_topic live/{1}\ncreate true\nfield /" name "s\nfold " fold "\n"

static const char BLOCKS[] = "room live/+\n" LIVE_INPUT("like", "count") LIVE_INPUT("tip", "sum")
    LIVE_INPUT("line", "recent\nkeep 3")
        LIVE_INPUT("viewer", "presence") "room tree/+\n"
                                         "room last/+\nfold last\nunchanged skip\n"
                                         "room alarm/+\nurgent /motion\nevent /action\n"
                                         "room brief/+\nexpire 8s\nevent /action\n";

static const char TREE_BY_LEVELS[] =
    "room tree/+/+\nstate_topic tree/{1}\nfield /{2}\nfold last\n"
    "room tree/+/+/+\nstate_topic tree/{1}\nfield /{2}/{3}\nfold last\n";
static const char TREE_BY_HASH[] = "room tree/+/#\nstate_topic tree/{1}\nfield /{2}\nfold last\n";

struct run {
    struct world *world;
    struct judge judge;
    struct model_redis replica; /* what a failover goes back to */
    long version;
    nanos score_set_at;
    int score_counts;
    bool clocks_change;
    bool redis_clock_moved;
    bool was_live[MAX_NODES];
};

static int pick(struct run *run, int below)
{
    return (int)world_random(run->world, (uint64_t)below);
}

static void update_score(struct run *run, int node)
{
    /* Counts within an interval of a set may fall on either side, so none are made. */
    if (pick(run, 4) == 0) {
        run->score_set_at = run->world->now;
        judge_update(&run->judge, node, 0, "live/b", pick(run, 2) ? "{\"likes\":100}" : "");
    } else if (run->world->now > run->score_set_at + run->judge.interval + 100 * MILLISECOND &&
               run->score_counts++ < 20) {
        judge_update(&run->judge, node, 0, "live/b/like", "");
    }
}

static void update_tree(struct run *run, int node)
{
    static const char *const UPDATES[][2] = {
        {"tree/c", "{\"a\":{\"x\":%ld}}"},
        {"tree/c", "{\"a\":{\"y\":{\"z\":%ld}},\"b\":[1]}"},
        {"tree/c", "{\"a\":%ld}"},
        {"tree/c", "{\"a\":{\"x\":null},\"b\":%ld}"},
        {"tree/c", "{\"a\":null}"},
        {"tree/c/a/y", "%ld"},
        {"tree/c/a", "{\"w\":%ld}"},
        {"tree/c/a/y", ""},
        {"tree/c", ""},
    };
    const char *const *update = UPDATES[pick(run, sizeof UPDATES / sizeof *UPDATES)];
    char payload[64];
    snprintf(payload, sizeof payload, update[1], run->version);
    judge_update(&run->judge, node, 0, update[0], payload);
}

static void update_brief(struct run *run, int node)
{
    struct world *world = run->world;
    const struct sighting *seen = &run->judge.seen[node][ROOM_BRIEF];
    bool is_in_step = cluster_is_live(world->nodes[node].cluster) && !world->links[node].is_cut;
    bool is_event = *seen->payload && pick(run, 2);
    char payload[64];
    snprintf(payload, sizeof payload, is_event ? "{\"action\":%lld}" : "{\"at\":%lld}",
             is_in_step ? (long long)world->now : 0);
    if (run->judge.is_calm) {
        run->judge.brief_updated_at = world->now;
    }
    judge_update(&run->judge, node, 0, "brief/f", payload);
}

static void update(struct run *run, int node)
{
    static const char *const UPDATES[][2] = {
        {"live/a/like", ""},
        {"live/a/like", ""},
        {"live/a/like", ""},
        {"live/a/tip", "-0.%ld"},
        {"live/a/line", "line %ld"},
        {"live/a/viewer", "1"},
        {"live/a/viewer", ""},
        {"live/a", "{\"version\":%ld}"},
        {"last/d", "same"},
        {"last/d", "%ld"},
        {"alarm/e", "{\"motion\":%ld}"},
        {"alarm/e", "{\"action\":\"tap\",\"volts\":%ld}"},
    };
    enum {
        PLAIN = sizeof UPDATES / sizeof *UPDATES
    };
    struct sim_node *broker = &run->world->nodes[node];
    run->version++;
    int choice = pick(run, PLAIN + 6);
    if (choice < PLAIN) {
        char payload[64];
        snprintf(payload, sizeof payload, UPDATES[choice][1], run->version);
        /* A burst fills the room's pending log. */
        for (int left = pick(run, 4) ? 1 : 4; left > 0; left--) {
            judge_update(&run->judge, node, pick(run, NODE_CLIENTS), UPDATES[choice][0], payload);
        }
    } else if (choice == PLAIN) {
        judge_disconnect(&run->judge, node, pick(run, NODE_CLIENTS));
    } else if (choice == PLAIN + 1) {
        update_score(run, node);
    } else if (choice == PLAIN + 2 && broker->has_store) {
        node_checkpoint(broker, run->world->now, pick(run, 3));
    } else if (choice == PLAIN + 3 && pick(run, 3) == 0) {
        update_brief(run, node);
    } else {
        update_tree(run, node);
    }
}

static void start(struct run *run, int node)
{
    /* A broker that starts takes the time from Redis. */
    run->judge.may_reorder |= run->redis_clock_moved;
    run->was_live[node] = false;
    if (run->clocks_change) {
        run->world->nodes[node].wall_error = (pick(run, 401) - 200) * SECOND;
        if (pick(run, 2)) {
            node_reboot(&run->world->nodes[node], run->world->now);
        }
    }
    judge_start(&run->judge, node);
}

static void end_or_start(struct run *run, int node)
{
    struct sim_node *broker = &run->world->nodes[node];
    if (!broker->rooms) {
        start(run, node);
    } else if (run->was_live[node] || !run->judge.is_calm) {
        run->judge.may_reorder |=
            !run->was_live[node] && (broker->wall_error || run->clocks_change);
        judge_end(&run->judge, node, run->judge.is_calm || pick(run, 3) == 0);
    }
}

static void step_redis_clock(struct run *run)
{
    struct world *world = run->world;
    world->redis_clock_error = (pick(run, 41) - 20) * SECOND;
    world_trace(world, "Redis's clock is %d s wrong", (int)(world->redis_clock_error / SECOND));
    run->redis_clock_moved = true;
    for (int i = 0; i < world->node_count; i++) {
        run->judge.may_reorder |= !run->was_live[i];
    }
}

/* Either others have filled Redis, or it has space for the rooms but not for all the Stream. */
static void limit_redis(struct run *run)
{
    struct model_redis *redis = &run->world->redis;
    redis->max_memory = redis->max_memory == 1 ? 0 : pick(run, 2) ? 1 : 12000;
    world_trace(run->world, "Redis has maxmemory %zu", redis->max_memory);
}

static void replace_redis(struct run *run, bool by_replica)
{
    struct world *world = run->world;
    world_trace(world, by_replica ? "Redis fails over" : "Redis loses everything");
    world_set_redis_down(world, true);
    if (by_replica) {
        world->redis = run->replica;
    } else {
        model_flush(&world->redis);
        model_flush(&run->replica);
    }
    if (pick(run, 6) == 0) {
        step_redis_clock(run);
    }
    world_set_redis_down(world, pick(run, 2));
}

static void fault(struct run *run, int node)
{
    struct world *world = run->world;
    int choice = run->judge.is_calm ? 0 : pick(run, 12);
    run->judge.recoveries += !run->judge.is_calm;
    if (choice < 2) {
        end_or_start(run, node);
    } else if (choice < 5) {
        world_cut(world, node, !world->links[node].is_cut);
    } else if (choice == 5) {
        world_trace(world, "node %d loses its connection", node);
        world_break_link(world, node);
    } else if (choice == 10) {
        limit_redis(run);
    } else if (choice == 11) {
        (run->clocks_change ? step_redis_clock : limit_redis)(run);
    } else if (world->redis_is_down) {
        world_set_redis_down(world, false);
    } else if (choice == 6) {
        world_trace(world, "Redis is flushed");
        model_flush(&world->redis);
    } else {
        replace_redis(run, choice > 7);
    }
}

static void play(struct run *run)
{
    struct world *world = run->world;
    for (int step = 0; step < 250 && !*run->judge.failure; step++) {
        /* Updates over 5 ms and a round trip apart apply in order. */
        judge_wait(&run->judge, (16 + pick(run, pick(run, 20) ? 100 : 2500)) * MILLISECOND);
        for (int i = 0; i < world->node_count; i++) {
            run->was_live[i] |= world->nodes[i].rooms && cluster_is_live(world->nodes[i].cluster);
        }
        int node = pick(run, world->node_count);
        if (pick(run, run->judge.is_calm ? 80 : 18) == 0) {
            fault(run, node);
        } else if (pick(run, 30) == 0) {
            run->replica = world->redis;
        } else if (world->nodes[node].rooms && (run->was_live[node] || !run->judge.is_calm)) {
            update(run, node);
        }
    }
    run->judge.recoveries += !run->judge.is_calm;
    world_set_redis_down(world, false);
    if (world->redis.max_memory == 1) {
        limit_redis(run);
    }
    for (int i = 0; i < world->node_count; i++) {
        world_cut(world, i, false);
        if (!world->nodes[i].rooms) {
            start(run, i);
        }
    }
    /* If the broker that trimmed the Stream has died, Redis can be full until the others notice. */
    if (world->redis.max_memory) {
        judge_wait(&run->judge, 7 * SECOND);
    }
    judge_finish(&run->judge);
}

/* Returns the first promise that was broken, or "". */
static const char *run_seed(uint64_t seed, enum sabotage sabotage, bool traces)
{
    static struct run run;
    static const int INTERVALS[] = {200, 500, 1000};
    int interval = INTERVALS[seed % 3];
    bool nests = seed % 7 < 2;
    char options[sizeof BLOCKS + sizeof TREE_BY_LEVELS + 64];
    snprintf(options, sizeof options, "interval %dms\ndelay %dms\n%s%s", interval,
             seed % 5 ? interval : 0, BLOCKS, nests ? TREE_BY_HASH : TREE_BY_LEVELS);
    memset(&run, 0, sizeof run);
    struct world *world = run.world = world_create(seed, 2 + (int)(seed / 3 % 3), options);
    world->traces = traces;
    world->redis.sabotage = run.replica.sabotage = sabotage;
    judge_init(&run.judge, world, options, interval * MILLISECOND);
    run.judge.tree_nests = nests;
    run.judge.is_calm = seed % 4 == 0;
    world->redis_is_down = !run.judge.is_calm && pick(&run, 5) == 0;
    run.clocks_change = pick(&run, 3) == 0;
    bool all_store = pick(&run, 2);
    for (int i = 0; i < world->node_count; i++) {
        world->nodes[i].at_qos_0 = pick(&run, 2);
        world->nodes[i].has_store = all_store || pick(&run, 2);
        world->nodes[i].wall_error = pick(&run, 2) ? 0 : (pick(&run, 2001) - 1000) * SECOND;
        world->links[i].delay = (100 + pick(&run, pick(&run, 2) ? 400 : 4900)) * MICROSECOND;
        start(&run, i);
    }
    judge_wait(&run.judge, run.judge.is_calm ? SECOND : 0);
    play(&run);
    judge_fini(&run.judge);
    world_destroy(world);
    assert_int_equal(memory_used(), 0);
    return run.judge.failure;
}

static uint64_t number_from(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text && *text ? strtoull(text, NULL, 10) : otherwise;
}

static void promises_hold_under_faults(void **state)
{
    (void)state;
    uint64_t only = number_from("SEED", 0);
    int failures = 0;
    for (uint64_t seed = only ? only : 1; seed <= (only ? only : number_from("SEEDS", 4000));
         seed++) {
        const char *failure = run_seed(seed, SABOTAGE_NONE, only);
        if (*failure && failures++ < 20) {
            print_error("SEED=%llu: %s\n", (unsigned long long)seed, failure);
        }
    }
    assert_int_equal(failures, 0);
}

static void a_broken_protocol_is_caught(void **state)
{
    (void)state;
    if (number_from("SEED", 0)) {
        skip();
    }
    for (enum sabotage way = SABOTAGE_EVERY_CLAIM_WINS; way <= SABOTAGE_DROP_SNAPSHOTS; way++) {
        int caught = 0;
        for (uint64_t seed = 1; seed <= 100; seed++) {
            caught += *run_seed(seed, way, false) != '\0';
        }
        print_message("sabotage %d is caught by %d seeds of 100\n", way, caught);
        assert_true(caught > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(promises_hold_under_faults),
        cmocka_unit_test(a_broken_protocol_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
