/* Settings and features of the broker that a plugin can trip over. */
#include "e2e/solo.h"

#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PER_LISTENER "per_listener_settings true\n"

enum {
    FIRST_WITH_LISTENER_TICKS = 20015,
    FIRST_WITH_GLOBAL_PLUGIN = 20100
};

/* This one has to be the config's first line. */
static void start_per_listener(const char *lines)
{
    solo.broker = broker_new();
    broker_configure(solo.broker, "%s", lines);
    file_write(solo.broker->config_path,
               text(PER_LISTENER "%s", file_read(solo.broker->config_path, NULL)));
    solo_relaunch();
}

static const char *listener_on(int port)
{
    return text("listener %d 127.0.0.1\nallow_anonymous true\n", port);
}

E2E_TEST(without_ticks_updates_pass_and_the_log_says_why)
{
    if (broker_version() >= FIRST_WITH_LISTENER_TICKS) {
        skip_because("this broker gives ticks with per_listener_settings too");
    }
    start_per_listener(BROKER_LISTENER BROKER_PLUGIN STORE QUICK);
    passes("room/a", "{\"a\": 1}");
    passes("room/a", "{broken");
    assert_int_equal(broker_log_count(solo.broker, "per_listener_settings false"), 1);
}

E2E_TEST(listeners_that_name_the_plugin_share_its_rooms)
{
    if (broker_version() < FIRST_WITH_LISTENER_TICKS) {
        skip_because("this broker gives no ticks with per_listener_settings");
    }
    int same = port_reserve(), bare = port_reserve(), without = port_reserve();
    start_per_listener(text(BROKER_LISTENER BROKER_PLUGIN STORE QUICK "%s" BROKER_PLUGIN STORE QUICK
                                                                      "%s" BROKER_PLUGIN "%s",
                            listener_on(same), listener_on(bare), listener_on(without)));
    accepted("room/a", "{\"a\":1}");
    client_update(client_connect(.port = same), "room/a", "{\"b\":2}");
    client_update(client_connect(.port = bare), "room/a", "{\"c\":3}");
    long long seq = expect("room/a", "{\"a\":1,\"b\":2,\"c\":3}")->seq;
    assert_int_equal(seen_by_marker("room/a", "room/marker"), seq);
    solo.writer = client_connect(.port = without);
    passes("room/b", "{broken");
}

E2E_TEST(a_global_plugin_serves_every_listener)
{
    if (broker_version() < FIRST_WITH_GLOBAL_PLUGIN) {
        skip_because("this broker has no global_plugin");
    }
    int second = port_reserve();
    start_per_listener(
        text("global_plugin @PLUGIN@\n" NO_STORE QUICK BROKER_LISTENER "%s", listener_on(second)));
    accepted("room/a", "{\"a\":1}");
    client_update(client_connect(.port = second), "room/a", "{\"b\":2}");
    expect("room/a", "{\"a\":1,\"b\":2}");
}

E2E_TEST(the_brokers_signals_keep_their_meaning_and_lose_nothing)
{
    solo_start(STORE OPT "interval 100ms\n");
    const int signals[] = {SIGHUP, SIGUSR1, SIGUSR2, SIGHUP};
    for (int i = 0; i < 4; i++) {
        accepted("room/a", text("{\"%d\":0}", i));
        kill(solo.broker->pid, signals[i]);
        assert_int_equal(client_await(solo.watcher, "room/a", (size_t)i)->seq, i + 1);
    }
    expect("room/a", "{\"0\":0,\"1\":0,\"2\":0,\"3\":0}");
    wait_until(broker_log_count(solo.broker, "Reloading config") == 2);
}

E2E_TEST(a_will_goes_past_the_plugin)
{
    solo_start(NO_STORE QUICK);
    folds_to("room/a", "{\"a\":1}", "{\"a\":1}");
    client_disconnect_with_will(
        solo_client(.will_topic = "room/a", .will_payload = "{\"gone\":1}"));
    assert_int_equal(expect("room/a", "{\"gone\":1}")->seq, 0);
    folds_to("room/a", "{\"b\":2}", "{\"a\":1,\"b\":2}");
}

E2E_TEST(no_frame_follows_a_will_on_a_passed_level)
{
    solo_start(NO_STORE OPT "room home/#\n" QUICK);
    struct client *device =
        solo_client(.will_topic = "home/a/LWT", .will_payload = "Offline", .will_retain = true);
    client_publish(device, "home/a/LWT", "Online", .retain = true);
    client_disconnect_with_will(device);
    expect("home/a/LWT", "Offline");
    assert_string_equal(retained_on("home/a/LWT")->payload, "Offline");
}

/* A leak or a miscount of a few bytes per update or frame would use this much up. */
E2E_TEST(the_brokers_memory_limit_is_not_used_up)
{
    solo_start(NO_STORE OPT "urgent /n\nmemory_limit 1000000\n");
    client_subscribe(solo.watcher, "#", 0);
    const char *topic = text("room/%s", text_repeat("x", 500));
    for (size_t i = 0; i < 4000; i++) {
        accepted(topic, text("{\"n\":\"%0500zu\"}", i));
        client_await(solo.watcher, NULL, i < 100 ? 0 : i - 100);
    }
    assert_int_equal(expect(topic, text("{\"n\":\"%0500d\"}", 3999))->seq, 4000);
    assert_non_null(retained_on(topic));
}

E2E_TEST(unlimited_queues_disconnect_no_publisher)
{
    solo_start(NO_STORE QUICK "max_queued_messages 0\n");
    struct client *old = solo_client(.mqtt311 = true);
    for (int qos = 0; qos <= 2; qos++) {
        assert_int_equal(client_publish(old, "room/a", "{broken", .qos = qos), 0);
        assert_int_equal(client_publish(old, "room/a", text("{\"a\":%d}", qos), .qos = qos), 0);
        client_publish(solo.writer, "room/a", "{broken");
        assert_in_range(client_publish(solo.writer, "room/a", text("{\"b\":%d}", qos), .qos = qos),
                        0, CLIENT_FIRST_FAILURE_CODE - 1);
    }
    expect("room/a", "{\"a\":2,\"b\":2}");
}

E2E_TEST(a_subscriber_to_many_rooms_gets_all_with_a_long_enough_queue)
{
    enum {
        ROOMS = 1500
    };
    solo_start(NO_STORE QUICK "max_queued_messages 2000\n");
    for (int i = 0; i < ROOMS; i++) {
        assert_true(client_send(solo.writer, text("room/%d", i), "1", .qos = 1));
    }
    client_await(solo.watcher, NULL, ROOMS - 1);
    struct client *joiner = solo_client();
    client_subscribe(joiner, "room/+", 1);
    assert_true(client_await(joiner, NULL, ROOMS - 1)->retain);
}

E2E_TEST(filters_see_the_mount_point)
{
    int mounted = port_reserve();
    solo_start(NO_STORE QUICK OPT "room site/room/+\nlistener %d 127.0.0.1\nmount_point site/\n",
               mounted);
    struct client *inside = client_connect(.port = mounted);
    client_update(inside, "room/a", "{\"a\": 1}");
    expect("site/room/a", "{\"a\":1}");
}

E2E_TEST(a_broker_that_retains_nothing_still_sends_frames)
{
    solo_start(NO_STORE QUICK "retain_available false\n");
    folds_to("room/a", "{\"a\":1}", "{\"a\":1}");
    assert_null(retained_on("room/a"));
    folds_to("room/a", "{\"b\":2}", "{\"a\":1,\"b\":2}");
}

E2E_TEST(a_lasting_session_at_qos_0_gets_one_current_frame)
{
    solo_start(NO_STORE QUICK OPT "qos 0\n");
    struct client *away = solo_client(.id = "lasting", .lasting = true);
    client_subscribe(away, "room/a", 1);
    client_disconnect(away);
    folds_to("room/a", "1", "1");
    folds_to("room/a", "2", "2");
    struct client *back = solo_client(.id = "lasting", .lasting = true);
    client_subscribe(back, "room/a", 1);
    assert_string_equal(client_await(back, "room/a", 0)->payload, "2");
    client_sync(back);
    assert_int_equal(client_count(back, NULL), 1);
}

/* Starts a broker that bridges room/# to the solo broker, and gives a client of it. */
static struct client *bridge_in(const char *plugin_lines)
{
    struct broker *edge = broker_new();
    broker_configure(edge,
                     BROKER_LISTENER "%sconnection up\naddress 127.0.0.1:%d\ncleansession true\n"
                                     "remote_username edge\nlocal_username centre\n"
                                     "notification_topic link\ntopic room/# both 1\n",
                     plugin_lines, solo.broker->port);
    broker_launch(edge);
    expect("link", "1");
    struct client *client = client_connect(.port = edge->port);
    client_subscribe(client, "room/#", 1);
    return client;
}

E2E_TEST(updates_come_in_and_frames_go_out_over_a_bridge)
{
    solo_start(NO_STORE QUICK);
    struct client *remote = bridge_in("");
    client_update(remote, "room/a", "{\"a\": 1}");
    expect("room/a", "{\"a\":1}");
    accepted("room/a", "{\"b\": 2}");
    client_await_payload(remote, "room/a", "{\"a\":1,\"b\":2}");
    for (size_t i = 0; i < client_count(remote, NULL); i++) {
        assert_string_not_equal(client_await(remote, NULL, i)->payload, "{\"b\": 2}");
    }
}

E2E_TEST(pass_user_ends_the_echo_between_two_plugins)
{
    solo_start(NO_STORE QUICK OPT "pass_user edge\n");
    struct client *remote = bridge_in(BROKER_PLUGIN NO_STORE QUICK OPT "pass_user centre\n");
    client_update(remote, "room/a", "{\"a\": 1}");
    expect("room/a", "{\"a\":1}");
    accepted("room/b", "{\"b\": 2}");
    client_await_payload(remote, "room/b", "{\"b\":2}");
    /* An echo would cross the bridge, each way, ahead of a later frame. */
    client_update(remote, "room/later", "1");
    expect("room/later", "1");
    assert_int_equal(seen_by_marker("room/a", "room/marker"), 1);
    assert_int_equal(seen("room/b"), 1);
    assert_contains(client_await(remote, NULL, 3)->topic, "marker");
}

/* The broker acts on a signal only if it interrupts the main thread's wait. */
E2E_TEST(the_plugins_threads_take_no_signals)
{
    struct broker *broker = broker_start(STORE);
    glob_t threads;
    assert_int_equal(glob(text("/proc/%d/task/*/status", broker->pid), 0, NULL, &threads), 0);
    size_t ours = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        const char *status = file_read(threads.gl_pathv[i], NULL);
        if (strstr(status, "Name:\troomstate")) {
            ours++;
            unsigned long long blocked = strtoull(strstr(status, "SigBlk:") + 7, NULL, 16);
            const int signals[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGRTMIN, SIGRTMAX};
            for (size_t k = 0; k < sizeof signals / sizeof *signals; k++) {
                assert_true(blocked >> (signals[k] - 1) & 1);
            }
        }
    }
    globfree(&threads);
    assert_true(ours > 0);
}

/* Paho cannot be made to repeat a packet, so these are MQTT 3.1.1 by hand. */
E2E_TEST(a_resent_update_counts_again_and_before_its_release)
{
    solo_start(NO_STORE QUICK OPT "room a\n" OPT "fold count\n" OPT "field /n\n");
    static const char packets[] = "\x10\x0c\0\4MQTT\4\2\0\0\0\0" /* CONNECT */
                                  "\x34\5\0\1a\0\1"              /* PUBLISH at QoS 2 */
                                  "\x3c\5\0\1a\0\1";             /* the same as a duplicate */
    int connection = port_connect(solo.broker->port);
    assert_int_equal(write(connection, packets, sizeof packets - 1), sizeof packets - 1);
    expect("a", "{\"n\":2}");
    close(connection);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(without_ticks_updates_pass_and_the_log_says_why),
        e2e_test(listeners_that_name_the_plugin_share_its_rooms),
        e2e_test(a_global_plugin_serves_every_listener),
        e2e_test(the_brokers_signals_keep_their_meaning_and_lose_nothing),
        e2e_test(a_will_goes_past_the_plugin),
        e2e_test(no_frame_follows_a_will_on_a_passed_level),
        e2e_test(the_brokers_memory_limit_is_not_used_up),
        e2e_test(unlimited_queues_disconnect_no_publisher),
        e2e_test(a_subscriber_to_many_rooms_gets_all_with_a_long_enough_queue),
        e2e_test(filters_see_the_mount_point),
        e2e_test(a_broker_that_retains_nothing_still_sends_frames),
        e2e_test(a_lasting_session_at_qos_0_gets_one_current_frame),
        e2e_test(updates_come_in_and_frames_go_out_over_a_bridge),
        e2e_test(pass_user_ends_the_echo_between_two_plugins),
        e2e_test(the_plugins_threads_take_no_signals),
        e2e_test(a_resent_update_counts_again_and_before_its_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
