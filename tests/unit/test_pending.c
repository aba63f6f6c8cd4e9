/* Updates at QoS 0 wait in pending logs. Nothing that a user sees may tell them from the others. */
#include "room/flush.h"
#include "room/restore.h"
#include "unit/core_script.h"
#include "unit/dice.h"
#include "unit/failing_malloc.h"
#include "json/scan.h"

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
    while (writer->rooms->pending.count && rooms_flush_oldest(writer->rooms)) {
    }
    struct core *reader = core_new(BLOCKS);
    assert_int_equal(rooms_replay(reader->rooms, buffer_bytes(core_journal(writer))), RESTORE_OK);
    assert_string_equal(core_state(reader, "live/a").data, core_state(writer, "live/a").data);
    core_free(reader);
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
        bool is_accepted = core_publish(cores[1], publish);
        publish.at_qos_0 = roll(100);
        assert_int_equal(core_publish(cores[0], publish), is_accepted);

        nanos pause = (nanos)roll(roll(200) ? 5 : 4000) * MILLISECOND;
        bool leaves = roll(30) == 0;
        for (int i = 0; i < 2; i++) {
            if (leaves) {
                core_disconnect(cores[i], publish.client);
            }
            core_run_for(cores[i], pause);
        }
        if (roll(100) == 0 && cores[0]->rooms->pending.count) {
            rooms_flush_oldest(cores[0]->rooms);
        }
    }
}

TEST(updates_at_qos_0_give_the_frames_of_those_at_qos_1)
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
            if (i % 50 == 0 && core->rooms->pending.count) {
                rooms_flush_oldest(core->rooms);
            }
        }
        core_run_for(core, 2 * SECOND);
        failed = failing_malloc_disarm();
        const char *expected = quoted("{'chat':[198,199,200],'likes':%d}", likes).data;
        assert_string_equal(core_last_frame(core, "live/a")->payload, expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(updates_at_qos_0_give_the_frames_of_those_at_qos_1),
        core_test(a_flood_of_mixed_inputs_makes_few_records),
        core_test(a_flood_of_large_patches_with_the_same_keys_makes_few_records),
        core_test(a_list_of_the_deepest_items_is_read_back),
        core_test(without_memory_a_flood_counts_exactly_what_it_accepted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
