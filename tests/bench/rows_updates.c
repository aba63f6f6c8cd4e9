/* CPU per update against the floor: the bare broker, with no subscriber. */
#include "bench/bench.h"
#include "bench/contest.h"
#include "bench/payloads.h"

#define FOLD(name, field) "plugin_opt_fold " name "\nplugin_opt_field " field "\n"

struct update_row {
    const char *name;
    const char *what;
    struct traffic traffic;
    struct setup setup;
};

static const struct update_row rows[] = {
    {"cpu/no-store",
     "110-byte merge, 1,000 rooms, no store",
     .traffic = {payload_readings, .rooms = 1000},
     {.kind = WITHOUT_STORE}},
    {"cpu/merge", "110-byte merge, the same 8 keys each time",
     .traffic = {payload_readings, .rooms = 1000}},
    {"cpu/20-keys", "110-byte merge, a varying 8 of 20 keys",
     .traffic = {payload_some_readings, .rooms = 1000}},
    {"cpu/2000-keys", "110-byte merge, a varying 6 of 2,000 keys, 100 rooms",
     .traffic = {payload_members, .size = 2000, .rooms = 100, .key_start = MEMBER_KEY}},
    {"cpu/last",
     "last, 110 bytes",
     .traffic = {payload_readings, .rooms = 1000},
     {.options = "plugin_opt_fold last\n"}},
    {"cpu/field",
     "field, a number from each of 20 sub-topics",
     {payload_decimal, .rooms = 1000, .topic_end = "/sensor_", .subtopics = 20},
     {.options = "plugin_opt_room room/+/+\nplugin_opt_state_topic state/{1}\n"
                 "plugin_opt_field /{2}\n"}},
    {"cpu/count", "count", {payload_decimal, .rooms = 1000}, {.options = FOLD("count", "/likes")}},
    {"cpu/sum",
     "sum, decimals",
     {payload_decimal, .rooms = 1000},
     {.options = FOLD("sum", "/tips")}},
    {"cpu/recent",
     "recent, the newest 20 chat lines of 110 bytes",
     {payload_chat, .rooms = 1000},
     {.options = FOLD("recent", "/chat")}},
    {"cpu/presence",
     "presence, joining and leaving",
     {payload_visit, .rooms = 1000},
     {.options = FOLD("presence", "/viewers")}},
};

static void compare_with_floor(const struct update_row *row, bool passes, struct target target)
{
    struct contender pair[] = {contender_start(row->setup, row->traffic),
                               contender_start((struct setup){.kind = BARE}, row->traffic)};
    pair[0].passes = passes;
    contest_run(pair, LENGTH(pair), run_count());
    report(
        (struct row){row->name, row->what, "us", pair[0].total_cost, pair[1].total_cost, target});
}

static void update_cost(const char *name, const void *row)
{
    (void)name;
    compare_with_floor(row, false, contest_target(1.2));
}

/* The topics share two levels with the blocks' filters, so no glance at the first can pass them. */
static void other_topic_cost(const char *name, const void *unused)
{
    (void)unused;
    struct buffer blocks = {0};
    for (int block = 0; block < 100; block++) {
        buffer_printf(&blocks, "plugin_opt_room site/+/kind%d/+\n", block);
    }
    struct update_row row = {
        name, "other topics, with 100 blocks", usual_traffic, {.options = blocks.data}};
    row.traffic.topic_start = "site/";
    row.traffic.topic_end = "/meter/reading";
    compare_with_floor(&row, true, (struct target){.most = 1.03});
    buffer_free(&blocks);
}

void measure_updates(void)
{
    for (size_t i = 0; i < LENGTH(rows); i++) {
        measure(rows[i].name, update_cost, &rows[i]);
    }
    measure("cpu/other-topics", other_topic_cost, NULL);
}
