/* The rules file, read at start and on SIGHUP, on one broker. */
#include "e2e/solo.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RULES OPT "rules @DIR@/rules.conf\n"
#define ROOMS "room room/+\ninterval 10ms\n"
#define INPUT(name, fold, field)                                                                   \
    "room room/+/" name "\nstate_topic room/{1}\nfold " fold "\nfield " field "\ncreate true\n"
#define LIKES INPUT("like", "count", "/likes")
#define HERE INPUT("here", "presence", "/viewers")
#define OTHER "room other/+\n"
#define READ "read the rules again"
#define FINISHED "the new rules serve"
#define KEPT "the rules stay as they were"

static const char *rules_path(void)
{
    return broker_file(solo.broker, "rules.conf");
}

static void prepare(const char *options, const char *rules)
{
    solo.broker = broker_new();
    file_write(rules_path(), rules);
    broker_configure(solo.broker, BROKER_LISTENER BROKER_PLUGIN RULES "%s", options);
}

static void start(const char *options, const char *rules)
{
    prepare(options, rules);
    solo_relaunch();
}

static void hang_up_until(const char *logged)
{
    size_t before = broker_log_count(solo.broker, logged);
    kill(solo.broker->pid, SIGHUP);
    wait_until(broker_log_count(solo.broker, logged) > before);
}

static void reload(const char *rules)
{
    file_write(rules_path(), rules);
    hang_up_until(FINISHED);
}

E2E_TEST(blocks_come_and_go_while_clients_stay)
{
    start(NO_STORE, "interval 1h\nroom room/+\n" HERE);
    accepted("room/1", "{\"a\":1}");
    accepted("room/1/here", "1");
    passes("room/1/like", "1");
    reload(ROOMS HERE LIKES "pass room/2\n");
    expect("room/1", "{\"a\":1,\"viewers\":1}");
    accepted("room/1/like", "1");
    expect("room/1", "{\"a\":1,\"likes\":1,\"viewers\":1}");
    passes("room/2", "{}");

    reload(OTHER);
    broker_await_log(solo.broker, "1 rooms are passed, or no block produces them");
    expect_metric("rooms", "0");
    passes("room/1", "{\"b\":1}");
    reload(ROOMS);
    expect("room/1", "{\"a\":1,\"likes\":1,\"viewers\":0}");
    expect_metric("rooms", "1");

    size_t frames = seen("room/1");
    file_write(rules_path(), "# The same.\n" ROOMS);
    hang_up_until("no change");
    assert_int_equal(seen_by_marker("room/1", "room/marker"), frames);
}

E2E_TEST(a_room_without_a_rule_outlives_a_crash)
{
    start(STORE, "interval 1h\n" LIKES);
    accepted("room/1/like", "");
    accepted("room/1/like", "");
    reload(OTHER);
    broker_kill(solo.broker);
    solo_relaunch();
    expect_metric("rooms", "0");
    reload(ROOMS LIKES);
    expect("room/1", "{\"likes\":2}");
}

E2E_TEST(a_mistake_changes_nothing)
{
    static const char *const mistakes[][2] = {
        {OTHER "\nintervall 1s\n", "rules.conf:3: plugin_opt_intervall"},
        {OTHER "max_rooms 5\n", "rules.conf:2: plugin_opt_max_rooms: belongs in mosquitto.conf"},
        {"", "rules.conf: has no block"},
        {NULL, "rules.conf: cannot read the rules: No such file"},
    };
    start(NO_STORE, ROOMS);
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        if (mistakes[i][0]) {
            file_write(rules_path(), mistakes[i][0]);
        } else {
            unlink(rules_path());
        }
        hang_up_until(KEPT);
        assert_contains(broker_log(solo.broker), mistakes[i][1]);
        expect_metric("rules/ok", "0");
        passes("other/1", "1");
        folds_to("room/1", text("{\"a\": %zu}", i), text("{\"a\":%zu}", i));
    }
    file_write(rules_path(), ROOMS);
    hang_up_until(READ);
    expect_metric("rules/ok", "1");
}

E2E_TEST(a_mistake_at_start_stops_the_broker)
{
    prepare(NO_STORE, ROOMS "qos 3\n");
    assert_contains(broker_launch_refused(solo.broker), "rules.conf:3: plugin_opt_qos");
    prepare(NO_STORE QUICK, ROOMS);
    assert_contains(broker_launch_refused(solo.broker), "interval: belongs in the rules file");
}

static void write_access(const char *user)
{
    const char *passwords = broker_file(solo.broker, "passwords");
    file_write(passwords, text("stays:secret\n%s:secret\n", user));
    assert_int_equal(child_run(WORDS("mosquitto_passwd", "-U", passwords), NULL), 0);
    file_write(broker_file(solo.broker, "acl"),
               text("user stays\ntopic readwrite room/%s\n", user));
}

static bool lets_in(const char *user)
{
    return client_try_connect(
        (struct client_options){.port = solo.broker->port, .username = user, .password = "secret"});
}

E2E_TEST(the_broker_still_reloads_its_acl_and_passwords)
{
    prepare(NO_STORE, ROOMS);
    write_access("ann");
    broker_configure(solo.broker, "listener @PORT@ 127.0.0.1\npassword_file @DIR@/passwords\n"
                                  "acl_file @DIR@/acl\n" BROKER_PLUGIN RULES NO_STORE);
    broker_launch(solo.broker);
    solo.writer = solo_client(.username = "stays", .password = "secret");
    accepted("room/ann", "1");
    refused("room/bob", "1");

    write_access("bob");
    reload(ROOMS LIKES);
    accepted("room/bob", "1");
    refused("room/ann", "1");
    assert_true(lets_in("bob") && !lets_in("ann"));

    write_access("eve");
    file_write(rules_path(), "");
    hang_up_until(KEPT);
    accepted("room/eve", "1");
    refused("room/bob", "1");
    assert_true(lets_in("eve") && !lets_in("bob"));
}

E2E_TEST(listeners_that_share_the_plugin_reload_it_once)
{
    if (broker_version() < 20015) {
        skip_because("this broker gives plugins no ticks under per_listener_settings");
    }
    prepare(NO_STORE, OTHER);
    broker_configure(solo.broker,
                     "per_listener_settings true\n" BROKER_LISTENER BROKER_PLUGIN RULES NO_STORE
                     "listener 0 @DIR@/socket\n" BROKER_PLUGIN);
    solo_relaunch();
    reload(ROOMS);
    folds_to("room/1", "{\"a\": 1}", "{\"a\":1}");
    assert_int_equal(broker_log_count(solo.broker, READ), 1);
}

enum {
    FLOODED_ROOMS = 300,
    RELOADS = 40
};

static const char *either(unsigned *seed, const char *a, const char *b)
{
    return rand_r(seed) % 2 ? a : b;
}

/* Likes and presences always have their blocks. So each acknowledgement must show in the end. */
static void flood_with_reloads(const char *store, unsigned seed)
{
    int likes[FLOODED_ROOMS] = {0};
    int last[FLOODED_ROOMS] = {0};
    start(store, "qos 0\n" ROOMS LIKES HERE INPUT("last", "last", "/last"));
    struct client *viewer = solo_client();
    for (int room = 0; room < FLOODED_ROOMS; room++) {
        assert_true(client_send(viewer, text("room/%d/here", room), "1", .qos = 1));
    }
    assert_true(client_flush(viewer));
    for (int turn = 1; turn <= RELOADS * 250; turn++) {
        int room = rand_r(&seed) % FLOODED_ROOMS;
        likes[room]++;
        last[room] = turn;
        assert_true(client_send(solo.writer, text("room/%d/like", room), "1", .qos = 1));
        assert_true(client_send(solo.writer, text("room/%d/last", room), text("%d", turn),
                                .qos = turn % 2));
        assert_true(client_send(solo.writer, text("other/%d", room), "1"));
        if (turn % 250 == 0) {
            const char *interval = either(&seed, "interval 200ms\n", "interval 1h\n");
            const char *defaults = either(&seed, "qos 0\nretain false\n", "qos 0\nexpire 1d\n");
            const char *other = either(&seed, OTHER, "");
            const char *counter = either(&seed, LIKES, INPUT("like", "sum", "/likes"));
            const char *staged = text("%s.new", rules_path());
            file_write(staged, text("%s%s%s%s" HERE INPUT("last", "last", "/last"), interval,
                                    defaults, other, counter));
            assert_int_equal(rename(staged, rules_path()), 0);
            kill(solo.broker->pid, SIGHUP);
        }
    }
    assert_true(client_flush(solo.writer));
    reload("qos 0\n" ROOMS LIKES HERE);
    assert_true(broker_log_count(solo.broker, FINISHED) > RELOADS / 4);
    for (int room = 0; room < FLOODED_ROOMS; room++) {
        expect(text("room/%d", room),
               text("{\"last\":%d,\"likes\":%d,\"viewers\":1}", last[room], likes[room]));
    }
    assert_true(client_is_connected(viewer) && client_is_connected(solo.watcher));
    assert_int_equal(read_metric("updates/refused"), 0);
}

E2E_TEST(reloads_in_a_flood_lose_nothing_with_a_store)
{
    flood_with_reloads(STORE, 1);
}

E2E_TEST(reloads_in_a_flood_lose_nothing_without_one)
{
    flood_with_reloads(NO_STORE, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(blocks_come_and_go_while_clients_stay),
        e2e_test(a_room_without_a_rule_outlives_a_crash),
        e2e_test(a_mistake_changes_nothing),
        e2e_test(a_mistake_at_start_stops_the_broker),
        e2e_test(the_broker_still_reloads_its_acl_and_passwords),
        e2e_test(listeners_that_share_the_plugin_reload_it_once),
        e2e_test(reloads_in_a_flood_lose_nothing_with_a_store),
        e2e_test(reloads_in_a_flood_lose_nothing_without_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
