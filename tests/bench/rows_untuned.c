/* Unusual traffic, at one and at ten times its size. Cost must not grow faster than the input. */
#include "bench/bench.h"
#include "bench/contest.h"
#include "bench/payloads.h"
#include "support/text.h"

#define GROWTH 10

struct untuned_row {
    const char *name;
    /* Follows the size in the row's description. */
    const char *what;
    struct traffic traffic;
};

static const struct untuned_row rows[] = {
    {"untuned/qos1", "x 120 bytes at QoS 1", {payload_reading_sets, 1, 1000, .qos = 1}},
    {"untuned/qos2", "x 120 bytes at QoS 2", {payload_reading_sets, 1, 1000, .qos = 2}},
    {"untuned/websocket",
     "x 120 bytes over a websocket",
     {payload_reading_sets, 1, 1000, .websocket = true}},
    {"untuned/state",
     "keys of 20 bytes in the state, 110-byte updates",
     {payload_members, 5000, 10, .key_start = MEMBER_KEY}},
    {"untuned/update", "x 120 bytes in every update", {payload_reading_sets, 850, .rooms = 10}},
    {"untuned/nesting", "levels of nesting", {payload_nested, 6, .rooms = 1000}},
    {"untuned/long", "bytes in each of 4 keys", {payload_long_keys, 100, .rooms = 1000}},
    {"untuned/escaped", "\\u escapes in each of 4 keys", {payload_escaped_keys, 10, .rooms = 1000}},
    {"untuned/passing", "keys added and as many deleted", {payload_passing_keys, 4, .rooms = 100}},
    {"untuned/colliding",
     "keys with a 70-byte common prefix",
     {payload_colliding_members, 1000, 10, .key_start = COLLIDING_KEY}},
};

static void report_size(const struct untuned_row *row, unsigned times, const struct contender *pair)
{
    const char *name = text("%s-x%u", row->name, times);
    const char *what = text("%u %s", row->traffic.size * times, row->what);
    report((struct row){name, what, "us", pair[0].total_cost, .base = pair[1].total_cost});
}

static void growth(const char *name, const void *argument)
{
    const struct untuned_row *row = argument;
    struct setup plugin = {.options = "plugin_opt_max_state 2M\n"};
    struct setup bare = {.kind = BARE};
    struct traffic large = row->traffic;
    large.size *= GROWTH;
    struct contender all[] = {contender_start(plugin, row->traffic),
                              contender_start(bare, row->traffic), contender_start(plugin, large),
                              contender_start(bare, large)};
    contest_run(all, LENGTH(all));
    report_size(row, 1, &all[0]);
    report_size(row, GROWTH, &all[2]);
    report((struct row){name, "  growth of what the plugin adds to the floor", "us",
                        all[2].total_cost - all[3].total_cost,
                        all[0].total_cost - all[1].total_cost, (struct target){.most = GROWTH}});
}

void measure_untuned(void)
{
    for (size_t i = 0; i < LENGTH(rows); i++) {
        measure(rows[i].name, growth, &rows[i]);
    }
}
