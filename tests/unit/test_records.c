/* What a restart makes of saved rooms and records, without any file. */
#include "room/restore.h"
#include "unit/story.h"

#include <assert.h>

static void restore(struct buffer saved)
{
    for (struct reader in = reader_of(buffer_bytes(&saved)); in.left;) {
        struct bytes topic = read_sized(&in);
        struct bytes room = read_sized(&in);
        assert_int_equal(room.size ? rooms_restore(core->rooms, topic, room) : RESTORE_OK,
                         RESTORE_OK);
    }
}

static struct buffer take_records(void)
{
    struct buffer records = {0};
    buffer_put(&records, buffer_bytes(core_journal(core)));
    return records;
}

static void start_recording(const char *options)
{
    start(options);
    rooms_resume(core->rooms);
}

/* The new core starts `downtime` after the old one started, by the store's clock, and its time of
 * day is off by `wall_error`. Returns the unserved. */
static size_t restart_with_error(const char *options, nanos downtime, nanos wall_error)
{
    struct buffer records = take_records();
    start(options);
    rooms_set_store_clock(core->rooms, rooms_store_clock(core->rooms) + downtime);
    core->rooms->clock.offset += downtime + wall_error;
    assert_int_equal(rooms_replay(core->rooms, buffer_bytes(&records)), RESTORE_OK);
    buffer_free(&records);
    return rooms_resume(core->rooms);
}

static size_t restart(const char *options, nanos downtime)
{
    return restart_with_error(options, downtime, 0);
}

TEST(replaying_over_any_newer_checkpoint_applies_nothing_twice)
{
    size_t *starts = test_calloc(STORY_STEPS + 1, sizeof *starts);
    story_start(0);
    for (size_t step = 0; step < STORY_STEPS; step++) {
        story_take_steps(step, step + 1);
        starts[step + 1] = core_journal(core)->size;
    }
    char *expected = story_states();
    uint64_t seq = core_last_frame(core, "live/a")->seq;
    struct buffer records = take_records();

    for (size_t saved_at = 0; saved_at <= STORY_STEPS; saved_at++) {
        story_start(saved_at);
        struct buffer saved = story_save();
        for (size_t first = 0; first <= saved_at; first++) {
            start(STORY_OPTIONS);
            restore(saved);
            struct bytes tail = {records.data + starts[first], records.size - starts[first]};
            assert_int_equal(rooms_replay(core->rooms, tail), RESTORE_OK);
            assert_story_states(expected);
            rooms_resume(core->rooms);
            run_until_ms(0);
            assert_int_equal(core_last_frame(core, "live/a")->seq, seq + 1);
            assert_null(core_last_frame(core, "bytes"));
        }
        buffer_free(&saved);
    }
    buffer_free(&records);
    free(expected);
    test_free(starts);
}

TEST(a_retained_room_is_published_again_with_nobody_present)
{
    start_recording(LIVE_BLOCKS);
    accepted("live/a/info", "{}");
    accepted("live/a/like", "");
    accepted("live/a/here", "1", .client = 1);
    run_until_ms(1000);
    restart(LIVE_BLOCKS, HOUR);
    run_until_ms(1);
    accepted("live/a/like", "");
    accepted("live/a/here", "1", .client = 2);
    run_until_ms(60000);
    assert_frames("0 live/a #2 {'likes':1,'viewers':0}\n1000 live/a #3 {'likes':2,'viewers':1}\n");
}

TEST(an_unretained_room_sends_only_what_was_held)
{
    start_recording("retain false");
    accepted("room/sent", "{'a':1}");
    accepted("room/held", "{'a':1}");
    run_until_ms(1000);
    accepted("room/held", "{'b':2}");
    restart("retain false", HOUR);
    run_until_ms(5000);
    accepted("room/sent", "{'c':3}");
    run_until_ms(60000);
    assert_frames("0 room/held #2 {'a':1,'b':2}\n6000 room/sent #2 {'a':1,'c':3}\n");
}

TEST(a_held_deletion_goes_out)
{
    start_recording("");
    accepted("room/a", "1");
    run_until_ms(1000);
    accepted("room/a", "");
    restart("", HOUR);
    run_until_ms(60000);
    assert_frames("0 room/a #2 \n");
}

TEST(expiry_counts_the_time_that_the_broker_was_down)
{
    for (nanos down = 4; down <= 14; down += 10) {
        start_recording("expire 10s");
        accepted("room/a", "1");
        run_until_ms(1000);
        restart("expire 10s", down * SECOND);
        run_until_ms(60000);
        assert_frames(down < 10 ? "0 room/a #2 1\n6000 room/a #3 \n" : "0 room/a #2 \n");
    }
}

TEST(expiry_counts_from_the_last_event_whatever_the_wall_clock_says)
{
    static const char OPTIONS[] = "expire 10s\nevent /ring";
    for (nanos error = -48 * HOUR; error <= 48 * HOUR; error += 48 * HOUR) {
        start_recording(OPTIONS);
        accepted("room/a", "{'a':1}");
        run_until_ms(3000);
        accepted("room/a", "{'ring':1}");
        restart_with_error(OPTIONS, 4 * SECOND, error);
        run_until_ms(60000);
        assert_frames("0 room/a #2 {'a':1}\n9000 room/a #3 \n");
    }
}

TEST(rooms_that_were_freed_after_a_failed_save_are_saved_again)
{
    start_recording("");
    accepted("room/unserved", "1");
    accepted("room/deleted", "1");
    restart("room room/deleted", 0);
    accepted("room/deleted", "");
    run_until_ms(5000);
    struct buffer failed = story_save();
    run_until_ms(10000);
    assert_int_equal(core->rooms->table.count, 0);
    for (struct reader in = reader_of(buffer_bytes(&failed)); in.left;) {
        struct bytes topic = read_sized(&in);
        assert_true(rooms_unsave(core->rooms, topic, read_sized(&in)));
    }
    struct buffer again = story_save();
    assert_true(bytes_equal(buffer_bytes(&again), buffer_bytes(&failed)));
    buffer_free(&failed);
    buffer_free(&again);
}

TEST(updates_still_win_after_the_wall_clock_was_set_back)
{
    start_recording("expire 10s");
    accepted("room/a", "{'a':2}");
    restart_with_error("expire 10s", 0, -1000 * HOUR);
    accepted("room/a", "{'a':1}");
    run_until_ms(60000);
    assert_frames("0 room/a #1 {'a':1}\n10000 room/a #2 \n");
}

TEST(a_room_that_no_block_produces_is_saved_but_not_served)
{
    start_recording("");
    accepted("room/a", "1");
    assert_int_equal(restart("room rom/+", HOUR), 1);
    run_until_ms(60000);
    assert_frames("");
    struct buffer saved = story_save();
    start("");
    restore(saved);
    assert_state("room/a", "1");
    buffer_free(&saved);
}

TEST(malformed_records_are_called_damaged)
{
    start_recording("");
    accepted("room/a", "{'a':1}");
    struct buffer record = take_records();
    for (size_t size = 1; size < record.size; size++) {
        assert_int_equal(rooms_replay(core->rooms, (struct bytes){record.data, size}),
                         RESTORE_DAMAGED);
    }
    /* The kind, the topic, the value. */
    assert(record.data);
    char *places[] = {record.data, record.data + 2, memrchr(record.data, '1', record.size)};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char good = *places[i];
        *places[i] = '#';
        assert_int_equal(rooms_replay(core->rooms, buffer_bytes(&record)), RESTORE_DAMAGED);
        *places[i] = good;
    }
    assert_int_equal(rooms_replay(core->rooms, buffer_bytes(&record)), RESTORE_OK);
    buffer_free(&record);
}

TEST(an_event_shows_nobody_from_before_the_restart)
{
    static const char OPTIONS[] = "retain false\nstate_topic all\nroom info\nevent /ring\n"
                                  "room here\nfield /viewers\nfold presence";
    start_recording(OPTIONS);
    accepted("info", "{}");
    accepted("here", "1");
    run_until_ms(1000);
    restart(OPTIONS, HOUR);
    run_until_ms(1);
    accepted("info", "{'ring':1}");
    assert_frames("1 all #0 {'ring':1,'viewers':0}\n");
}

TEST(what_follows_a_stamp_from_the_far_future_can_be_read_back)
{
    static const char OPTIONS[] = "room here\nfield /viewers\nfold presence";
    start_recording(OPTIONS);
    core->rooms->clock.offset = STAMP_LIMIT - 1000 * HOUR - core->rooms->clock.now;
    accepted("here", "1");
    struct buffer records = take_records();
    start(OPTIONS);
    assert_int_equal(rooms_replay(core->rooms, buffer_bytes(&records)), RESTORE_OK);
    rooms_resume(core->rooms);
    run_until_ms(1);
    assert_state("here", "{'viewers':0}");
    buffer_free(&records);

    records = take_records();
    start(OPTIONS);
    assert_int_equal(rooms_replay(core->rooms, buffer_bytes(&records)), RESTORE_OK);
    buffer_free(&records);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(replaying_over_any_newer_checkpoint_applies_nothing_twice),
        core_test(a_retained_room_is_published_again_with_nobody_present),
        core_test(an_unretained_room_sends_only_what_was_held),
        core_test(a_held_deletion_goes_out),
        core_test(expiry_counts_the_time_that_the_broker_was_down),
        core_test(expiry_counts_from_the_last_event_whatever_the_wall_clock_says),
        core_test(rooms_that_were_freed_after_a_failed_save_are_saved_again),
        core_test(updates_still_win_after_the_wall_clock_was_set_back),
        core_test(a_room_that_no_block_produces_is_saved_but_not_served),
        core_test(what_follows_a_stamp_from_the_far_future_can_be_read_back),
        core_test(malformed_records_are_called_damaged),
        core_test(an_event_shows_nobody_from_before_the_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
