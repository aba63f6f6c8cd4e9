/* What a broker with a store serves after a restart. */
#include "e2e/store_rig.h"

#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define EVERY_FOLD                                                                                 \
    LIVE("info")                                                                                   \
    LIVE_FOLD("like", "count", "/likes")                                                           \
    LIVE_FOLD("tip", "sum", "/tips")                                                               \
    LIVE_FOLD("chat", "recent", "/chat") LIVE_FOLD("here", "presence", "/viewers")

static void (*const WAYS_TO_END[])(struct broker *) = {broker_stop, broker_kill};

static void restart_with(const char *lines)
{
    broker_stop(solo.broker);
    broker_configure(solo.broker, BROKER_LISTENER BROKER_PLUGIN STORE "%s", lines);
    solo_relaunch();
}

E2E_TEST(every_fold_goes_on_after_a_stop_or_a_kill)
{
    for (size_t way = 0; way < 2; way++) {
        solo_start(STORE QUICK EVERY_FOLD);
        accepted("live/1/info", "{\"kwh\":4.500}");
        for (const char *const *input = WORDS("like", "tip", "chat", "here"); *input; input++) {
            accepted(text("live/1/%s", *input), "0.1");
        }
        const char *frame = "{\"chat\":[0.1],\"kwh\":4.500,\"likes\":1,\"tips\":0.1,\"viewers\":1}";
        long long seq = expect("live/1", frame)->seq;
        WAYS_TO_END[way](solo.broker);
        solo_relaunch();
        const struct received *again =
            expect("live/1", text_replace(frame, "\"viewers\":1", "\"viewers\":0"));
        assert_int_equal(again->seq, seq + 1);
        assert_true(again->retain);
        for (const char *const *input = WORDS("like", "tip", "chat", "here"); *input; input++) {
            accepted(text("live/1/%s", *input), "0.2");
        }
        expect("live/1",
               "{\"chat\":[0.1,0.2],\"kwh\":4.500,\"likes\":2,\"tips\":0.3,\"viewers\":1}");
    }
}

E2E_TEST(what_was_held_goes_out_at_start)
{
    for (size_t way = 0; way < 2; way++) {
        solo_start(STORE OPT "interval 24h\n" OPT "delay 0\n");
        folds_to("room/a", "{\"a\":1}", "{\"a\":1}");
        accepted("room/a", "{\"b\":2}");
        WAYS_TO_END[way](solo.broker);
        solo_relaunch();
        assert_int_equal(expect("room/a", "{\"a\":1,\"b\":2}")->seq, 2);
    }
}

E2E_TEST(a_held_deletion_clears_the_copy_that_the_broker_saved)
{
    solo_start(STORE OPT "interval 24h\n" OPT "delay 0\n"
                         "persistence true\npersistence_location @DIR@/\n");
    folds_to("room/a", "{\"a\":1}", "{\"a\":1}");
    accepted_retained("room/a", "");
    broker_stop(solo.broker);
    solo_relaunch();
    wait_until(!retained_on("room/a"));
}

E2E_TEST(an_unretained_room_keeps_its_state_and_stays_unretained)
{
    for (size_t way = 0; way < 2; way++) {
        solo_start(STORE QUICK OPT "retain follow\n");
        folds_to("room/loose", "{\"a\":1}", "{\"a\":1}");
        accepted_retained("room/kept", "1");
        expect("room/kept", "1");
        WAYS_TO_END[way](solo.broker);
        solo_relaunch();
        expect("room/kept", "1");
        assert_int_equal(seen_by_marker("room/loose", "room/marker"), 0);
        assert_int_equal(folds_to("room/loose", "{\"b\":2}", "{\"a\":1,\"b\":2}")->seq, 2);
    }
}

E2E_TEST(unchanged_skip_does_not_keep_a_room_from_being_published_again)
{
    solo_start(STORE QUICK OPT "unchanged skip\n");
    folds_to("room/a", "1", "1");
    broker_stop(solo.broker);
    solo_relaunch();
    expect("room/a", "1");
}

E2E_TEST(a_room_expires_across_a_restart)
{
    solo_start(STORE QUICK OPT "expire 500ms\n");
    accepted("room/a", "{\"a\":1}");
    broker_kill(solo.broker);
    solo_relaunch();
    expect_metric("rooms", "0");
    wait_until(!retained_on("room/a"));
}

E2E_TEST(a_mistyped_filter_loses_nothing)
{
    solo_start(STORE QUICK);
    accepted("room/a", "{\"a\":1}");
    broker_kill(solo.broker);
    broker_configure(solo.broker, BROKER_LISTENER BROKER_PLUGIN STORE QUICK OPT "room rom/+\n");
    solo_relaunch();
    folds_to("rom/b", "1", "1");
    passes("room/a", "");
    assert_int_equal(seen_by_marker(NULL, "rom/marker"), 2);
    restart_with(QUICK);
    expect("room/a", "{\"a\":1}");
    assert_int_equal(seen("rom/b"), 0);
}

E2E_TEST(lowered_limits_lose_nothing_and_let_rooms_shrink)
{
    solo_start(STORE QUICK);
    const char *large = text("{\"a\":\"%0200d\",\"b\":1}", 0);
    accepted("room/a", large);
    accepted("room/b", "1");
    restart_with(QUICK OPT "max_state 100\n" OPT "max_rooms 1\n");
    expect("room/a", large);
    expect("room/b", "1");
    refused("room/a", "{\"c\":1}");
    refused("room/c", "1");
    folds_to("room/a", "{\"b\":null}", text("{\"a\":\"%0200d\"}", 0));
}

E2E_TEST(nobody_else_can_read_the_files)
{
    mode_t mask = umask(0);
    solo_start(STORE QUICK);
    umask(mask);
    folds_to("room/a", "1", "1");
    for (const char *const *name = STORE_FILES; *name; name++) {
        struct stat status;
        assert_int_equal(stat(broker_file(solo.broker, *name), &status), 0);
        assert_int_equal(status.st_mode & 0777, 0600);
    }
}

static size_t disk_use(void)
{
    size_t used = 0;
    for (const char *const *name = STORE_FILES; *name; name++) {
        used += file_size(broker_file(solo.broker, *name));
    }
    return used;
}

E2E_TEST(disk_use_follows_the_state_and_not_the_traffic)
{
    enum {
        UPDATE_SIZE = 32 << 10,
        TRAFFIC = 192 << 20,
        BOUND = 48 << 20
    };
    solo_start(STORE OPT "interval 24h\n");
    char *payload = (char *)text_repeat("x", UPDATE_SIZE);
    for (int i = 0; i < TRAFFIC / UPDATE_SIZE; i++) {
        payload[0] = (char)('a' + i % 26);
        accepted(text("room/%d", i % 16), payload);
    }
    wait_until(disk_use() < BOUND);
}

E2E_TEST(a_backup_of_a_running_broker_can_be_restored)
{
    solo_start(STORE QUICK);
    const char *store = broker_file(solo.broker, STORE_NAME);
    const char *backup = broker_file(solo.broker, "backup.db");
    folds_to("room/a", "{\"a\":1}", "{\"a\":1}");
    await_checkpoint();
    assert_int_equal(child_run(WORDS("sqlite3", store, text(".backup %s", backup)), NULL), 0);
    folds_to("room/a", "{\"later\":1}", "{\"a\":1,\"later\":1}");
    expect_metric("store/ok", "1");
    broker_kill(solo.broker);

    for (const char *const *name = STORE_FILES; *name; name++) {
        remove(broker_file(solo.broker, *name));
    }
    assert_int_equal(rename(backup, store), 0);
    solo_relaunch();
    expect("room/a", "{\"a\":1}");
    accepted("room/a", "{\"b\":2}");
    broker_kill(solo.broker);
    solo_relaunch();
    expect("room/a", "{\"a\":1,\"b\":2}");
}

E2E_TEST(a_reader_does_not_hold_up_a_store_restored_from_vacuum_into)
{
    solo_start(STORE QUICK);
    const char *store = broker_file(solo.broker, STORE_NAME);
    const char *backup = broker_file(solo.broker, "backup.db");
    accepted("room/a", "{\"a\":1}");
    broker_stop(solo.broker);
    assert_int_equal(child_run(WORDS("sqlite3", store, text("VACUUM INTO '%s'", backup)), NULL), 0);
    for (const char *const *name = STORE_FILES; *name; name++) {
        remove(broker_file(solo.broker, *name));
    }
    assert_int_equal(rename(backup, store), 0);
    solo_relaunch();

    sqlite3 *reader;
    assert_int_equal(sqlite3_open(store, &reader), SQLITE_OK);
    assert_int_equal(sqlite3_exec(reader, "BEGIN; SELECT * FROM rooms", NULL, NULL, NULL),
                     SQLITE_OK);
    folds_to("room/a", "{\"b\":2}", "{\"a\":1,\"b\":2}");
    await_checkpoint();
    assert_int_equal(broker_log_count(solo.broker, "a crash would"), 0);
    sqlite3_close(reader);
}

E2E_TEST(stored_rooms_that_are_passed_are_counted_and_kept)
{
    solo_start(STORE QUICK OPT "room room/#\n");
    for (const char *const *topic = WORDS("room/a", "room/a/ask", "room/b"); *topic; topic++) {
        accepted(*topic, "1");
    }
    restart_with(QUICK OPT "pass room/b\n" OPT "room room/#\n" OPT "pass_level ask\n");
    assert_contains(broker_log(solo.broker), "2 of the stored rooms are now passed");
    restart_with(QUICK OPT "room room/#\n");
    expect("room/a/ask", "1");
    expect("room/b", "1");
}

static void relaunch_in_its_folder(void)
{
    const char *home = text_adopt(get_current_dir_name());
    assert_int_equal(chdir(solo.broker->folder), 0);
    broker_spawn(solo.broker);
    assert_int_equal(chdir(home), 0);
    broker_await_log(solo.broker, " running\n");
    solo_attach(solo.broker);
}

E2E_TEST(a_name_that_sqlite_reads_specially_is_still_a_file)
{
    for (const char *const *name = WORDS(":memory:", "file:a?mode=memory"); *name; name++) {
        solo.broker = broker_new();
        broker_configure(solo.broker, BROKER_LISTENER BROKER_PLUGIN QUICK OPT "store %s\n", *name);
        relaunch_in_its_folder();
        accepted("room/a", "1");
        broker_stop(solo.broker);
        relaunch_in_its_folder();
        expect("room/a", "1");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(every_fold_goes_on_after_a_stop_or_a_kill),
        e2e_test(what_was_held_goes_out_at_start),
        e2e_test(a_held_deletion_clears_the_copy_that_the_broker_saved),
        e2e_test(an_unretained_room_keeps_its_state_and_stays_unretained),
        e2e_test(unchanged_skip_does_not_keep_a_room_from_being_published_again),
        e2e_test(a_room_expires_across_a_restart),
        e2e_test(a_mistyped_filter_loses_nothing),
        e2e_test(lowered_limits_lose_nothing_and_let_rooms_shrink),
        e2e_test(nobody_else_can_read_the_files),
        e2e_test(disk_use_follows_the_state_and_not_the_traffic),
        e2e_test(a_backup_of_a_running_broker_can_be_restored),
        e2e_test(a_reader_does_not_hold_up_a_store_restored_from_vacuum_into),
        e2e_test(stored_rooms_that_are_passed_are_counted_and_kept),
        e2e_test(a_name_that_sqlite_reads_specially_is_still_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
