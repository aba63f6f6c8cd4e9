/* Stored rooms expire on time, whatever the broker's wall clock says, and across reboots. */
#include "e2e/fake_clock.h"
#include "e2e/store_rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <time.h>

#define A_DAY STORE QUICK OPT "expire 1d\n"
#define BOOT_ID "/proc/sys/kernel/random/boot_id"

static const char *offset_path;

/* Takes effect at once, in running brokers too. `offset` is like "+2d". */
static void set_wall_clock(const char *offset)
{
    file_write(text("%s.new", offset_path), offset);
    assert_int_equal(rename(text("%s.new", offset_path), offset_path), 0);
}

static void start_with_wall_clock(const char *offset, const char *lines)
{
    offset_path = text("%s/offset", scratch_folder());
    setenv("FAKETIME_TIMESTAMP_FILE", offset_path, 1);
    set_wall_clock(offset);
    solo_start("%s", lines);
}

/* The log's lines start with the broker's wall clock. */
static void assert_log_is_days_ahead(long days)
{
    const char *log = broker_log(solo.broker);
    long ahead = strtol(log, NULL, 10) - time(NULL);
    assert_in_range(ahead - days * 86400 + 600, 0, 1200);
}

/* A room that expires at start is never published, so its frame proves that it was kept. */
static void kill_and_expect_room(long days_ahead, const char *state)
{
    broker_kill(solo.broker);
    set_wall_clock(text("%+ldd", days_ahead));
    solo_relaunch();
    assert_log_is_days_ahead(days_ahead);
    expect("room/a", state);
}

E2E_TEST(a_step_of_the_wall_clock_while_idle_expires_nothing)
{
    start_with_wall_clock("+0d", A_DAY);
    folds_to("room/a", "1", "1");
    await_checkpoint();
    set_wall_clock("+2d");
    kill_and_expect_room(2, "1");
}

E2E_TEST(a_step_of_the_wall_clock_between_updates_expires_nothing)
{
    start_with_wall_clock("+0d", A_DAY);
    accepted("room/a", "{\"a\":1}");
    set_wall_clock("+2d");
    accepted("room/a", "{\"b\":2}");
    kill_and_expect_room(2, "{\"a\":1,\"b\":2}");
}

E2E_TEST(a_store_that_was_made_under_a_wrong_wall_clock_keeps_its_rooms)
{
    start_with_wall_clock("-3650d", A_DAY);
    accepted("room/a", "1");
    broker_stop(solo.broker);
    solo_relaunch();
    kill_and_expect_room(0, "1");
}

E2E_TEST(wrong_wall_clocks_at_restarts_expire_nothing_and_later_updates_win)
{
    static const long DAYS_AHEAD[] = {2, -400, 0, 400, -2, 0};
    start_with_wall_clock("+0d", A_DAY);
    for (size_t i = 0; i < sizeof DAYS_AHEAD / sizeof *DAYS_AHEAD; i++) {
        const char *state = text("%zu", i);
        accepted("room/a", state);
        if (i % 2) {
            broker_stop(solo.broker);
            solo_relaunch();
        }
        kill_and_expect_room(DAYS_AHEAD[i], state);
    }
}

E2E_TEST(downtime_counts_without_a_reboot_though_the_wall_clock_goes_back)
{
    start_with_wall_clock("+0d", STORE QUICK OPT "expire 2s\n");
    folds_to("room/a", "1", "1");
    broker_kill(solo.broker);
    sleep_ms(2000);
    set_wall_clock("-2d");
    solo_relaunch();
    expect_metric("rooms", "0");
    const struct received *first =
        client_count(solo.watcher, "room/a") ? client_await(solo.watcher, "room/a", 0) : NULL;
    assert_true(!first || first->size == 0);
}

static void reboot_and_relaunch(int number)
{
    const char *path = broker_file(solo.broker, text("boot-%d", number));
    file_write(path, path);
    mount_or_skip(path, BOOT_ID, NULL, MS_BIND, NULL);
    solo_relaunch();
    assert_int_equal(umount(BOOT_ID), 0);
}

E2E_TEST(across_reboots_running_time_adds_up_and_downtime_does_not_count)
{
    start_with_wall_clock("+0d", STORE QUICK OPT "expire 3s\n");
    folds_to("room/a", "1", "1");
    broker_stop(solo.broker);
    sleep_ms(3000);
    reboot_and_relaunch(0);
    expect("room/a", "1");
    for (int boots = 1; retained_on("room/a"); boots++) {
        assert_in_range(boots, 1, 6);
        sleep_ms(600);
        broker_stop(solo.broker);
        reboot_and_relaunch(boots);
        holds_within(read_metric("rooms") ? 1000 : 0, retained_on("room/a"));
    }
}

int main(void)
{
    unshare_mounts();
    use_fake_clock();
    const struct CMUnitTest tests[] = {
        e2e_test(a_step_of_the_wall_clock_while_idle_expires_nothing),
        e2e_test(a_step_of_the_wall_clock_between_updates_expires_nothing),
        e2e_test(a_store_that_was_made_under_a_wrong_wall_clock_keeps_its_rooms),
        e2e_test(wrong_wall_clocks_at_restarts_expire_nothing_and_later_updates_win),
        e2e_test(downtime_counts_without_a_reboot_though_the_wall_clock_goes_back),
        e2e_test(across_reboots_running_time_adds_up_and_downtime_does_not_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
