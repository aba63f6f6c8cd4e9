/* The store on real files. A crash is a copy of the files as they are at that moment. */
#include "room/restore.h"
#include "store/journal.h"
#include "store/store.h"
#include "store/store_clock.h"
#include "support/scratch.h"
#include "support/text.h"
#include "support/wait.h"
#include "unit/failing_malloc.h"
#include "unit/story.h"

static struct store *store;
static const char *path;

static void ignore_wake_up(void *unused)
{
    (void)unused;
}

static struct store *try_open(struct problem *problem)
{
    return store_open(path, core->rooms, (struct wake_up){ignore_wake_up, NULL}, problem);
}

static void flush_store(void)
{
    store_flush(store);
}

static void close_store(void)
{
    store_close(store);
    store = NULL;
}

static void open_store(const char *at)
{
    struct problem problem;
    close_store();
    start(STORY_OPTIONS);
    core->write_journal = flush_store;
    path = at;
    store = try_open(&problem);
    if (!store) {
        fail_msg("%s", problem.text);
    }
}

static int close_and_end(void **state)
{
    close_store();
    text_free_all();
    return script_end(state);
}

#define store_test(name) cmocka_unit_test_teardown(name, close_and_end)

static const char *new_path(void)
{
    return text("%s/rooms.db", scratch_folder());
}

static void copy_file(const char *from, const char *to, const char *suffix)
{
    size_t size = file_size(text("%s%s", from, suffix));
    const char *contents = size ? file_read(text("%s%s", from, suffix), &size) : "";
    file_write_bytes(text("%s%s", to, suffix), contents, size);
}

static const char *copy_of(const char *from)
{
    static const char *const SUFFIXES[] = {"", "-wal", ".log0", ".log1"};
    const char *to = new_path();
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++) {
        copy_file(from, to, SUFFIXES[i]);
    }
    return to;
}

enum {
    HEADER_SIZE = 28
};

/* 0 without a block. */
static size_t journal_size(int file)
{
    size_t size = file_size(text("%s.log%d", path, file));
    return size > HEADER_SIZE ? size : 0;
}

static void take_and_flush(size_t first, size_t end)
{
    for (size_t step = first; step < end; step++) {
        story_take_steps(step, step + 1);
        store_flush(store);
    }
}

static void assert_reopens_the_same(const char *at)
{
    const char *expected = text_adopt(story_states());
    open_store(at);
    assert_story_states(expected);
}

enum {
    MAX_STEPS = 64
};

/* A journal of the whole story, and what it holds up to each step's end. */
struct told {
    const char *crashed;
    char *bytes;
    size_t size;
    size_t ends[MAX_STEPS];
    const char *states[MAX_STEPS];
};

static struct told tell_story(void)
{
    struct told told = {0};
    assert_true(STORY_STEPS < MAX_STEPS);
    open_store(new_path());
    for (size_t steps = 0; steps <= STORY_STEPS; steps++) {
        take_and_flush(steps ? steps - 1 : 0, steps);
        told.ends[steps] = journal_size(1);
        told.states[steps] = text_adopt(story_states());
    }
    told.crashed = copy_of(path);
    told.bytes = file_load(text("%s.log1", path), &told.size);
    text_adopt(told.bytes);
    close_store();
    return told;
}

static const char *states_within(const struct told *told, size_t size)
{
    size_t steps = STORY_STEPS;
    while (told->ends[steps] > size) {
        steps--;
    }
    return told->states[steps];
}

static bool replay(void *unused, struct bytes records)
{
    (void)unused;
    return rooms_replay(core->rooms, records) == RESTORE_OK;
}

/* The store takes its id from its first core's writer, which is 1. */
static bool scan(struct bytes file, uint64_t store_id, uint64_t generation)
{
    struct journal journal = {.store_id = store_id};
    struct problem problem;
    start(STORY_OPTIONS);
    return journal_scan(&journal, file, generation, replay, NULL, &problem);
}

TEST(a_journal_cut_at_any_byte_gives_the_updates_before_the_cut)
{
    struct told told = tell_story();
    for (size_t size = 0; size <= told.size; size++) {
        assert_true(scan((struct bytes){told.bytes, size}, 1, 1));
        assert_story_states(states_within(&told, size));
    }
}

TEST(a_journal_that_a_power_cut_left_ending_in_zeros_gives_the_updates_before_them)
{
    struct told told = tell_story();
    for (size_t steps = STORY_STEPS; steps-- > 0;) {
        size_t size = told.ends[steps] ? told.ends[steps] + 20 : 0;
        if (size < told.ends[steps + 1]) {
            memset(told.bytes + size, 0, told.size - size);
            assert_true(scan((struct bytes){told.bytes, told.size}, 1, 1));
            assert_story_states(told.states[steps]);
        }
    }
}

TEST(a_journal_with_any_one_bit_flipped_is_refused)
{
    struct told told = tell_story();
    for (size_t bit = 0; bit < 8 * told.size; bit++) {
        told.bytes[bit / 8] = (char)(told.bytes[bit / 8] ^ 1 << bit % 8);
        assert_false(scan((struct bytes){told.bytes, told.size}, 1, 1));
        told.bytes[bit / 8] = (char)(told.bytes[bit / 8] ^ 1 << bit % 8);
    }
}

TEST(a_journal_of_another_store_or_a_later_generation_is_refused)
{
    struct told told = tell_story();
    struct bytes file = {told.bytes, told.size};
    assert_true(scan(file, 1, 1));
    assert_false(scan(file, 2, 1));
    assert_false(scan(file, 1, UINT64_MAX));
    assert_true(scan(file, 1, 3));
    assert_story_states(told.states[0]);
}

TEST(the_clock_counts_downtime_only_within_one_known_boot)
{
    struct clock_reading saved = {.time = HOUR, .boot = 7, .uptime = MINUTE};
    assert_int_equal(store_clock_resume(saved, 7, 3 * MINUTE), HOUR + 2 * MINUTE);
    assert_int_equal(store_clock_resume(saved, 7, SECOND), HOUR);
    assert_int_equal(store_clock_resume(saved, 8, 3 * MINUTE), HOUR);
    saved.boot = 0;
    assert_int_equal(store_clock_resume(saved, 0, 3 * MINUTE), HOUR);
}

TEST(writing_goes_on_after_a_torn_tail)
{
    struct told told = tell_story();
    for (size_t size = 10; size < told.size; size += size / 2) {
        const char *torn = copy_of(told.crashed);
        file_write_bytes(text("%s.log1", torn), told.bytes, size);
        open_store(torn);
        assert_story_states(states_within(&told, size));
        accepted("live/a/info", "{'after':'the crash'}");
        store_flush(store);
        assert_reopens_the_same(copy_of(path));
    }
}

static void begin_checkpoint(void)
{
    core_run_for(core, 5 * SECOND);
    assert_true(store_step(store));
}

static void finish_checkpoint(int old_file)
{
    wait_until((store_step(store), journal_size(old_file) == 0));
}

TEST(crashes_while_both_journal_files_are_in_use_lose_nothing)
{
    open_store(new_path());
    take_and_flush(0, 7);
    begin_checkpoint();
    take_and_flush(7, 14);
    for (size_t step = 14; step < 17; step++) {
        assert_true(journal_size(0) && journal_size(1));
        assert_reopens_the_same(copy_of(path));
        take_and_flush(step, step + 1);
    }
    begin_checkpoint();
    finish_checkpoint(1);
    take_and_flush(17, STORY_STEPS);
    assert_reopens_the_same(copy_of(path));
}

TEST(a_journal_that_a_checkpoint_did_not_get_to_empty_is_not_replayed)
{
    open_store(new_path());
    take_and_flush(0, 14);
    const char *before = copy_of(path);
    begin_checkpoint();
    accepted("live/a/info", "{'title':null,'chat':null}");
    accepted("live/a/like", "");
    finish_checkpoint(1);
    const char *crashed = copy_of(path);
    copy_file(before, crashed, ".log1");
    assert_reopens_the_same(crashed);
}

TEST(a_stop_leaves_everything_in_the_database)
{
    open_store(new_path());
    story_take_steps(0, STORY_STEPS);
    assert_reopens_the_same(path);
    assert_int_equal(journal_size(0) + journal_size(1), 0);
    assert_says(core->last_log.text, "holds 2 rooms");
}

TEST(a_hole_in_the_journal_shows_until_a_checkpoint_covers_it)
{
    open_store(new_path());
    take_and_flush(0, 3);
    story_take_steps(3, 4);
    core->rooms->recorder.records.failed = true;
    store_flush(store);
    assert_false(store_is_ok(store));
    assert_says(core->last_log.text, "cannot write");

    take_and_flush(4, 7);
    begin_checkpoint();
    wait_until((store_step(store), store_is_ok(store)));
    take_and_flush(7, 14);
    assert_reopens_the_same(copy_of(path));
}

static nanos age_of(const char *topic)
{
    return core->rooms->clock.now - rooms_find(core->rooms, bytes_of(topic))->last_update;
}

/* Each core's monotonic clock starts at the same time, so no downtime is added. */
TEST(idle_time_is_saved_each_minute)
{
    open_store(new_path());
    accepted("live/a/info", "{}");
    store_flush(store);
    begin_checkpoint();
    finish_checkpoint(1);
    wait_until((store_step(store), store_wake_time(store) == core->rooms->clock.now + MINUTE));
    core_run_for(core, MINUTE);
    wait_until((store_step(store), store_wake_time(store) == core->rooms->clock.now + MINUTE));
    open_store(copy_of(path));
    assert_in_range(age_of("live/a"), 65 * SECOND, 66 * SECOND);
}

TEST(a_room_of_format_1_ages_from_the_first_start)
{
    open_store(copy_of("tests/fixtures/format-1-cluster/rooms.db"));
    assert_int_equal(age_of("live/untaken"), 0);
    assert_int_equal(age_of("live/late"), 0);
    core_run_for(core, HOUR);
    open_store(path);
    assert_in_range(age_of("live/untaken"), HOUR, HOUR + SECOND);
    assert_in_range(age_of("live/late"), HOUR, HOUR + SECOND);
}

TEST(opening_without_memory_fails_and_loses_nothing)
{
    open_store(new_path());
    take_and_flush(0, 7);
    open_store(path);
    take_and_flush(7, 14);
    const char *expected = text_adopt(story_states());
    const char *crashed = copy_of(path);
    close_store();
    path = copy_of(crashed);
    bool failed = true;
    for (long successes = 0; failed; successes++) {
        struct problem problem;
        start(STORY_OPTIONS);
        failing_malloc_arm(successes);
        store = try_open(&problem);
        failed = failing_malloc_disarm();
        if (store) {
            assert_story_states(expected);
            close_store();
            path = copy_of(crashed);
        } else {
            assert_true(failed);
            assert_says(problem.text, "memory");
        }
    }
}

static void flood_at_qos_0(void)
{
    open_store(new_path());
    for (int i = 1; i <= 1000; i++) {
        accepted("live/a/info", text("{'n':%d}", i), .at_qos_0 = true);
    }
}

static void assert_a_crash_keeps(const char *state)
{
    open_store(copy_of(path));
    assert_state("live/a", state);
}

TEST(a_flood_at_qos_0_reaches_the_journal_soon_and_in_few_records)
{
    flood_at_qos_0();
    core_run_for(core, 550 * MILLISECOND);
    assert_in_range(journal_size(1), 1, 400);
    assert_a_crash_keeps("{'n':1000}");
}

TEST(an_acknowledgement_covers_earlier_updates_at_qos_0)
{
    flood_at_qos_0();
    accepted("live/b/info", "{}");
    assert_a_crash_keeps("{'n':1000}");
}

TEST(a_frame_covers_its_updates_at_qos_0)
{
    flood_at_qos_0();
    core->rooms->clock.now += SECOND;
    engine_tick(core->engine, NULL);
    assert_a_crash_keeps("{'n':1000}");
}

TEST(a_stop_saves_updates_at_qos_0)
{
    flood_at_qos_0();
    open_store(path);
    assert_state("live/a", "{'n':1000}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(a_journal_cut_at_any_byte_gives_the_updates_before_the_cut),
        store_test(a_journal_that_a_power_cut_left_ending_in_zeros_gives_the_updates_before_them),
        store_test(a_journal_with_any_one_bit_flipped_is_refused),
        store_test(a_journal_of_another_store_or_a_later_generation_is_refused),
        store_test(the_clock_counts_downtime_only_within_one_known_boot),
        store_test(idle_time_is_saved_each_minute),
        store_test(a_room_of_format_1_ages_from_the_first_start),
        store_test(writing_goes_on_after_a_torn_tail),
        store_test(crashes_while_both_journal_files_are_in_use_lose_nothing),
        store_test(a_journal_that_a_checkpoint_did_not_get_to_empty_is_not_replayed),
        store_test(a_stop_leaves_everything_in_the_database),
        store_test(a_hole_in_the_journal_shows_until_a_checkpoint_covers_it),
        store_test(a_flood_at_qos_0_reaches_the_journal_soon_and_in_few_records),
        store_test(an_acknowledgement_covers_earlier_updates_at_qos_0),
        store_test(a_frame_covers_its_updates_at_qos_0),
        store_test(a_stop_saves_updates_at_qos_0),
        store_test(opening_without_memory_fails_and_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
