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
    contest_run(pair, LENGTH(pair));
    if (!row->setup.options) {
        rig_check_merged(&pair[0].rig, &pair[0].sender);
    }
    report(
        (struct row){row->name, row->what, "us", pair[0].total_cost, pair[1].total_cost, target});
}

static const struct update_row floods[] = {
    {"flood/nested", "a varying 8 of 20 keys at three depths, 8 connections",
     .traffic = {payload_some_nested_readings, .rooms = 1000, .connections = 8}},
    {"flood/recent-qos1",
     "recent, with 1% of the updates at QoS 1",
     {payload_chat, .rooms = 1000, .acknowledged_one_in = 100},
     {.options = FOLD("recent", "/chat")}},
};

static void flood_cost(const char *name, const void *row)
{
    (void)name;
    compare_with_floor(row, false, contest_target(1.3, 3));
}

struct rooms_row {
    const char *name;
    const char *what;
    unsigned rooms;
    bool sends_no_frames;
};

static const struct rooms_row room_counts[] = {
    {"rooms/17k", "an update among 17,000 busy rooms, against 1,000", .rooms = 17000},
    {"rooms/100k", "an update among 100,000 busy rooms, against 1,000", .rooms = 100000},
    {"rooms/no-frames", "the same while no frame is due", .rooms = 100000, .sends_no_frames = true},
};

static void room_count_cost(const char *name, const void *argument)
{
    const struct rooms_row *row = argument;
    struct setup setup = {.options = row->sends_no_frames ? "plugin_opt_interval 1h\n" : ""};
    struct traffic many = {payload_readings, .rooms = scaled(row->rooms)};
    struct contender pair[] = {contender_start(setup, many), contender_start(setup, usual_traffic)};
    pair[0].sends_no_frames = pair[1].sends_no_frames = row->sends_no_frames;
    contest_run(pair, LENGTH(pair));
    if (!row->sends_no_frames) {
        rig_check_merged(&pair[0].rig, &pair[0].sender);
    }
    report((struct row){name, row->what, "us", pair[0].total_cost, pair[1].total_cost,
                        (struct target){.most = 1.2}});
}

static void update_cost(const char *name, const void *row)
{
    (void)name;
    compare_with_floor(row, false, contest_target(1.2, 2.5));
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
    for (size_t i = 0; i < LENGTH(floods); i++) {
        measure(floods[i].name, flood_cost, &floods[i]);
    }
    for (size_t i = 0; i < LENGTH(room_counts); i++) {
        measure(room_counts[i].name, room_count_cost, &room_counts[i]);
    }
}
