/* When frames leave, and what they carry besides the state. */
#include "unit/core_script.h"

static void update_at(nanos milliseconds, const char *payload)
{
    run_until_ms(milliseconds);
    accepted("room/a", payload);
}

TEST(updates_gather_into_one_frame_an_interval)
{
    start("");
    update_at(0, "{'a':1}");
    update_at(200, "{'b':2}");
    update_at(900, "{'a':3}");
    core_run_until(core, SECOND - 1);
    assert_frames("");
    update_at(1300, "{'c':4}");
    run_until_ms(60000);
    assert_frames("1000 room/a #1 {'a':3,'b':2}\n"
                  "2000 room/a #2 {'a':3,'b':2,'c':4}\n");
    assert_int_equal(engine_wake_time(core->engine), NEVER);
}

TEST(a_burst_and_then_silence_ends_on_the_last_value)
{
    start("delay 0");
    update_at(0, "10");
    update_at(200, "55");
    update_at(400, "80");
    run_until_ms(60000);
    assert_frames("0 room/a #1 10\n1000 room/a #2 80\n");
}

TEST(a_steady_sender_never_pushes_the_deadline_back)
{
    start("");
    for (int time = 0; time < 4000; time += 300) {
        update_at(time, quoted("%d", time).data);
    }
    run_until_ms(60000);
    assert_frames("1000 room/a #1 900\n2000 room/a #2 1800\n"
                  "3000 room/a #3 2700\n4000 room/a #4 3900\n");
}

TEST(the_delay_is_for_a_quiet_room_only)
{
    start("delay 250ms");
    update_at(0, "1");
    update_at(1249, "2");
    update_at(2250, "3");
    run_until_ms(60000);
    assert_frames("250 room/a #1 1\n1250 room/a #2 2\n2500 room/a #3 3\n");
}

TEST(the_shortest_and_the_longest_interval_hold)
{
    start("room room/a\ninterval 1ms\nroom room/b\ninterval 24h");
    accepted("room/b", "0");
    update_at(0, "1");
    update_at(1, "2");
    core_run_until(core, 48 * HOUR);
    assert_frames("1 room/a #1 1\n2 room/a #2 2\n86400000 room/b #1 0\n");
}

TEST(each_room_has_its_own_deadline_and_seq)
{
    start("");
    update_at(0, "1");
    run_until_ms(7);
    accepted("room/b", "2");
    assert_int_equal(core->rooms->due_count, 2);
    update_at(1500, "3");
    run_until_ms(60000);
    assert_frames("1000 room/a #1 1\n1007 room/b #1 2\n2000 room/a #2 3\n");
    assert_int_equal(core->rooms->due_count, 0);
    assert_int_equal(core->engine->schedule.frames.sent, 3);
}

TEST(the_interval_counts_from_when_a_late_frame_really_left)
{
    start("");
    update_at(0, "1");
    core->rooms->clock.now += 1040 * MILLISECOND;
    update_at(1100, "2");
    run_until_ms(60000);
    assert_frames("1040 room/a #1 1\n2040 room/a #2 2\n");
    assert_in_range(lateness_take(&core->engine->schedule.frames.lateness), 37 * MILLISECOND,
                    43 * MILLISECOND);
}

TEST(a_refused_update_makes_no_frame_and_no_room)
{
    start("");
    refused("invalid JSON", "room/a", "{oops");
    run_until_ms(60000);
    assert_frames("");
    assert_null(rooms_find(core->rooms, bytes_of("room/a")));
}

TEST(a_deletion_drops_what_was_held_and_keeps_the_cap)
{
    start("delay 0");
    update_at(0, "{'a':1}");
    update_at(100, "{'b':2}");
    accepted("room/a", "", .retained = true);
    update_at(1001, "{'c':3}");
    run_until_ms(60000);
    assert_frames("0 room/a #1 {'a':1}\n1000 room/a #2 \n2000 room/a #1 {'c':3}\n");
    assert_true(core->frames[1].retain);
}

TEST(a_deleted_room_leaves_memory_after_an_interval)
{
    start("delay 0");
    update_at(0, "1");
    update_at(5000, "");
    assert_int_equal(core->rooms->served_count, 0);
    run_until_ms(6000);
    assert_null(rooms_find(core->rooms, bytes_of("room/a")));
}

TEST(a_frame_that_the_broker_cannot_take_is_tried_again)
{
    start("");
    core->publishes_to_fail = 2;
    update_at(0, "{'a':1}");
    update_at(1150, "{'b':2}");
    update_at(1300, "{'c':3}");
    run_until_ms(60000);
    assert_frames("1200 room/a #1 {'a':1,'b':2}\n2200 room/a #2 {'a':1,'b':2,'c':3}\n");
    assert_int_equal(core->engine->schedule.frames.sent, 2);
}

TEST(an_empty_frame_is_tried_again_too)
{
    start("delay 0\nunchanged skip\nexpire 5s");
    update_at(0, "1");
    core->publishes_to_fail = 1;
    run_until_ms(60000);
    assert_frames("0 room/a #1 1\n5100 room/a #2 \n");
}

TEST(frames_have_the_rooms_qos_and_retain_flag)
{
    start("room a\nroom b\nqos 0\nretain false\nroom c\nqos 2");
    accepted("a", "1");
    accepted("b", "1", .retained = true);
    accepted("c", "1");
    run_until_ms(1000);
    assert_int_equal(core_last_frame(core, "a")->qos, 1);
    assert_int_equal(core_last_frame(core, "b")->qos, 0);
    assert_int_equal(core_last_frame(core, "c")->qos, 2);
    assert_true(core_last_frame(core, "a")->retain);
    assert_false(core_last_frame(core, "b")->retain);
}

TEST(retain_follows_the_newest_accepted_update)
{
    start("retain follow");
    accepted("room/a", "{'a':1}");
    accepted("room/a", "{'a':2}", .retained = true);
    refused("invalid JSON", "room/a", "{");
    accepted("room/b", "1", .retained = true);
    accepted("room/b", "2");
    run_until_ms(1000);
    assert_true(core_last_frame(core, "room/a")->retain);
    assert_false(core_last_frame(core, "room/b")->retain);

    accepted("room/b", "");
    run_until_ms(2000);
    assert_true(core_last_frame(core, "room/b")->retain);
}

TEST(a_room_expires_counting_from_its_newest_accepted_update)
{
    start("expire 10s");
    update_at(0, "{'a':1}");
    update_at(9999, "{'a':1}");
    run_until_ms(15000);
    refused("invalid JSON", "room/a", "{");
    update_at(30000, "{'b':2}");
    run_until_ms(31000);
    assert_frames("1000 room/a #1 {'a':1}\n10999 room/a #2 {'a':1}\n"
                  "19999 room/a #3 \n31000 room/a #1 {'b':2}\n");
}

TEST(expiry_waits_for_the_last_frame_and_the_cap)
{
    start("expire 100ms");
    update_at(0, "1");
    run_until_ms(60000);
    assert_frames("1000 room/a #1 1\n2000 room/a #2 \n");
    assert_null(rooms_find(core->rooms, bytes_of("room/a")));
}

TEST(a_jump_of_the_stamps_clock_moves_no_deadline)
{
    start("expire 10s");
    update_at(0, "1");
    hlc_observe(&core->rooms->clock, CORE_EPOCH + 1000 * HOUR);
    run_until_ms(60000);
    assert_frames("1000 room/a #1 1\n10000 room/a #2 \n");
}

TEST(an_unchanged_frame_is_sent_unless_told_to_skip)
{
    start("room room/a\nunchanged skip\nroom room/b");
    for (int time = 0; time <= 2000; time += 2000) {
        update_at(time, "1");
        run_until_ms(time + 1);
        accepted("room/b", "1");
    }
    update_at(4000, "2");
    update_at(4500, "1");
    update_at(6000, "3");
    run_until_ms(60000);
    assert_frames("1000 room/a #1 1\n1001 room/b #1 1\n3001 room/b #2 1\n7000 room/a #2 3\n");
}

TEST(the_first_frame_after_the_last_writer_left_is_never_skipped)
{
    start("unchanged skip\ndelay 0");
    accepted("room/a", "1", .client = 1);
    run_until_ms(2000);
    accepted("room/a", "1", .client = 2);
    core_disconnect(core, 1);
    update_at(4000, "1");
    assert_frames("0 room/a #1 1\n");

    core_disconnect(core, 0);
    update_at(6000, "1");
    update_at(8000, "1");
    assert_frames("6000 room/a #2 1\n");
}

TEST(a_frame_that_is_newly_retained_is_not_skipped)
{
    start("unchanged skip\nretain follow\ndelay 0");
    update_at(0, "1");
    run_until_ms(2000);
    accepted("room/a", "1", .retained = true);
    assert_frames("0 room/a #1 1\n2000 room/a #2 1\n");
}

/* Gives each room one update, some time apart. Returns the most that a frame was late. */
static nanos worst_lateness(const char *interval, nanos length, int rooms, nanos apart)
{
    start(quoted("interval %s", interval).data);
    for (int i = 0; i < rooms; i++) {
        core_run_until(core, i * apart);
        accepted(quoted("room/%d", i).data, "1");
    }
    core_run_for(core, 2 * length);
    assert_int_equal(core->frame_count, rooms);
    nanos worst = 0;
    for (int i = 0; i < rooms; i++) {
        const struct sent_frame *frame = &core->frames[i];
        nanos due = strtol(frame->topic + strlen("room/"), NULL, 10) * apart + length;
        assert_true(frame->at >= due);
        worst = later(worst, frame->at - due);
    }
    return worst;
}

TEST(a_busy_broker_sends_frames_together_at_most_1_percent_or_8_ms_late)
{
    nanos apart = MILLISECOND / 30;
    assert_in_range(worst_lateness("10ms", 10 * MILLISECOND, 2000, apart), 1, MILLISECOND / 10);
    assert_in_range(worst_lateness("200ms", 200 * MILLISECOND, 2000, apart), 1, 2 * MILLISECOND);
    assert_in_range(worst_lateness("1m", 60 * SECOND, 2000, apart), 1, 8 * MILLISECOND);
}

TEST(a_broker_with_few_frames_waiting_sends_each_on_time)
{
    assert_int_equal(worst_lateness("1s", SECOND, 250, MILLISECOND / 30), 0);
    assert_int_equal(worst_lateness("1s", SECOND, 500, 20 * MILLISECOND), 0);
}

TEST(an_urgent_frame_does_not_wait_for_a_busy_brokers_rest)
{
    start("urgent /on");
    for (int i = 0; i < 400; i++) {
        run_until_ms(i);
        accepted(quoted("room/%d", i).data, "{}");
    }
    run_until_ms(1001);
    assert_frames("1000 room/0 #1 {}\n");
    accepted("room/399", "{'on':1}");
    assert_frames("1001 room/399 #1 {'on':1}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(updates_gather_into_one_frame_an_interval),
        core_test(a_burst_and_then_silence_ends_on_the_last_value),
        core_test(a_steady_sender_never_pushes_the_deadline_back),
        core_test(the_delay_is_for_a_quiet_room_only),
        core_test(the_shortest_and_the_longest_interval_hold),
        core_test(each_room_has_its_own_deadline_and_seq),
        core_test(the_interval_counts_from_when_a_late_frame_really_left),
        core_test(a_refused_update_makes_no_frame_and_no_room),
        core_test(a_deletion_drops_what_was_held_and_keeps_the_cap),
        core_test(a_deleted_room_leaves_memory_after_an_interval),
        core_test(a_frame_that_the_broker_cannot_take_is_tried_again),
        core_test(an_empty_frame_is_tried_again_too),
        core_test(frames_have_the_rooms_qos_and_retain_flag),
        core_test(retain_follows_the_newest_accepted_update),
        core_test(a_room_expires_counting_from_its_newest_accepted_update),
        core_test(expiry_waits_for_the_last_frame_and_the_cap),
        core_test(a_jump_of_the_stamps_clock_moves_no_deadline),
        core_test(an_unchanged_frame_is_sent_unless_told_to_skip),
        core_test(the_first_frame_after_the_last_writer_left_is_never_skipped),
        core_test(a_frame_that_is_newly_retained_is_not_skipped),
        core_test(a_busy_broker_sends_frames_together_at_most_1_percent_or_8_ms_late),
        core_test(a_broker_with_few_frames_waiting_sends_each_on_time),
        core_test(an_urgent_frame_does_not_wait_for_a_busy_brokers_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
