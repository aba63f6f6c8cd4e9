/* A store on a small disk, which it fills by itself. */
#include "e2e/store_rig.h"

#include <string.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    UPDATE_SIZE = 10000,
    MEGABYTE = 1 << 20
};

static const char *disk;

static void resize_disk(size_t size)
{
    assert_int_equal(mount(NULL, disk, NULL, MS_REMOUNT, text("size=%zu", size)), 0);
}

static size_t disk_use(void)
{
    struct statvfs status;
    assert_int_equal(statvfs(disk, &status), 0);
    return (status.f_blocks - status.f_bfree) * status.f_frsize;
}

static void start_on_disk_of(size_t size)
{
    const char *folder = scratch_folder();
    mount_or_skip("tmpfs", folder, "tmpfs", 0, text("size=%zu", size));
    disk = folder;
    solo_start(OPT "store %s/rooms.db\n" OPT "interval 200ms\n", disk);
}

static int unmount_and_end(void **state)
{
    if (disk) {
        umount2(disk, MNT_DETACH);
    }
    disk = NULL;
    return harness_end(state);
}

#define disk_test(name) cmocka_unit_test_setup_teardown(name, harness_begin, unmount_and_end)

static const char *payload(int number)
{
    return text("v%0*d", UPDATE_SIZE, number);
}

static void burst(int updates, int rooms)
{
    for (int i = 0; i < updates; i++) {
        assert_true(client_send(solo.writer, text("room/%d", i % rooms), payload(i), .qos = 1));
    }
    assert_true(client_flush(solo.writer));
}

/* The log is ahead of the metric, which changes only once a second. */
static bool is_ok(void)
{
    return broker_log_count(solo.broker, "a crash would") ==
           broker_log_count(solo.broker, "written again");
}

static void assert_recovers_and_keeps(int updates, int rooms)
{
    wait_until(is_ok() && disk_use() < 4 * MEGABYTE);
    expect_metric("store/ok", "1");
    accepted("room/last", "1");
    broker_kill(solo.broker);
    solo_relaunch();
    expect("room/last", "1");
    for (int i = updates - rooms; i < updates; i++) {
        expect(text("room/%d", i % rooms), payload(i));
    }
    expect_metric("rooms", text("%d", rooms + 1));
}

E2E_TEST(a_burst_larger_than_the_disk_leaves_a_working_store)
{
    start_on_disk_of(16 * MEGABYTE);
    burst(2000, 10);
    assert_recovers_and_keeps(2000, 10);
}

/* The disk shrinks under the journal, as the store would not let it grow so far. */
static void fill_disk_with_journal(void)
{
    start_on_disk_of(1024 * MEGABYTE);
    burst(1000, 10);
    for (int i = 990; i < 1000; i++) {
        expect(text("room/%d", i % 10), payload(i));
    }
    resize_disk(disk_use());
}

E2E_TEST(a_journal_that_has_filled_the_disk_is_emptied)
{
    fill_disk_with_journal();
    burst(10, 10);
    assert_recovers_and_keeps(10, 10);
}

E2E_TEST(a_journal_that_has_filled_the_disk_is_emptied_after_a_kill)
{
    fill_disk_with_journal();
    broker_kill(solo.broker);
    solo_relaunch();
    assert_recovers_and_keeps(1000, 10);
}

E2E_TEST(a_journal_that_has_filled_the_disk_is_emptied_by_a_stop)
{
    fill_disk_with_journal();
    broker_stop(solo.broker);
    assert_in_range(disk_use(), 0, MEGABYTE);
    solo_relaunch();
    assert_recovers_and_keeps(1000, 10);
}

E2E_TEST(rooms_that_outgrew_the_disk_give_its_space_back_when_deleted)
{
    start_on_disk_of(8 * MEGABYTE);
    burst(1000, 1000);
    wait_until(!is_ok() && disk_use() > 6 * MEGABYTE);
    for (int i = 10; i < 1000; i++) {
        accepted_retained(text("room/%d", i), "");
    }
    expect_metric("rooms", "10");
    assert_recovers_and_keeps(10, 10);
}

int main(void)
{
    unshare_mounts();
    const struct CMUnitTest tests[] = {
        disk_test(a_burst_larger_than_the_disk_leaves_a_working_store),
        disk_test(a_journal_that_has_filled_the_disk_is_emptied),
        disk_test(a_journal_that_has_filled_the_disk_is_emptied_after_a_kill),
        disk_test(a_journal_that_has_filled_the_disk_is_emptied_by_a_stop),
        disk_test(rooms_that_outgrew_the_disk_give_its_space_back_when_deleted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
