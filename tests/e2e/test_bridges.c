/* Two brokers with the plugin, bridged both ways. The near one has the `connection`. */
#include "e2e/solo.h"

#include <string.h>

#define LAST OPT "room room/last/+\n" OPT "fold last\n"
#define MERGE OPT "room room/merge/+\n" OPT "event /action\n" OPT "urgent /on\n"
#define BRIEF OPT "room room/brief/+\n" OPT "expire 4s\n"
#define COUNT OPT "fold count\n" OPT "field /n\n" OPT "raw forward\n"
#define LIKES OPT "room room/like/+\n" OPT "state_topic room/likes/{1}\n" COUNT
#define RULES NO_STORE OPT "interval 50ms\n" LAST MERGE BRIEF LIKES
/* The far broker then cannot tell the bridge from a client. */
#define UNANNOUNCED "notifications false\n"

enum {
    QUIET_MS = 500
};

static struct solo near, far;

static void await_link(void)
{
    for (size_t before = client_count(far.watcher, "probe");
         client_count(far.watcher, "probe") == before;) {
        client_update(near.writer, "probe", "x");
        sleep_ms(20);
        require(client_count(near.watcher, "probe") < PATIENCE_MS / 20, "the bridge stays down");
    }
}

static struct solo start_near(const char *direction, const char *bridge_lines)
{
    solo_start(RULES "connection up\naddress 127.0.0.1:%d\ncleansession true\nrestart_timeout 1\n"
                     "topic probe out 1\ntopic room/# %s 1\n%s",
               far.broker->port, direction, bridge_lines);
    return solo;
}

static void start_pair(const char *direction, const char *bridge_lines)
{
    solo_start(RULES);
    far = solo;
    near = start_near(direction, bridge_lines);
    await_link();
}

static size_t traffic(void)
{
    return client_count(near.watcher, NULL) + client_count(far.watcher, NULL);
}

static void await_quiet(void)
{
    for (int tries = 0; tries < 6; tries++) {
        size_t before = traffic();
        sleep_ms(QUIET_MS);
        if (traffic() == before) {
            return;
        }
    }
    fail_msg("the brokers do not fall quiet: %zu messages", traffic());
}

static void expect_on_both(const char *topic, const char *payload)
{
    client_await_payload(near.watcher, topic, payload);
    client_await_payload(far.watcher, topic, payload);
}

static void expect_in_the_end(const char *topic, const char *payload)
{
    expect_on_both(topic, payload);
    await_quiet();
    assert_string_equal(client_newest(near.watcher, topic)->payload, payload);
    assert_string_equal(client_newest(far.watcher, topic)->payload, payload);
}

static size_t count_events(struct client *watcher, const char *topic)
{
    size_t count = 0;
    for (size_t i = 0; i < client_count(watcher, topic); i++) {
        count += strstr(client_await(watcher, topic, i)->payload, "action") != NULL;
    }
    return count;
}

static void write_and_delete_on_each_side(void)
{
    const struct solo *sides[] = {&near, &far};
    for (size_t i = 0; i < 2; i++) {
        client_update(sides[i]->writer, "room/last/a", text("%zu", i));
        client_update(sides[i]->writer, "room/merge/a", text("{\"%zu\": 1}", i));
        expect_on_both("room/merge/a", i ? "{\"0\":1,\"1\":1}" : "{\"0\":1}");
        expect_in_the_end("room/last/a", text("%zu", i));
    }
    client_publish(near.writer, "room/last/a", "", .qos = 1, .retain = true);
    client_publish(far.writer, "room/merge/a", "", .qos = 1, .retain = true);
    expect_on_both("room/last/a", "");
    expect_in_the_end("room/merge/a", "");
}

E2E_TEST(updates_and_deletions_cross_and_then_all_is_quiet)
{
    start_pair("both", "");
    write_and_delete_on_each_side();
    assert_int_equal(client_count(near.watcher, "room/last/a"), 3);
    assert_int_equal(client_count(far.watcher, "room/last/a"), 3);
}

E2E_TEST(an_unannounced_mqtt_5_bridge_falls_quiet_too)
{
    start_pair("both", UNANNOUNCED "bridge_protocol_version mqttv50\n");
    write_and_delete_on_each_side();
}

E2E_TEST(an_event_is_seen_once_on_each_side)
{
    start_pair("both", "");
    for (int i = 0; i < 20; i++) {
        client_update(near.writer, "room/merge/a", text("{\"action\":%d}", i % 2));
        client_update(far.writer, "room/merge/b", text("{\"action\":%d}", i));
    }
    await_quiet();
    const char *topics[] = {"room/merge/a", "room/merge/b"};
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(count_events(near.watcher, topics[i]), 20);
        assert_int_equal(count_events(far.watcher, topics[i]), 20);
    }
}

E2E_TEST(bursts_of_events_and_urgent_frames_do_not_go_round_an_unannounced_bridge)
{
    start_pair("both", UNANNOUNCED);
    for (int i = 0; i < 20; i++) {
        client_send(far.writer, "room/merge/a", text("{\"action\":%d}", i), .qos = 1);
        client_send(far.writer, "room/merge/b", text("{\"on\":%d}", i), .qos = 1);
    }
    await_quiet();
    assert_int_equal(count_events(near.watcher, "room/merge/a"), 20);
    assert_string_equal(client_newest(near.watcher, "room/merge/b")->payload,
                        client_newest(far.watcher, "room/merge/b")->payload);
}

E2E_TEST(a_late_echo_does_not_undo_a_steady_senders_last_update)
{
    start_pair("both", "");
    for (int i = 0; i <= 60; i++) {
        client_update(near.writer, "room/last/a", text("%d", i));
        client_update(far.writer, "room/last/b", text("%d", i));
        sleep_ms(7);
    }
    expect_in_the_end("room/last/a", "60");
    expect_in_the_end("room/last/b", "60");
}

static void go_back_and_forth(const struct solo *writing, const char *topic)
{
    for (int i = 0; i < 5; i++) {
        client_update(writing->writer, topic, i % 2 ? "2" : "1");
        expect_on_both(topic, i % 2 ? "2" : "1");
    }
    expect_in_the_end(topic, "1");
}

E2E_TEST(an_update_that_equals_an_earlier_frame_is_not_lost)
{
    start_pair("both", "");
    go_back_and_forth(&near, "room/last/a");
    go_back_and_forth(&far, "room/last/b");
    client_update(far.writer, "room/last/a", "2");
    client_update(near.writer, "room/last/b", "2");
    expect_on_both("room/last/a", "2");
    expect_in_the_end("room/last/b", "2");
}

E2E_TEST(nor_is_it_lost_on_a_bridge_that_brings_no_echoes)
{
    start_pair("in", "");
    go_back_and_forth(&far, "room/last/a");
}

/* The room's `expire` shortens the wait for a newer echo. */
E2E_TEST(nor_if_it_equals_a_frame_that_was_written_here)
{
    start_pair("in", "");
    solo = near;
    folds_to("room/brief/a", "1", "1");
    folds_to("room/brief/a", "2", "2");
    client_update(far.writer, "room/brief/a", "1");
    assert_string_equal(client_await(near.watcher, "room/brief/a", 2)->payload, "1");
}

E2E_TEST(forwarded_inputs_count_once_on_each_side)
{
    start_pair("both", "");
    client_update(near.writer, "room/like/a", "x");
    client_update(far.writer, "room/like/a", "x");
    expect_in_the_end("room/likes/a", "{\"n\":2}");
}

E2E_TEST(a_bridge_that_reconnects_falls_quiet_again)
{
    start_pair("both", "");
    client_update(near.writer, "room/last/a", "1");
    expect_on_both("room/last/a", "1");
    broker_stop(far.broker);
    client_update(near.writer, "room/last/a", "2");
    client_update(near.writer, "room/merge/a", "{\"near\":1}");
    solo = far;
    solo_relaunch();
    far = solo;
    client_update(far.writer, "room/merge/a", "{\"far\":1}");
    await_link();
    expect_on_both("room/merge/a", "{\"far\":1,\"near\":1}");
    expect_in_the_end("room/last/a", "2");
}

E2E_TEST(two_bridges_to_one_broker_fall_quiet)
{
    start_pair("both", "remote_clientid one\n");
    struct solo first = near;
    near = start_near("both", "remote_clientid two\n");
    await_link();
    client_update(first.writer, "room/last/a", "1");
    expect_in_the_end("room/last/a", "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(updates_and_deletions_cross_and_then_all_is_quiet),
        e2e_test(an_unannounced_mqtt_5_bridge_falls_quiet_too),
        e2e_test(an_event_is_seen_once_on_each_side),
        e2e_test(bursts_of_events_and_urgent_frames_do_not_go_round_an_unannounced_bridge),
        e2e_test(a_late_echo_does_not_undo_a_steady_senders_last_update),
        e2e_test(an_update_that_equals_an_earlier_frame_is_not_lost),
        e2e_test(nor_is_it_lost_on_a_bridge_that_brings_no_echoes),
        e2e_test(nor_if_it_equals_a_frame_that_was_written_here),
        e2e_test(forwarded_inputs_count_once_on_each_side),
        e2e_test(a_bridge_that_reconnects_falls_quiet_again),
        e2e_test(two_bridges_to_one_broker_fall_quiet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
