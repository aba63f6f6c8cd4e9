/* Flipped bits in a killed broker's files. SEED=n in the environment picks other bits, and FLIPS=n
 * says how many in each file. */
#include "e2e/store_rig.h"

#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

#define BLOCKS STORE QUICK LIVE_FOLD("like", "count", "/likes") OPT "room room/+\n"

enum file {
    DATABASE,
    WAL,
    LOG0,
    LOG1,
    FILES,
};

enum {
    ROOMS = 40
};

static const char *const SUFFIXES[FILES] = {"", "-wal", ".log0", ".log1"};

static struct {
    char *bytes;
    size_t size;
} files[FILES];

static const char *path_of(enum file file)
{
    return broker_file(solo.broker, text(STORE_NAME "%s", SUFFIXES[file]));
}

static void keep_files(void)
{
    for (enum file file = 0; file < FILES; file++) {
        files[file].bytes = (char *)file_read(path_of(file), &files[file].size);
    }
}

static void kill_and_keep_files(void)
{
    broker_kill(solo.broker);
    keep_files();
}

static void put_files_back(void)
{
    remove(broker_file(solo.broker, STORE_NAME "-shm"));
    for (enum file file = 0; file < FILES; file++) {
        file_write_bytes(path_of(file), files[file].bytes, files[file].size);
    }
}

static void assert_refused_and_left_alone(void)
{
    assert_contains(broker_launch_refused(solo.broker), text("%s is ", path_of(DATABASE)));
    for (enum file file = 0; file < FILES; file++) {
        size_t size;
        char *bytes = file_load(path_of(file), &size);
        assert_int_equal(size, files[file].size);
        assert_memory_equal(bytes, files[file].bytes, size);
        free(bytes);
    }
}

static void flip(enum file file, size_t bit)
{
    files[file].bytes[bit / 8] = (char)(files[file].bytes[bit / 8] ^ 1 << bit % 8);
}

static void like(int times)
{
    for (int i = 0; i < times; i++) {
        accepted("live/1/like", "");
    }
}

E2E_TEST(damage_early_in_the_journal_is_no_torn_write)
{
    solo_start(BLOCKS);
    like(200);
    kill_and_keep_files();
    flip(LOG1, files[LOG1].size / 10 * 8);
    put_files_back();
    assert_refused_and_left_alone();
}

E2E_TEST(a_changed_or_missing_row_is_refused)
{
    solo_start(BLOCKS);
    accepted("room/a", "1");
    broker_stop(solo.broker);
    solo_relaunch();
    like(10);
    broker_kill(solo.broker);
    const char *good = scratch_folder();
    assert_int_equal(child_run(WORDS("cp", "-rT", solo.broker->folder, good), NULL), 0);
    for (const char *const *sql =
             WORDS("UPDATE meta SET saved_generation = saved_generation | 64",
                   "UPDATE meta SET store_id = store_id & ~1",
                   "UPDATE meta SET solo_writer = solo_writer & ~1",
                   "UPDATE meta SET last_in_cluster = 1", "DELETE FROM meta", "DELETE FROM rooms");
         *sql; sql++) {
        assert_int_equal(child_run(WORDS("cp", "-rT", good, solo.broker->folder), NULL), 0);
        assert_int_equal(child_run(WORDS("sqlite3", path_of(DATABASE), *sql), NULL), 0);
        assert_contains(broker_launch_refused(solo.broker), "is damaged");
    }
}

static const char *state_of(int room, int round)
{
    return text("v%0*d", 10 + room * 7, round);
}

static void update_rooms(int first, int round)
{
    for (int room = first; room < ROOMS; room++) {
        accepted(text("room/%d", room), state_of(room, round));
    }
    like(5);
}

static void assert_whole(void)
{
    solo_attach(solo.broker);
    for (int room = 0; room < ROOMS; room++) {
        expect(text("room/%d", room), state_of(room, room / 10));
    }
    expect("live/1", "{\"likes\":20}");
    like(1);
    client_disconnect(solo.watcher);
    client_disconnect(solo.writer);
    broker_stop(solo.broker);
    assert_int_equal(broker_log_count(solo.broker, "a crash would"), 0);
}

static long setting(const char *name, long otherwise)
{
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : otherwise;
}

/* Pages are mostly empty, so three of four flips go to a byte that is not 0. */
static size_t pick_bit(enum file file)
{
    bool takes_zero = lrand48() % 4 == 0;
    size_t bit;
    do {
        bit = (size_t)lrand48() % (8 * files[file].size);
    } while (!takes_zero && !files[file].bytes[bit / 8]);
    return bit;
}

static void sweep(enum file file)
{
    long flips = setting("FLIPS", 40), refusals = 0;
    for (long i = 0; i < flips; i++) {
        size_t bit = pick_bit(file);
        flip(file, bit);
        put_files_back();
        broker_spawn(solo.broker);
        wait_until(broker_log_count(solo.broker, " running\n") ||
                   !child_is_running(solo.broker->pid));
        if (broker_log_count(solo.broker, " running\n")) {
            assert_whole();
        } else {
            child_wait(solo.broker->pid);
            solo.broker->pid = 0;
            assert_refused_and_left_alone();
            refusals++;
        }
        flip(file, bit);
    }
    print_message("%s: %ld of %ld refused, the rest whole\n", path_of(file), refusals, flips);
}

/* Each round leaves ten rooms whose newest state is in one more file. */
E2E_TEST(each_start_after_a_flipped_bit_is_whole_or_refused)
{
    srand48(setting("SEED", 1));
    solo_start(BLOCKS);
    update_rooms(0, 0);
    broker_stop(solo.broker);
    solo_relaunch();
    update_rooms(10, 1);
    await_checkpoint();

    /* Another writer keeps the next checkpoint from ending, so both journals are in use. */
    sqlite3 *other;
    assert_int_equal(sqlite3_open(path_of(DATABASE), &other), SQLITE_OK);
    sqlite3_db_config(other, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(other, PATIENCE_MS);
    assert_int_equal(sqlite3_exec(other, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
    update_rooms(20, 2);
    const char *logs[] = {path_of(LOG0), path_of(LOG1)};
    do {
        accepted("room/30", "0");
        sleep_ms(50);
    } while (file_size(logs[0]) <= JOURNAL_HEADER_SIZE ||
             file_size(logs[1]) <= JOURNAL_HEADER_SIZE);
    broker_kill(solo.broker);
    sqlite3_close(other);
    solo_relaunch();
    update_rooms(30, 3);
    kill_and_keep_files();

    for (enum file file = 0; file < FILES; file++) {
        assert_true(files[file].size > JOURNAL_HEADER_SIZE);
        sweep(file);
    }

    /* So far the WAL has hidden most pages of the database. After a stop it hides none. */
    put_files_back();
    solo_relaunch();
    broker_stop(solo.broker);
    file_write(path_of(WAL), "");
    keep_files();
    sweep(DATABASE);
}

E2E_TEST(a_lost_checkpoint_is_noticed_though_the_journal_is_empty)
{
    solo_start(BLOCKS);
    like(3);
    await_checkpoint();
    kill_and_keep_files();
    flip(WAL, 8 * 100);
    put_files_back();
    assert_refused_and_left_alone();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(damage_early_in_the_journal_is_no_torn_write),
        e2e_test(a_changed_or_missing_row_is_refused),
        e2e_test(a_lost_checkpoint_is_noticed_though_the_journal_is_empty),
        e2e_test(each_start_after_a_flipped_bit_is_whole_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
