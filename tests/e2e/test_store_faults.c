/* A store that cannot be used at start, or written later. */
#include "e2e/solo.h"

#include <signal.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARKER "a value that is easy to find in the file"

static const char *store_path(void)
{
    return broker_file(solo.broker, STORE_NAME);
}

/* Leaves a stopped broker whose store has several pages of rooms. */
static void fill_store(void)
{
    solo.broker = broker_start(STORE QUICK);
    solo.writer = solo_client();
    for (int i = 0; i < 200; i++) {
        accepted(text("room/%d", i), text("%0200d", i));
    }
    accepted("room/marked", MARKER);
    broker_stop(solo.broker);
}

static sqlite3 *open_and_run(const char *sql)
{
    sqlite3 *database;
    assert_int_equal(sqlite3_open(store_path(), &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
    return database;
}

/* By another process, since closing a file here would drop a lock that this one holds on it. */
static const char *fingerprint(void)
{
    const char *path = store_path(), *sums;
    child_run(WORDS("sha256sum", path, text("%s.log0", path), text("%s.log1", path)), &sums);
    return text("%s%zu", sums, file_size(text("%s-wal", path)));
}

static void assert_refused_as(struct broker *broker, const char *cause)
{
    const char *before = fingerprint();
    const char *log = broker_launch_refused(broker);
    assert_contains(log, store_path());
    assert_contains(log, cause);
    assert_string_equal(fingerprint(), before);
}

E2E_TEST(a_store_that_another_broker_has_is_refused)
{
    solo_start(STORE QUICK);
    struct broker *second = broker_new();
    broker_configure(second, BROKER_LISTENER BROKER_PLUGIN OPT "store %s\n", store_path());
    assert_refused_as(second, "locked");
    accepted("room/a", "1");
    broker_kill(solo.broker);
    solo_relaunch();
    expect("room/a", "1");
}

E2E_TEST(a_store_that_another_program_writes_is_refused)
{
    fill_store();
    sqlite3 *other = open_and_run("BEGIN IMMEDIATE");
    assert_refused_as(solo.broker, "locked");
    sqlite3_close(other);
    solo_relaunch();
    expect("room/marked", MARKER);
}

E2E_TEST(a_newer_store_is_refused)
{
    fill_store();
    sqlite3_close(open_and_run("PRAGMA user_version = 1000"));
    assert_refused_as(solo.broker, "newer");
}

E2E_TEST(a_damaged_store_is_refused)
{
    fill_store();
    size_t size;
    char *bytes = (char *)file_read(store_path(), &size);
    const size_t cuts[] = {50, 4096, size / 2, size - 4096};
    for (size_t i = 0; i < sizeof cuts / sizeof *cuts; i++) {
        file_write_bytes(store_path(), bytes, cuts[i]);
        assert_refused_as(solo.broker, "damaged");
    }
    char *const spots[] = {bytes, bytes + 4096 * 2, memmem(bytes, size, MARKER, strlen(MARKER))};
    for (size_t i = 0; i < sizeof spots / sizeof *spots; i++) {
        *spots[i] ^= 0x10;
        file_write_bytes(store_path(), bytes, size);
        assert_refused_as(solo.broker, "damaged");
        *spots[i] ^= 0x10;
    }
    file_write_bytes(store_path(), bytes, size);
    solo_relaunch();
    expect("room/marked", MARKER);
}

E2E_TEST(a_file_of_another_kind_is_refused)
{
    solo.broker = broker_new();
    broker_configure(solo.broker, BROKER_LISTENER BROKER_PLUGIN STORE);
    sqlite3_close(open_and_run("CREATE TABLE invoices (amount)"));
    assert_refused_as(solo.broker, "damaged");
    file_write(store_path(), text_repeat("notes\n", 1000));
    assert_refused_as(solo.broker, "damaged");
    file_write(store_path(), "x");
    assert_refused_as(solo.broker, "damaged");
}

/* File modes do not bind root. */
static void give_up_root(void)
{
    const char *plugin = broker_file(solo.broker, "roomstate.so");
    assert_int_equal(child_run(WORDS("cp", broker_plugin(), plugin), NULL), 0);
    assert_int_equal(child_run(WORDS("chown", "-R", "nobody", solo.broker->folder), NULL), 0);
    const char *config = file_read(solo.broker->config_path, NULL);
    config = text_replace(config, "user root", "user nobody");
    file_write(solo.broker->config_path, text_replace(config, broker_plugin(), plugin));
}

E2E_TEST(an_unwritable_store_is_refused)
{
    fill_store();
    if (geteuid() == 0) {
        give_up_root();
    }
    for (const char *const *name = WORDS(STORE_NAME, STORE_NAME ".log0", STORE_NAME ".log1"); *name;
         name++) {
        assert_int_equal(chmod(broker_file(solo.broker, *name), 0400), 0);
        assert_refused_as(solo.broker, "cannot write");
        assert_int_equal(chmod(broker_file(solo.broker, *name), 0600), 0);
    }
}

E2E_TEST(a_path_that_cannot_be_a_file_is_refused)
{
    struct broker *broker = broker_new();
    for (const char *const *path = WORDS(broker->folder, broker_file(broker, "missing/rooms.db"));
         *path; path++) {
        broker_configure(broker, BROKER_LISTENER BROKER_PLUGIN OPT "store %s\n", *path);
        assert_contains(broker_launch_refused(broker), text("%s cannot write", *path));
    }
}

E2E_TEST(a_store_that_is_removed_under_the_broker_is_reported)
{
    solo_start(STORE QUICK);
    assert_int_equal(unlink(store_path()), 0);
    folds_to("room/a", "1", "1");
    expect_metric("store/ok", "0");
    folds_to("room/a", "2", "2");
}

static void limit_file_size(rlim_t size)
{
    struct rlimit limit = {size, RLIM_INFINITY};
    assert_int_equal(prlimit(solo.broker->pid, RLIMIT_FSIZE, &limit, NULL), 0);
}

/* A limit on file sizes stands in for the full disk, which a test could make only as root. */
static void start_and_fill_the_disk(void)
{
    /* The broker inherits this, so that its writes fail, as they would on a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    solo_start(STORE QUICK LIVE_FOLD("like", "count", "/likes") OPT "room room/+\n");
    accepted("live/1/like", "");
    limit_file_size(64 << 10);
    for (int i = 0; i < 30; i++) {
        accepted(text("room/%d", i), text("%010000d", i));
        accepted("live/1/like", "");
    }
    expect("live/1", "{\"likes\":31}");
    expect_metric("store/ok", "0");
    broker_await_log(solo.broker, text("%s cannot write", store_path()));
}

static void expect_all_after_relaunch(int likes)
{
    solo_relaunch();
    expect("live/1", text("{\"likes\":%d}", likes));
    for (int i = 0; i < 30; i++) {
        expect(text("room/%d", i), text("%010000d", i));
    }
}

E2E_TEST(a_full_disk_stops_no_delivery_and_writing_resumes)
{
    start_and_fill_the_disk();
    /* Long enough for a checkpoint to fail too. */
    for (int likes = 32; likes <= 50; likes++) {
        accepted("live/1/like", "");
        expect("live/1", text("{\"likes\":%d}", likes));
        sleep_ms(100);
    }
    expect_metric("store/ok", "0");
    assert_int_equal(broker_log_count(solo.broker, "cannot write"), 1);
    limit_file_size(RLIM_INFINITY);
    expect_metric("store/ok", "1");
    accepted("live/1/like", "");
    broker_kill(solo.broker);
    expect_all_after_relaunch(51);
}

E2E_TEST(a_stop_saves_everything_once_there_is_room)
{
    start_and_fill_the_disk();
    limit_file_size(RLIM_INFINITY);
    broker_stop(solo.broker);
    expect_all_after_relaunch(31);
}

E2E_TEST(a_stop_on_a_full_disk_leaves_a_store_that_opens)
{
    start_and_fill_the_disk();
    broker_stop(solo.broker);
    solo_relaunch();
    expect("room/0", text("%010000d", 0));
    expect_metric("store/ok", "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(a_store_that_another_broker_has_is_refused),
        e2e_test(a_store_that_another_program_writes_is_refused),
        e2e_test(a_newer_store_is_refused),
        e2e_test(a_damaged_store_is_refused),
        e2e_test(a_file_of_another_kind_is_refused),
        e2e_test(an_unwritable_store_is_refused),
        e2e_test(a_path_that_cannot_be_a_file_is_refused),
        e2e_test(a_store_that_is_removed_under_the_broker_is_reported),
        e2e_test(a_full_disk_stops_no_delivery_and_writing_resumes),
        e2e_test(a_stop_saves_everything_once_there_is_room),
        e2e_test(a_stop_on_a_full_disk_leaves_a_store_that_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
