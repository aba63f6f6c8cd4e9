/* Updates wait in pending logs. Nothing that a user sees may tell them from those joined at once.
 */
#include "room/flush.h"
#include "room/restore.h"
#include "support/model.h"
#include "unit/core_script.h"
#include "unit/dice.h"
#include "unit/failing_malloc.h"
#include "json/scan.h"

#include <stdio.h>

enum {
    SEEDS = 200,
    STEPS = 600,
    CLIENTS = 3
};

static const char BLOCKS[] =
    "retain follow\nexpire 3s\ncreate true\n" LIVE_BLOCKS "room live/+/dev/#\nfield /dev/{2}\n"
    "room live/+/vote/#\nfield /dev/{2}\nfold count\n"
    "room live/+/weigh/#\nfield /dev/{2}\nfold sum\n"
    "room live/+/long\nfield /long\nfold recent\nkeep 100\n";

static const char *pick_topic(void)
{
    return PICK("like", "like", "tip", "chat", "chat", "long", "here", "here", "info", "song",
                "dev/a", "dev/b", "dev/a/b", "vote/a", "vote/b", "vote/a/b", "weigh/a");
}

static struct bytes pick_payload(const char *topic)
{
    int number = (int)roll(1000);
    if (roll(*topic == 'h' ? 2 : 60) == 0) {
        return bytes_of("");
    }
    if (*topic == 'i') {
        return quoted("{'%s':%s}", PICK("likes", "chat", "dev", "n"),
                      PICK("7", "null", "[1]", "1e99"));
    }
    return strchr("cl", *topic) && roll(4) == 0 ? quoted("'%0*d'", number, 1)
                                                : quoted("%d.25", number - 100);
}

static void assert_same_frames(unsigned seed, const struct core *a, const struct core *b)
{
    assert_int_equal(a->frame_count, b->frame_count);
    for (size_t i = 0; i < a->frame_count; i++) {
        const struct sent_frame *x = &a->frames[i];
        const struct sent_frame *y = &b->frames[i];
        if (strcmp(x->payload, y->payload) != 0 || x->at != y->at || x->retain != y->retain) {
            fail_msg("seed %u, frame %zu: %s, not %s", seed, i, x->payload, y->payload);
        }
    }
}

static void assert_journal_is_whole(struct core *writer)
{
    while (writer->rooms->pending.unrecorded_count) {
        rooms_record_oldest(writer->rooms);
    }
    struct core *reader = core_new(BLOCKS);
    assert_int_equal(rooms_replay(reader->rooms, buffer_bytes(core_journal(writer))), RESTORE_OK);
    assert_string_equal(core_state(reader, "live/a").data, core_state(writer, "live/a").data);
    core_free(reader);
}

static bool publish_and_join(struct core *to, const char *room, struct publish publish)
{
    bool is_accepted = core_publish(to, publish);
    struct room *found = rooms_find(to->rooms, bytes_of(room));
    assert_true(!found || room_flush(to->rooms, found));
    return is_accepted;
}

static void play(unsigned seed, struct core *cores[2])
{
    const char *topic = pick_topic();
    for (int step = 0; step < STEPS; step++) {
        /* Some seeds flood one topic, and some mix them all. */
        topic = roll(1 + seed % 5 * seed % 100) ? topic : pick_topic();
        struct bytes payload = pick_payload(topic);
        struct publish publish = {quoted("live/a/%s", topic).data, payload, roll(2),
                                  (unsigned)roll(CLIENTS), false};
        bool is_accepted = publish_and_join(cores[1], "live/a", publish);
        publish.at_qos_0 = roll(seed % 2 ? 100 : 2);
        assert_int_equal(core_publish(cores[0], publish), is_accepted);

        nanos pause = (nanos)roll(roll(200) ? 5 : 4000) * MILLISECOND;
        bool leaves = roll(30) == 0;
        for (int i = 0; i < 2; i++) {
            if (leaves) {
                core_disconnect(cores[i], publish.client);
            }
            core_run_for(cores[i], pause);
        }
        if (roll(100) == 0 && cores[0]->rooms->pending.unrecorded_count) {
            rooms_record_oldest(cores[0]->rooms);
        }
    }
}

TEST(updates_that_wait_give_the_frames_of_those_joined_at_once)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct core *cores[] = {core_new(BLOCKS), core_new(BLOCKS)};
        rooms_resume(cores[0]->rooms);
        dice_seed(seed);
        play(seed, cores);
        assert_journal_is_whole(cores[0]);
        for (int i = 0; i < 2; i++) {
            core_run_for(cores[i], 10 * SECOND);
        }
        assert_same_frames(seed, cores[0], cores[1]);
        core_free(cores[0]);
        core_free(cores[1]);
    }
}

/* An update to a room, which both cores must take or refuse alike. */
typedef struct publish (*update_maker)(void);

static void assert_replay_gives(const char *options, struct core *writer, const char *expected)
{
    struct core *reader = core_new(options);
    assert_int_equal(rooms_replay(reader->rooms, buffer_bytes(core_journal(writer))), RESTORE_OK);
    assert_string_equal(core_state(reader, "all").data, expected);
    core_free(reader);
}

/* Gives the same updates to a core in which they wait, at either QoS, and to one that joins each at
 * once. Returns how many were refused. */
static int compare_with_joined(const char *options, update_maker make_update, unsigned seeds,
                               int steps)
{
    int refusals = 0;
    for (unsigned seed = 0; seed < seeds; seed++) {
        struct core *cores[] = {core_new(options), core_new(options)};
        rooms_resume(cores[0]->rooms);
        dice_seed(seed);
        for (int step = 0; step < steps; step++) {
            struct publish publish = make_update();
            bool is_accepted = publish_and_join(cores[1], "all", publish);
            publish.at_qos_0 = roll(2) < seed % 3;
            if (core_publish(cores[0], publish) != is_accepted) {
                fail_msg("seed %u, step %d: only one refused %s", seed, step, publish.topic);
            }
            refusals += !is_accepted;
            if (!cores[0]->rooms->pending.unrecorded_count && roll(steps / 5) == 0) {
                assert_replay_gives(options, cores[0], core_state(cores[1], "all").data);
            }
            nanos pause = roll(12) ? MILLISECOND : 2 * SECOND;
            core_run_for(cores[0], pause);
            core_run_for(cores[1], pause);
        }
        assert_same_frames(seed, cores[0], cores[1]);
        for (size_t i = 0; i < cores[0]->frame_count; i++) {
            assert_in_range(cores[0]->frames[i].size, 0, cores[0]->config->max_state);
        }
        core_free(cores[0]);
        core_free(cores[1]);
    }
    return refusals;
}

#define ONE_ROOM "state_topic all\ncreate true\nroom host\n"

static struct publish make_patch(void)
{
    static struct buffer payload;
    buffer_rewind(&payload, 0);
    dice_put_object(&payload, 3, true);
    return (struct publish){.topic = PICK("host", "host", "merge/a", "last/b"),
                            .payload = buffer_bytes(&payload)};
}

TEST(keys_that_repeat_within_and_among_waiting_patches_count_as_if_joined_at_once)
{
    compare_with_joined(ONE_ROOM "room merge/+\nfield /{1}\nroom last/+\nfield /{1}\nfold last\n",
                        make_patch, 100, 60);
}

static struct publish make_nested_update(void)
{
    if (roll(8) == 0) {
        return PUBLISH("host", PICK("{'d':{'a':7}}", "{'d':{'a':{'b':[8]}}}", "{'d':9}",
                                    "{'d':null}", "{'d':{'a':{'_value':3}}}"));
    }
    return PUBLISH(quoted("in%s", PICK("", "/a", "/a", "/b", "/a/b", "/a/b", "/a/b/c")).data,
                   roll(4) ? PICK("1", "2.5") : PICK("", "", "null", "{'b':4}", "{'b':null}"),
                   .client = (unsigned)roll(CLIENTS));
}

TEST(nested_fields_that_wait_give_the_frames_of_those_joined_at_once)
{
    static const char *const FOLDS[] = {"merge", "last", "count", "sum", "recent", "presence"};
    for (size_t i = 0; i < COUNT_OF(FOLDS); i++) {
        char options[200];
        snprintf(options, sizeof options, ONE_ROOM "room in/#\nfield /d/{1}\nfold %s\n", FOLDS[i]);
        compare_with_joined(options, make_nested_update, 100, 60);
    }
}

/* Its keys and its text take up to six times their bytes as JSON. */
static struct publish make_escaped_update(void)
{
    char text[64] = {0};
    memset(text, *PICK("\1", "\1", "\\", "x"), 1 + roll(sizeof text - 1));
    const char *fold = PICK("host", "merge", "last", "count", "sum", "recent", "presence");
    unsigned name = (unsigned)roll(12);
    if (*fold == 'h') {
        char key[6 * 40 + 1] = "";
        for (unsigned i = 0; i < 3 * name; i++) {
            memcpy(key + 6 * i, "\\u0001", 7);
        }
        return PUBLISH("host", quoted("{'%s':%s}", key, PICK("1", "{}", "null")).data);
    }
    return PUBLISH(
        quoted("%s/%.*s%s", fold, (int)name + 1, "\\\\\\\\\\\\\1\1\1\1\1\1", PICK("", "", "/'"))
            .data,
        roll(4) == 0   ? ""
        : *fold == 's' ? "999999999999.999999"
                       : text);
}

TEST(max_state_refuses_the_same_updates_whether_or_not_they_could_wait)
{
    for (int max_state = 400; max_state <= 6400; max_state *= 2) {
        char options[600];
        snprintf(options, sizeof options,
                 "max_state %d\n" ONE_ROOM "room merge/#\nfield /m/{1}\n"
                 "room last/#\nfield /l/{1}\nfold last\nroom count/#\nfield /c/{1}\nfold count\n"
                 "room sum/#\nfield /s/{1}\nfold sum\nroom recent/#\nfield /r/{1}\nfold recent\n"
                 "keep 1\nroom presence/#\nfield /p/{1}\nfold presence\n",
                 max_state);
        assert_true(compare_with_joined(options, make_escaped_update, 10, 400) > 0);
    }
}

static bool flood(const char *input, int number)
{
    return core_publish(core, PUBLISH(quoted("live/a/%s", input).data, quoted("%d", number).data,
                                      .at_qos_0 = true));
}

static void start_flood(void)
{
    start(LIVE_BLOCKS);
    rooms_resume(core->rooms);
    accepted("live/a/info", "{}");
}

TEST(a_flood_of_mixed_inputs_makes_few_records)
{
    start_flood();
    for (int i = 1; i <= 1000; i++) {
        assert_true(flood("like", i) && flood("chat", i) && flood("tip", i) && flood("here", i));
    }
    assert_state("live/a", "{'chat':[998,999,1000],'likes':1000,'tips':500500,'viewers':1}");
    assert_in_range(core_journal(core)->size, 1, 3 * 4000);
}

TEST(a_flood_of_large_patches_with_the_same_keys_makes_few_records)
{
    start_flood();
    for (int i = 1; i <= 100; i++) {
        accepted("live/a/info", quoted("{'a':'%0*d'}", 7000 + i, i).data, .at_qos_0 = true);
    }
    assert_state("live/a", quoted("{'a':'%07100d'}", 100).data);
    assert_in_range(core_journal(core)->size, 7100, 100 * 7000 / 6);
}

TEST(a_list_of_the_deepest_items_is_read_back)
{
    char deep[2 * MAX_NESTING + 1] = {0};
    memset(memset(deep, '[', MAX_NESTING) + MAX_NESTING, ']', MAX_NESTING);
    start_flood();
    for (int i = 0; i < 10; i++) {
        accepted("live/a/chat", deep, .at_qos_0 = true);
    }
    assert_journal_is_whole(core);
    assert_state("live/a", quoted("{'chat':[%s,%s,%s]}", deep, deep, deep).data);
}

TEST(without_memory_a_flood_counts_exactly_what_it_accepted)
{
    bool failed = true;
    for (long successes = 0; failed; successes++) {
        start_flood();
        int likes = 0;
        failing_malloc_arm(successes);
        for (int i = 1; i <= 200; i++) {
            likes += flood("like", i);
            while (!flood("chat", i)) {
            }
            if (i % 50 == 0 && core->rooms->pending.unrecorded_count) {
                rooms_record_oldest(core->rooms);
            }
        }
        core_run_for(core, 2 * SECOND);
        failed = failing_malloc_disarm();
        const char *expected = quoted("{'chat':[198,199,200],'likes':%d}", likes).data;
        assert_string_equal(core_last_frame(core, "live/a")->payload, expected);
    }
}

/* What a start after a crash would find, which is not the records still in memory. */
static void assert_journaled(const char *topic, const char *expected)
{
    struct core *reader = core_new(LIVE_BLOCKS);
    assert_int_equal(rooms_replay(reader->rooms, buffer_bytes(&core->journal)), RESTORE_OK);
    assert_string_equal(core_state(reader, topic).data, quoted("%s", expected).data);
    core_free(reader);
}

static void start_three_rooms(void)
{
    start_flood();
    accepted("live/b/info", "{}");
    accepted("live/c/info", "{}");
}

TEST(an_acknowledgement_journals_its_clients_earlier_updates_and_not_those_of_a_later_client)
{
    start_three_rooms();
    accepted("live/a/like", "", .client = 1, .at_qos_0 = true);
    accepted("live/b/like", "", .client = 2, .at_qos_0 = true);
    accepted("live/c/like", "", .client = 3);
    assert_journaled("live/a", "{}");
    accepted("live/c/like", "", .client = 1);
    assert_journaled("live/a", "{'likes':1}");
    assert_journaled("live/b", "{}");
    assert_journaled("live/c", "{'likes':2}");
    refused("decimal", "live/c/tip", "much", .client = 2);
    assert_journaled("live/b", "{'likes':1}");
}

TEST(an_acknowledgement_journals_every_log_that_its_client_wrote_to)
{
    start_three_rooms();
    accepted("live/a/like", "", .client = 2, .at_qos_0 = true);
    accepted("live/b/like", "", .client = 1, .at_qos_0 = true);
    for (int i = 0; i < 50; i++) {
        accepted("live/a/like", "", .client = 1, .at_qos_0 = true);
    }
    accepted("live/c/like", "", .client = 1);
    assert_journaled("live/a", "{'likes':51}");
    assert_journaled("live/b", "{'likes':1}");
}

TEST(an_acknowledged_departure_is_journaled)
{
    start_flood();
    accepted("live/a/here", "1");
    accepted("live/a/here", "");
    assert_journaled("live/a", "{'viewers':0}");
}

TEST(an_update_at_qos_0_is_journaled_long_before_a_slow_frame)
{
    start("interval 1m\n" LIVE_BLOCKS);
    rooms_resume(core->rooms);
    accepted("live/a/info", "{}");
    accepted("live/a/like", "", .at_qos_0 = true);
    assert_journaled("live/a", "{}");
    run_until_ms(550);
    assert_journaled("live/a", "{'likes':1}");
}

#define SEATS                                                                                      \
    "expire 3s\ninterval 100ms\n" ONE_ROOM "room here\nfield /here\nfold presence\n"               \
    "room seat/+\nfield /seat/{1}\nfold presence\n"

/* A bit for each client that is at /here, /seat/a and /seat/b. */
struct attendance {
    unsigned clients[3];
    bool has_here;
};

static void take_presence_step(struct attendance *model)
{
    static const char *const TOPICS[] = {"here", "seat/a", "seat/b"};
    unsigned client = (unsigned)roll(CLIENTS);
    size_t field = roll(COUNT_OF(TOPICS));
    size_t kind = roll(20);
    if (kind < 10) {
        accepted(TOPICS[field], "1", .client = client, .at_qos_0 = roll(8));
        model->clients[field] |= 1U << client;
        model->has_here |= field == 0;
    } else if (kind < 14) {
        accepted(TOPICS[field], "", .client = client, .at_qos_0 = roll(8));
        model->clients[field] &= ~(1U << client);
    } else if (kind < 18) {
        /* The next connection gets the same address, as it often does in a broker. */
        core_disconnect(core, client);
        for (size_t i = 0; i < COUNT_OF(TOPICS); i++) {
            model->clients[i] &= ~(1U << client);
        }
    } else if (kind == 18) {
        accepted("host", "", .retained = true, .at_qos_0 = roll(2));
        *model = (struct attendance){0};
    } else {
        core_run_for(core, 4 * SECOND);
        *model = (struct attendance){0};
    }
}

static void assert_headcount(const json_t *member, unsigned clients, bool shows_0)
{
    assert_int_equal(member != NULL, clients || shows_0);
    assert_int_equal(json_number_value(member), __builtin_popcount(clients));
}

TEST(presence_is_right_through_deletions_expiry_and_reconnects)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct attendance model = {0};
        start(SEATS);
        dice_seed(seed);
        for (int step = 0; step < 100; step++) {
            take_presence_step(&model);
            core_run_for(core, (nanos)roll(3) * 10 * MILLISECOND);
            if (roll(6) == 0) {
                json_t *shown = model_load(core_state(core, "all"));
                json_t *seats = json_object_get(shown, "seat");
                assert_headcount(json_object_get(shown, "here"), model.clients[0], model.has_here);
                assert_headcount(json_object_get(seats, "a"), model.clients[1], false);
                assert_headcount(json_object_get(seats, "b"), model.clients[2], false);
                json_decref(shown);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(updates_that_wait_give_the_frames_of_those_joined_at_once),
        core_test(keys_that_repeat_within_and_among_waiting_patches_count_as_if_joined_at_once),
        core_test(nested_fields_that_wait_give_the_frames_of_those_joined_at_once),
        core_test(max_state_refuses_the_same_updates_whether_or_not_they_could_wait),
        core_test(a_flood_of_mixed_inputs_makes_few_records),
        core_test(a_flood_of_large_patches_with_the_same_keys_makes_few_records),
        core_test(a_list_of_the_deepest_items_is_read_back),
        core_test(without_memory_a_flood_counts_exactly_what_it_accepted),
        core_test(
            an_acknowledgement_journals_its_clients_earlier_updates_and_not_those_of_a_later_client),
        core_test(an_acknowledgement_journals_every_log_that_its_client_wrote_to),
        core_test(an_acknowledged_departure_is_journaled),
        core_test(an_update_at_qos_0_is_journaled_long_before_a_slow_frame),
        core_test(presence_is_right_through_deletions_expiry_and_reconnects),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
