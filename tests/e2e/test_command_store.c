/* `roomstate dump` and `roomstate import`. */
#include "e2e/command.h"
#include "e2e/solo.h"
#include "support/cluster.h"

#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIVE_ROOMS                                                                                 \
    OPT "room room/+\n" LIVE("info") LIVE_FOLD("like", "count", "/likes")                          \
        LIVE_FOLD("chat", "recent", "/chat") LIVE_FOLD("here", "presence", "/viewers")

static const char *dump(const struct broker *broker, const char *filter)
{
    return command_output(command_run("", "dump %s %s", broker_file(broker, STORE_NAME), filter));
}

static struct outcome import(const struct broker *broker, const char *capture)
{
    return command_run(capture, "import %s", broker->config_path);
}

static struct broker *stopped_broker(const char *lines)
{
    struct broker *broker = broker_new();
    broker_configure(broker, BROKER_LISTENER BROKER_PLUGIN "%s", lines);
    return broker;
}

/* The names and contents of all the store's files. */
static const char *fingerprint(const char *folder)
{
    const char *sums;
    assert_int_equal(child_run(WORDS("sh", "-c", "cd \"$0\" && cksum rooms.db*", folder), &sums),
                     0);
    return sums;
}

static void assert_dump_only_reads(const struct broker *broker, const char *rooms)
{
    const char *before = fingerprint(broker->folder);
    assert_string_equal(dump(broker, ""), rooms);
    assert_string_equal(fingerprint(broker->folder), before);
}

E2E_TEST(dump_has_the_journal_and_changes_no_file)
{
    solo_start(STORE OPT "interval 1h\n" LIVE_ROOMS);
    accepted("room/b", "{\"b\":1}");
    accepted("room/gone", "{}");
    broker_stop(solo.broker);
    assert_dump_only_reads(solo.broker, "room/b {\"b\":1}\nroom/gone {}\n");

    solo_relaunch();
    accepted_retained("room/gone", "");
    accepted("room/b", "{\"c\":2}");
    accepted("room/a", "two\nlines");
    accepted("live/x/info", "{}");
    accepted("live/x/like", "1");
    const char *rooms = "live/x {\"likes\":1}\nroom/a two\\x0alines\nroom/b {\"b\":1,\"c\":2}\n";
    assert_string_equal(dump(solo.broker, ""), rooms);
    assert_string_equal(dump(solo.broker, "'live/#'"), "live/x {\"likes\":1}\n");
    assert_string_equal(dump(solo.broker, "+/b"), "room/b {\"b\":1,\"c\":2}\n");
    assert_string_equal(dump(solo.broker, "room"), "");
    broker_kill(solo.broker);
    assert_dump_only_reads(solo.broker, rooms);
    unlink(broker_file(solo.broker, STORE_NAME "-shm"));
    assert_dump_only_reads(solo.broker, rooms);
}

E2E_TEST(dump_refuses_what_is_no_sound_store)
{
    solo_start(STORE);
    accepted("room/a", "{\"a\":1}");
    accepted("room/b", "{\"b\":1}");
    broker_kill(solo.broker);
    const char *store = broker_file(solo.broker, STORE_NAME);
    command_fails_with(command_run("", "dump %s 'a/#/b'", store), "is no topic filter");
    command_fails_with(command_run("", "dump %s >/dev/full", store), "No space left");
    command_fails_with(command_run("", "dump %s.no", store), "No such file");
    command_fails_with(command_run("", "dump %s", solo.broker->folder), "not a regular file");
    assert_int_equal(access(text("%s.no", store), F_OK), -1);
    command_fails_with(command_run("", "dump %s", solo.broker->config_path), "not a database");

    for (const char *const *suffix = WORDS(".log0", ".log1"); *suffix; suffix++) {
        size_t size;
        char *journal = file_load(text("%s%s", store, *suffix), &size);
        journal[size / 4] ^= 1;
        file_write_bytes(text("%s%s", store, *suffix), journal, size);
        free(journal);
    }
    command_fails_with(command_run("", "dump %s", store), "is damaged: its journal");
}

E2E_TEST(dump_reads_format_1)
{
    const char *folder = text("%s/a?b%%41#", scratch_folder());
    assert_int_equal(child_run(WORDS("cp", "-r", "tests/fixtures/format-1", folder), NULL), 0);
    const char *before = fingerprint(folder);
    const char *rooms = command_output(command_run("", "dump '%s/rooms.db'", folder));
    assert_contains(rooms,
                    "bytes/new 21.50\nbytes/old \\xff\\x00{ raw\nheld/a {\"waiting\":true}\n");
    assert_int_equal(text_count(rooms, "\n"), 5);
    assert_string_equal(fingerprint(folder), before);
}

static long generation(const struct broker *broker)
{
    const char *number;
    child_run(
        WORDS("sqlite3", broker_file(broker, STORE_NAME), "SELECT saved_generation FROM meta"),
        &number);
    return strtol(number, NULL, 10);
}

/* Large updates fill the journal, which brings a checkpoint every 32 MB. */
E2E_TEST(dump_is_exact_through_checkpoints)
{
    struct broker *broker = broker_start(STORE LIVE_ROOMS OPT "room big/+\n" OPT "fold last\n");
    struct client *writer = client_connect(.port = broker->port);
    client_update(writer, "live/a/info", "{}");
    pid_t flood =
        child_start(WORDS("mosquitto_pub", "-h", "127.0.0.1", "-p", text("%d", broker->port), "-q",
                          "1", "-t", "big/1", "-m", text_repeat("x", 120000), "--repeat", "100000"),
                    NULL, NULL);
    double deadline = now_ms() + PATIENCE_MS;
    for (int likes = 1; likes <= 40 || generation(broker) < 3; likes++) {
        require(now_ms() < deadline || generation(broker) >= 3, "there were no checkpoints");
        client_update(writer, "live/a/like", "1");
        assert_string_equal(dump(broker, "live/a"), text("live/a {\"likes\":%d}\n", likes));
    }
    child_stop(flood, SIGKILL);
    assert_int_equal(broker_log_count(broker, "a crash would now lose"), 0);
}

E2E_TEST(retained_messages_are_carried_over)
{
    struct broker *broker = broker_new();
    const char *bare = BROKER_LISTENER "persistence true\npersistence_location @DIR@/\n";
    broker_configure(broker, "%s", bare);
    broker_launch(broker);
    solo_attach(broker);
    accepted_retained("room/big hall", "{\"left\":\"ON\", \"right\":\"OFF\"}");
    accepted_retained("live/a/info", "{\"title\":\"new\"}");
    accepted_retained("live/a", "{\"chat\":[\"hi\"],\"likes\":4,\"title\":\"old\",\"viewers\":7}");
    accepted_retained("other", "stays");
    const char *capture;
    assert_int_equal(
        child_run(WORDS("mosquitto_sub", "-h", "127.0.0.1", "-p", text("%d", broker->port), "-t",
                        "#", "--retained-only", "-C", "4", "-F", "%U %r %x %t"),
                  &capture),
        0);
    broker_stop(broker);

    broker_configure(broker, "%s" BROKER_PLUGIN STORE QUICK LIVE_ROOMS, bare);
    assert_string_equal(command_output(import(broker, capture)),
                        "imported: 3 messages\nalready in the store: 0\nnot for a room: 1\n"
                        "refused: 0\nrooms: 2\n");
    solo_relaunch();
    expect("other", "stays");
    expect("live/a", "{\"chat\":[\"hi\"],\"likes\":4,\"title\":\"new\"}");
    folds_to("room/big hall", "{\"right\":\"ON\"}", "{\"left\":\"ON\",\"right\":\"ON\"}");
    accepted("live/a/like", "1");
    accepted("live/a/chat", "ho");
    accepted("live/a/here", "1");
    expect("live/a", "{\"chat\":[\"hi\",\"ho\"],\"likes\":5,\"title\":\"new\",\"viewers\":1}");
}

E2E_TEST(a_room_that_the_store_holds_keeps_its_state)
{
    struct broker *broker =
        stopped_broker(STORE LIVE_ROOMS OPT "room tally/+\n" OPT "fold count\n" OPT "field /n\n");
    command_output(import(broker, text("%s%s%s%s%s%s", captured(0, 1, "live/a/like", "1"),
                                       captured(0, 1, "live/a", "{\"early\":1}"),
                                       captured(1, 1, "live/a", "{\"likes\":4}"),
                                       captured(1, 1, "tally/a", "{\"n\": 7}"),
                                       captured(1, 1, "room/a", "{\"a\":1}"),
                                       captured(2, 0, "room/a", "{\"b\":2}"))));
    assert_string_equal(dump(broker, ""),
                        "live/a {\"likes\":5}\nroom/a {\"a\":1,\"b\":2}\ntally/a {\"n\": 7}\n");

    struct outcome second =
        import(broker, text("%s%s%s%s%s", captured(0, 1, "room/a", "{\"a\":9}"),
                            captured(0, 1, "live/a", "{}"), captured(0, 1, "live/a/like", "1"),
                            captured(0, 1, "room/b", "{oops"), captured(0, 1, "live/a/here", "1")));
    assert_string_equal(command_output(second), "imported: 1 messages\nalready in the store: 2\n"
                                                "not for a room: 1\nrefused: 1\nrooms: 3\n");
    assert_contains(second.err, "stdin:4: refused room/b: ");
    assert_string_equal(dump(broker, "+/a"),
                        "live/a {\"likes\":6}\nroom/a {\"a\":1,\"b\":2}\ntally/a {\"n\": 7}\n");
}

E2E_TEST(import_changes_nothing_after_a_bad_line_or_beside_a_broker)
{
    struct broker *broker = stopped_broker(STORE);
    const char *good = captured(0, 1, "room/a", "{}");
    struct outcome outcome = import(broker, text("%sTimed out\n", good));
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "stdin:2: bad line");
    assert_int_equal(access(broker_file(broker, STORE_NAME), F_OK), -1);

    broker_launch(broker);
    command_fails_with(import(broker, good), "is locked by another broker");
    assert_string_equal(dump(broker, ""), "");
    command_fails_with(import(stopped_broker(NO_STORE), good), "names a store");
}

E2E_TEST(root_leaves_the_files_to_the_brokers_user)
{
    if (geteuid() != 0) {
        skip_because("only root can become another user");
    }
    const struct {
        const char *line, *folder_owner, *owner;
    } cases[] = {{"user daemon\n", "root", "daemon"},
                 {"", "daemon", "daemon"},
                 {"", "root", getpwnam("mosquitto") ? "mosquitto" : "nobody"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char folder[] = "/tmp/roomstate-XXXXXX";
        require(mkdtemp(folder) && chmod(folder, 0777) == 0 &&
                    chown(folder, getpwnam(cases[i].folder_owner)->pw_uid, 0) == 0,
                "cannot make a folder: %m");
        const char *config = file_with(
            text("%splugin roomstate.so\n" OPT "store %s/rooms.db\n", cases[i].line, folder));
        struct outcome outcome = command_run(captured(0, 1, "room/a", "{}"), "import %s", config);
        const char *owners;
        child_run(WORDS("sh", "-c", "stat -c '%U %a' \"$0\"/*", folder), &owners);
        folder_remove(folder);
        command_output(outcome);
        assert_string_equal(owners, text_repeat(text("%s 600\n", cases[i].owner), 3));
    }
}

static struct client *watch(struct node *node)
{
    node->client = client_connect(.port = node->broker->port);
    client_subscribe(node->client, "#", 1);
    return node->client;
}

E2E_TEST(a_clustered_broker_shares_what_was_imported_and_what_it_still_owed)
{
    struct cluster cluster = cluster_new(STORE OPT "interval 100ms\n" LIVE_ROOMS);
    struct client *other = watch(cluster_join(&cluster));
    struct node *node = cluster_join(&cluster);
    client_update(watch(node), "live/a/info", "{\"gone\":1}");
    client_update(node->client, "live/a/like", "1");
    client_await_payload(other, "live/a", "{\"gone\":1,\"likes\":1}");
    cluster_cut_off(&cluster, 1);
    client_update(node->client, "live/a/info", "{\"gone\":null}");
    broker_kill(node->broker);

    command_output(import(node->broker, text("%s%s%s", captured(0, 1, "room/new", "{\"a\":1}"),
                                             captured(0, 1, "live/b", "{\"likes\":4}"),
                                             captured(0, 1, "live/a/like", "1"))));
    assert_string_equal(dump(node->broker, "live/a"), "live/a {\"likes\":2}\n");
    cluster_launch(&cluster, 1);
    cluster_let_in(&cluster, 1);
    client_await_payload(other, "room/new", "{\"a\":1}");
    client_await_payload(other, "live/a", "{\"likes\":2}");
    client_await_payload(other, "live/b", "{\"likes\":4}");
    client_update(other, "live/b/like", "1");
    client_await_payload(watch(node), "live/b", "{\"likes\":5}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(dump_has_the_journal_and_changes_no_file),
        e2e_test(dump_refuses_what_is_no_sound_store),
        e2e_test(dump_reads_format_1),
        e2e_test(dump_is_exact_through_checkpoints),
        e2e_test(retained_messages_are_carried_over),
        e2e_test(a_room_that_the_store_holds_keeps_its_state),
        e2e_test(import_changes_nothing_after_a_bad_line_or_beside_a_broker),
        e2e_test(root_leaves_the_files_to_the_brokers_user),
        e2e_test(a_clustered_broker_shares_what_was_imported_and_what_it_still_owed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
