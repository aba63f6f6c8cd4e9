/* Who sees what, and what a publisher is told. */
#include "e2e/solo.h"

#include <jansson.h>
#include <string.h>

#define REFUSED_TOPIC "$SYS/roomstate/refused"

E2E_TEST(every_protocol_and_qos_is_acknowledged_and_folded)
{
    solo_start(NO_STORE QUICK);
    struct client *old = solo_client(.mqtt311 = true);
    client_subscribe(old, "room/+", 1);
    for (int i = 0; i < 6; i++) {
        struct client *publisher = i < 3 ? old : solo.writer;
        const char *topic = text("room/%d", i);
        int code = client_publish(publisher, topic, "{\"b\":1, \"a\":2}", .qos = i % 3,
                                  .retain = true, .property = i < 3 ? NULL : "private");
        assert_in_range(code, 0, CLIENT_FIRST_FAILURE_CODE - 1);
        const struct received *frame = expect(topic, "{\"a\":2,\"b\":1}");
        assert_int_equal(frame->seq, 1);
        assert_int_equal(frame->properties, 1);
        client_await_payload(old, topic, "{\"a\":2,\"b\":1}");
    }
    assert_int_equal(seen_by_marker(NULL, "room/marker"), 6);
    assert_contains(client_await(old, NULL, 6)->topic, "marker");
}

E2E_TEST(no_filter_catches_an_update)
{
    solo_start(NO_STORE OPT "interval 24h\n" OPT "room room/+\n" OPT "room x\n" OPT "room /\n");
    const char *const filters[] = {"+",  "+/#",    "$",          "$/#",         "$+",
                                   "$#", "room/a", "$share/g/#", "$share/g/$+", "$share/g/+"};
    struct client *spies[] = {solo_client(), solo_client(.mqtt311 = true)};
    for (size_t i = 0; i < sizeof filters / sizeof *filters; i++) {
        for (int old = 0; old < 2; old++) {
            /* The broker hangs up on a malformed filter. */
            if (!client_try_subscribe(spies[old], filters[i], 1)) {
                assert_true(strstr(filters[i], "$+") || strstr(filters[i], "$#"));
                spies[old] = solo_client(.mqtt311 = old);
            }
            accepted_retained("room/a", "secret");
            accepted_retained("x", "secret");
            accepted_retained("/", "secret");
            client_sync(spies[old]);
            assert_int_equal(client_count(spies[old], NULL), 0);
        }
    }
    assert_int_equal(seen(NULL), 0);
    assert_null(retained_on("#"));
    assert_null(retained_on("$/#"));
}

E2E_TEST(a_one_byte_topic_is_a_room_like_any_other)
{
    solo_start(NO_STORE QUICK OPT "room +\n");
    for (int i = 0; i < 300; i++) {
        assert_true(client_send(solo.writer, "x", text("{\"n\":%d}", i), .qos = i % 3));
    }
    accepted("x", "{\"z\":0}");
    assert_true(expect("x", "{\"n\":299,\"z\":0}")->seq > 0);
    assert_int_equal(client_count(solo.watcher, "$+"), 0);
}

E2E_TEST(a_late_joiner_gets_the_whole_state)
{
    solo_start(NO_STORE QUICK);
    folds_to("room/a", "{\"a\":1}", "{\"a\":1}");
    folds_to("room/a", "{\"b\":2}", "{\"a\":1,\"b\":2}");
    const struct received *copy = retained_on("room/a");
    assert_non_null(copy);
    assert_string_equal(copy->payload, "{\"a\":1,\"b\":2}");
    assert_int_equal(copy->seq, 2);
}

E2E_TEST(other_topics_are_untouched)
{
    solo_start(NO_STORE QUICK);
    passes("room", "{broken");
    passes("room/a/b", "{broken");
    passes("Room/a", "");
    client_publish(solo.writer, "other", "x", .qos = 1, .retain = true, .property = "kept");
    assert_int_equal(expect("other", "x")->properties, 1);
    assert_non_null(retained_on("other"));
}

E2E_TEST(commands_under_a_broad_filter_arrive_at_once)
{
    solo_start(NO_STORE OPT "interval 24h\n" OPT "room home/#\n");
    passes("home/lamp/set", "TOGGLE");
    passes("home/lamp/set", "TOGGLE");
    for (const char *const *level =
             WORDS("get", "cmnd", "cmd", "command", "rpc", "request", "status", "availability",
                   "available", "online", "connected", "lwt", "$state", "bridge", "LWT", "Set");
         *level; level++) {
        passes(text("home/%s/lamp", *level), "1");
    }
    accepted("home/lamp/settings", "1");
    assert_int_equal(seen("home/lamp/settings"), 0);
    assert_null(retained_on("#"));
}

E2E_TEST(pass_options_leave_topics_and_users_alone)
{
    solo_start(NO_STORE QUICK OPT "pass +/quiet\n" OPT "pass_user relay\n" OPT "room a/+/#\n" OPT
                                  "pass_level do\n" OPT "room b/#\n" OPT
                                  "pass_level none\n" LIVE("info"));
    passes("a/1/do", "1");
    passes("b/quiet", "1");
    passes("live/quiet", "1");
    assert_int_equal(folds_to("a/do/1", "1", "1")->seq, 1);
    assert_int_equal(folds_to("b/set", "1", "1")->seq, 1);
    solo.writer = solo_client(.username = "relay");
    passes("b/1", "{broken");
    passes("live/1", "x");
    solo.writer = solo_client(.username = "relay2");
    refused("live/1", "x");
}

E2E_TEST(the_first_matching_block_takes_a_topic)
{
    solo_start(NO_STORE QUICK OPT "room my home/door\n" OPT "fold last\n" OPT "room my home/+\n");
    folds_to("my home/door", "{\"a\": 1}", "{\"a\": 1}");
    folds_to("my home/hall", "{\"a\": 1}", "{\"a\":1}");
    passes("room/a", "x");
}

E2E_TEST(frames_have_their_rooms_qos_and_retain)
{
    solo_start(NO_STORE QUICK OPT "room q0\n" OPT "qos 0\n" OPT "retain false\n" OPT "room q2\n" OPT
                                  "qos 2\n" OPT "room follow\n" OPT "retain follow\n");
    client_subscribe(solo.watcher, "#", 2);
    accepted_retained("q0", "1");
    assert_int_equal(expect("q0", "1")->qos, 0);
    assert_null(retained_on("q0"));
    assert_int_equal(folds_to("q2", "1", "1")->qos, 2);
    assert_false(folds_to("follow", "1", "1")->retain);
    accepted_retained("follow", "2");
    assert_true(expect("follow", "2")->retain);
    assert_false(folds_to("follow", "3", "3")->retain);
}

E2E_TEST(nobody_else_writes_a_state_topic)
{
    solo_start(NO_STORE QUICK LIVE("info"));
    accepted("live/1/info", "{\"a\":1}");
    expect("live/1", "{\"a\":1}");
    struct client *old = solo_client(.mqtt311 = true);
    for (int qos = 0; qos <= 2; qos++) {
        assert_int_equal(client_publish(old, "live/1", "", .qos = qos, .retain = true), 0);
        int code = client_publish(solo.writer, "live/1", "{}", .qos = qos, .retain = true);
        assert_true(qos == 0 ? code == 0 : code >= CLIENT_FIRST_FAILURE_CODE);
    }
    refused("live/2", "{}");
    assert_int_equal(seen_by_marker(NULL, "live/marker/info"), 1);
    assert_string_equal(retained_on("live/1")->payload, "{\"a\":1}");
    assert_null(retained_on("live/2"));
    expect_metric("updates/refused", "7");
}

E2E_TEST(a_refusal_is_reported_without_its_payload)
{
    solo_start(NO_STORE QUICK);
    client_subscribe(solo.watcher, REFUSED_TOPIC, 0);
    solo.writer = solo_client(.id = "a \"quoted\" %s\\id");
    refused("room/%n\"é", "{\"password\":\"hunter2\",?}");
    const struct received *report = client_await(solo.watcher, REFUSED_TOPIC, 0);
    assert_false(report->retain);
    json_t *parsed = json_loads(report->payload, 0, NULL);
    const char *topic = "", *client = "", *cause = "";
    assert_int_equal(
        json_unpack(parsed, "{s:s,s:s,s:s}", "topic", &topic, "client", &client, "cause", &cause),
        0);
    assert_string_equal(topic, "room/%n\"é");
    assert_string_equal(client, "a \"quoted\" %s\\id");
    assert_contains(cause, "22");
    json_decref(parsed);
    broker_await_log(solo.broker, text("roomstate: refused %s", report->payload));
    assert_int_equal(broker_log_count(solo.broker, "hunter2"), 0);
}

E2E_TEST(refusals_are_all_counted_but_not_all_reported)
{
    solo_start(NO_STORE QUICK);
    client_subscribe(solo.watcher, REFUSED_TOPIC, 0);
    double start = now_ms();
    for (int i = 0; i < 500; i++) {
        refused("room/a", "{");
    }
    size_t most = 10 * (size_t)((now_ms() - start) / 1000 + 2);
    expect_metric("updates/refused", "500");
    assert_in_range(seen(REFUSED_TOPIC), 10, most);
    assert_in_range(broker_log_count(solo.broker, "roomstate: refused"), 10, most);
}

E2E_TEST(raw_forward_delivers_the_update_too)
{
    solo_start(NO_STORE QUICK LIVE("info") OPT "raw forward\n");
    passes("live/1/info", "{\"a\": 1}");
    expect("live/1", "{\"a\":1}");
    client_publish(solo.writer, "live/1/info", "{broken", .qos = 1, .retain = true);
    assert_true(expect("live/1/info", "{broken")->retain);
    assert_int_equal(seen_by_marker("live/1", "live/marker/info"), 1);
    expect_metric("updates/refused", "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(every_protocol_and_qos_is_acknowledged_and_folded),
        e2e_test(no_filter_catches_an_update),
        e2e_test(a_one_byte_topic_is_a_room_like_any_other),
        e2e_test(a_late_joiner_gets_the_whole_state),
        e2e_test(other_topics_are_untouched),
        e2e_test(commands_under_a_broad_filter_arrive_at_once),
        e2e_test(pass_options_leave_topics_and_users_alone),
        e2e_test(the_first_matching_block_takes_a_topic),
        e2e_test(frames_have_their_rooms_qos_and_retain),
        e2e_test(nobody_else_writes_a_state_topic),
        e2e_test(a_refusal_is_reported_without_its_payload),
        e2e_test(refusals_are_all_counted_but_not_all_reported),
        e2e_test(raw_forward_delivers_the_update_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
