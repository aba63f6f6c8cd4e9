/* What brings a frame forward, leaves it out or ends its room: urgent, event, unchanged, expire. */
#include "e2e/solo.h"

#include <string.h>

/* Any frame that comes has gone past the interval. */
#define NEVER_DUE OPT "interval 24h\n"

E2E_TEST(an_urgent_change_sends_the_whole_state_at_once)
{
    solo_start(NO_STORE NEVER_DUE OPT "urgent /marker\n" OPT "urgent /motion\n" OPT
                                      "urgent /door/open\n");
    accepted("room/a", "{\"lux\":1}");
    const struct received *frame =
        folds_to("room/a", "{\"motion\":true}", "{\"lux\":1,\"motion\":true}");
    assert_true(frame->retain);
    assert_int_equal(frame->seq, 1);
    accepted("room/a", "{\"lux\":2,\"motion\":true,\"door\":{\"name\":1}}");
    assert_int_equal(seen_by_marker("room/a", "room/marker"), 1);
    folds_to("room/a", "{\"motion\":null,\"lux\":null}", "{\"door\":{\"name\":1}}");
    folds_to("room/a", "{\"door\":{\"open\":1}}", "{\"door\":{\"name\":1,\"open\":1}}");
    assert_int_equal(folds_to("room/a", "{\"door\":null}", "{}")->seq, 4);
}

E2E_TEST(no_edge_of_a_short_pulse_is_lost)
{
    solo_start(NO_STORE NEVER_DUE OPT "urgent /on\n");
    for (int i = 0; i < 100; i++) {
        assert_true(client_send(solo.writer, "room/a", text("{\"on\":%d}", i % 2)));
    }
    for (size_t i = 0; i < 100; i++) {
        const struct received *frame = client_await(solo.watcher, "room/a", i);
        assert_string_equal(frame->payload, text("{\"on\":%zu}", i % 2));
        assert_int_equal(frame->seq, i + 1);
    }
}

E2E_TEST(each_event_is_sent_once_with_the_state)
{
    solo_start(NO_STORE NEVER_DUE OPT "urgent /marker\n" OPT "event /action\n" OPT
                                      "event /button_*\n");
    accepted("room/a", "{\"battery\":9}");
    const char *const updates[][2] = {
        {"{\"action\":\"tap\"}", "{\"action\":\"tap\",\"battery\":9}"},
        {"{\"action\":\"tap\"}", "{\"action\":\"tap\",\"battery\":9}"},
        {"{\"button_2\":0,\"battery\":8}", "{\"battery\":8,\"button_2\":0}"},
    };
    for (size_t i = 0; i < 3; i++) {
        const struct received *event = folds_to("room/a", updates[i][0], updates[i][1]);
        assert_false(event->retain);
        assert_int_equal(event->seq, 0);
    }
    accepted("room/a", "{\"action\":\"\"}");
    accepted("room/a", "{\"action\":null,\"button\":1}");
    assert_int_equal(seen_by_marker("room/a", "room/marker"), 3);
    assert_null(retained_on("room/a"));
}

E2E_TEST(an_event_is_never_stored)
{
    solo_start(NO_STORE QUICK OPT "event /action\n" OPT "nulls keep\n");
    accepted_retained("room/a", "{\"action\":\"tap\",\"battery\":9}");
    assert_int_equal(expect("room/a", "{\"battery\":9}")->seq, 1);
    folds_to("room/a", "{\"action\":\"\",\"battery\":8}", "{\"battery\":8}");
    folds_to("room/a", "{\"action\":null,\"battery\":7}", "{\"battery\":7}");
    assert_string_equal(retained_on("room/a")->payload, "{\"battery\":7}");
}

E2E_TEST(a_refused_update_sends_no_event)
{
    solo_start(NO_STORE NEVER_DUE OPT "urgent /marker\n" OPT "event /action\n" OPT "urgent /a\n" OPT
                                      "max_state 64\n");
    folds_to("room/a", text("{\"a\":\"%040d\"}", 0), text("{\"a\":\"%040d\"}", 0));
    refused("room/a", "{\"action\":\"tap\",\"a\":1,");
    refused("room/a", text("{\"action\":\"tap\",\"b\":\"%030d\"}", 0));
    assert_int_equal(seen_by_marker(NULL, "room/marker"), 1);
}

E2E_TEST(by_default_a_repeated_value_is_sent_again)
{
    solo_start(NO_STORE QUICK);
    folds_to("room/a", "{\"a\":1}", "{\"a\":1}");
    assert_int_equal(folds_to("room/a", "{\"a\":1}", "{\"a\":1}")->seq, 2);
}

E2E_TEST(unchanged_skip_omits_a_repeat_and_uses_no_seq)
{
    solo_start(NO_STORE QUICK OPT "unchanged skip\n");
    folds_to("room/a", "{\"a\":1}", "{\"a\":1}");
    accepted("room/a", "{\"a\":1,\"b\":null}");
    assert_int_equal(seen_by_marker("room/a", "room/marker"), 1);
    assert_int_equal(folds_to("room/a", "{\"a\":2}", "{\"a\":2}")->seq, 2);
}

E2E_TEST(unchanged_skip_repairs_what_a_will_overwrote)
{
    solo_start(NO_STORE QUICK OPT "unchanged skip\n");
    struct client *device =
        solo_client(.will_topic = "room/a", .will_payload = "offline", .will_retain = true);
    client_update(device, "room/a", "online");
    expect("room/a", "online");
    client_disconnect_with_will(device);
    expect("room/a", "offline");
    assert_int_equal(folds_to("room/a", "online", "online")->seq, 2);
    accepted("room/a", "online");
    assert_int_equal(seen_by_marker("room/a", "room/marker"), 3);
}

E2E_TEST(a_room_expires_after_its_last_update)
{
    solo_start(NO_STORE QUICK OPT "expire 300ms\n");
    accepted("room/a", "{\"a\":1}");
    sleep_ms(100);
    double last_update = now_ms();
    accepted("room/a", "{\"a\":2}");
    size_t index = 0;
    while (strcmp(client_await(solo.watcher, "room/a", index++)->payload, "{\"a\":2}") != 0) {
    }
    const struct received *deletion = client_await(solo.watcher, "room/a", index);
    assert_int_equal(deletion->size, 0);
    assert_true(deletion->at_ms >= last_update + 300);
    assert_null(retained_on("room/a"));
    expect_metric("rooms", "0");
    accepted("room/a", "{\"b\":1}");
    assert_string_equal(client_await(solo.watcher, "room/a", index + 1)->payload, "{\"b\":1}");
}

E2E_TEST(an_update_goes_out_even_if_its_room_expires_within_the_interval)
{
    solo_start(NO_STORE OPT "interval 200ms\n" OPT "expire 50ms\n");
    accepted("room/a", "1");
    assert_string_equal(client_await(solo.watcher, "room/a", 0)->payload, "1");
    expect("room/a", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(an_urgent_change_sends_the_whole_state_at_once),
        e2e_test(no_edge_of_a_short_pulse_is_lost),
        e2e_test(each_event_is_sent_once_with_the_state),
        e2e_test(an_event_is_never_stored),
        e2e_test(a_refused_update_sends_no_event),
        e2e_test(by_default_a_repeated_value_is_sent_again),
        e2e_test(unchanged_skip_omits_a_repeat_and_uses_no_seq),
        e2e_test(unchanged_skip_repairs_what_a_will_overwrote),
        e2e_test(a_room_expires_after_its_last_update),
        e2e_test(an_update_goes_out_even_if_its_room_expires_within_the_interval),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
