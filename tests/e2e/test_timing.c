/*
 * When frames leave. A busy machine only ever makes a frame later, so lower bounds are exact and
 * counted from before the update was sent, and upper bounds are loose.
 */
#include "e2e/solo.h"

#include <signal.h>
#include <stdlib.h>

static void assert_not_before(const struct received *frame, double earliest)
{
    require(frame->at_ms >= earliest, "frame %lld came %.1f ms early", frame->seq,
            earliest - frame->at_ms);
}

/* Each frame has the next seq, and keeps its distance from the start. */
static void assert_paced(const char *topic, double first_at, double interval)
{
    for (size_t i = 0; i < client_count(solo.watcher, topic); i++) {
        const struct received *frame = client_await(solo.watcher, topic, i);
        assert_int_equal(frame->seq, i + 1);
        assert_not_before(frame, first_at + (double)i * interval);
    }
}

E2E_TEST(by_default_a_burst_ends_on_its_last_value_after_a_second)
{
    solo_start(NO_STORE);
    double start = now_ms();
    accepted("room/dimmer", "10");
    sleep_ms(100);
    accepted("room/dimmer", "55");
    sleep_ms(100);
    accepted("room/dimmer", "80");
    const struct received *frame = expect("room/dimmer", "80");
    assert_true(frame->retain);
    assert_int_equal(frame->qos, 1);
    assert_paced("room/dimmer", start + 1000, 1000);
}

E2E_TEST(a_steady_sender_gets_frames_throughout)
{
    solo_start(NO_STORE OPT "interval 100ms\n");
    double start = now_ms();
    int sent = 0;
    while (client_count(solo.watcher, "room/a") < 8) {
        require(now_ms() < start + PATIENCE_MS, "updates keep pushing the deadline back");
        accepted("room/a", text("%d", ++sent));
        sleep_ms(30);
    }
    expect("room/a", text("%d", sent));
    assert_paced("room/a", start + 100, 100);
}

E2E_TEST(a_flood_is_capped_and_never_goes_backwards)
{
    solo_start(NO_STORE OPT "interval 50ms\n");
    double start = now_ms();
    int sent = 0;
    while (now_ms() < start + 400) {
        assert_true(client_send(solo.writer, "room/a", text("%d", ++sent), .qos = 1));
    }
    expect("room/a", text("%d", sent));
    assert_paced("room/a", start + 50, 50);
    long previous = 0;
    for (size_t i = 0; i < seen("room/a"); i++) {
        long value = strtol(client_await(solo.watcher, "room/a", i)->payload, NULL, 10);
        assert_true(value > previous);
        previous = value;
    }
}

E2E_TEST(no_update_no_frame)
{
    solo_start(NO_STORE QUICK);
    folds_to("room/a", "1", "1");
    assert_int_equal(seen_by_marker(NULL, "room/marker"), 1);
}

E2E_TEST(delay_zero_sends_the_first_update_and_holds_the_next)
{
    solo_start(NO_STORE OPT "interval 24h\n" OPT "delay 0\n");
    folds_to("room/a", "1", "1");
    accepted("room/a", "2");
    assert_int_equal(seen_by_marker("room/a", "room/marker"), 1);
}

E2E_TEST(a_quiet_room_waits_its_delay_and_a_busy_one_its_interval)
{
    solo_start(NO_STORE OPT "interval 300ms\n" OPT "delay 50ms\n");
    double start = now_ms();
    assert_not_before(folds_to("room/a", "1", "1"), start + 50);
    assert_not_before(folds_to("room/a", "2", "2"), start + 350);
    sleep_ms(320);
    start = now_ms();
    assert_not_before(folds_to("room/a", "3", "3"), start + 50);
}

E2E_TEST(frames_leave_in_the_order_of_their_deadlines)
{
    solo_start(NO_STORE OPT "room slow/+\n" OPT "interval 24h\n" OPT "room room/+\n" QUICK);
    accepted("slow/a", "1");
    for (int i = 0; i < 50; i++) {
        accepted(text("room/%d", i), "1");
    }
    for (size_t i = 0; i < 50; i++) {
        assert_string_equal(client_await(solo.watcher, NULL, i)->topic, text("room/%zu", i));
    }
    assert_int_equal(seen("slow/a"), 0);
}

/* Left alone, an idle broker ticks 100 ms after the last packet, so no frame would be prompt. The
 * pause lets the previous frame's packets pass, which would wake the broker too. */
static void assert_woken(struct client *subscriber)
{
    size_t prompt = 0;
    for (size_t i = 0; i < 20; i++) {
        sleep_ms(15);
        double start = now_ms();
        accepted("room/a", "1");
        prompt += client_await(subscriber, "room/a", i)->at_ms < start + 70;
    }
    assert_in_range(prompt, 15, 20);
}

E2E_TEST(an_idle_broker_is_woken_for_a_frame)
{
    solo_start(NO_STORE QUICK);
    assert_woken(solo.watcher);
}

static bool has_websockets(void)
{
    return child_run(WORDS("grep", "-q", "Websockets support not available", broker_program()),
                     NULL) == 1;
}

/* Gives the only subscriber. */
static struct client *start_with_browser(const char *options)
{
    if (!has_websockets()) {
        skip_because("this broker is built without websockets");
    }
    int port = port_reserve();
    solo_start(NO_STORE "%slistener %d 127.0.0.1\nsocket_domain ipv4\nprotocol websockets\n",
               options, port);
    client_disconnect(solo.watcher);
    struct client *browser = client_connect(.port = port, .websocket = true);
    client_subscribe(browser, "room/+", 0);
    return browser;
}

/* Only the broker's idle tick makes a frame about 100 ms late; load spreads delays widely. */
E2E_TEST(urgent_frames_back_to_back_reach_a_websocket_client_at_once)
{
    struct client *browser = start_with_browser(OPT "urgent /n\n");
    size_t late = 0;
    for (size_t i = 0; i < 300; i++) {
        double start = now_ms();
        client_publish(solo.writer, "room/a", text("{\"n\":%zu}", i));
        client_publish(solo.writer, "room/b", text("{\"n\":%zu}", i));
        double delay = client_await(browser, "room/b", i)->at_ms - start;
        late += delay > 95 && delay < 115;
    }
    assert_in_range(late, 0, 3);
}

E2E_TEST(an_idle_broker_is_woken_for_a_websocket_client)
{
    struct client *browser = start_with_browser(QUICK);
    assert_woken(browser);
    client_update(browser, "room/b", "{\"b\":1, \"a\":2}");
    assert_int_equal(client_await_payload(browser, "room/b", "{\"a\":2,\"b\":1}")->seq, 1);
    assert_int_equal(client_count(browser, "room/b"), 1);
}

E2E_TEST(rooms_that_come_due_together_all_go_out)
{
    enum {
        ROOMS = 5000
    };
    solo_start(NO_STORE OPT "interval 200ms\nmax_queued_messages 0\n");
    client_subscribe(solo.watcher, "#", 0);
    for (int i = 0; i < ROOMS; i++) {
        assert_true(client_send(solo.writer, text("room/%d", i), "{\"a\":1}", .qos = 1));
    }
    client_await(solo.watcher, NULL, ROOMS - 1);
    assert_int_equal(seen_by_marker(NULL, "room/marker"), ROOMS);
}

E2E_TEST(deleting_a_room_is_no_way_past_the_cap)
{
    solo_start(NO_STORE OPT "interval 50ms\n" OPT "delay 0\n");
    double start = now_ms();
    for (int i = 0; now_ms() < start + 300; i++) {
        accepted_retained("room/a", i % 3 ? "" : "1");
        sleep_ms(2);
    }
    accepted("room/a", "end");
    expect("room/a", "end");
    for (size_t i = 0; i < seen("room/a"); i++) {
        assert_not_before(client_await(solo.watcher, "room/a", i), start + (double)i * 50);
    }
}

E2E_TEST(a_late_frame_does_not_bring_the_next_one_closer)
{
    solo_start(NO_STORE OPT "interval 200ms\n" OPT "delay 100ms\n");
    double start = now_ms();
    accepted("room/a", "1");
    kill(solo.broker->pid, SIGSTOP);
    bool stopped_in_time = now_ms() < start + 100;
    sleep_ms(250);
    double resumed = now_ms();
    kill(solo.broker->pid, SIGCONT);
    expect("room/a", "1");
    assert_not_before(folds_to("room/a", "2", "2"), stopped_in_time ? resumed + 200 : start + 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(by_default_a_burst_ends_on_its_last_value_after_a_second),
        e2e_test(a_steady_sender_gets_frames_throughout),
        e2e_test(a_flood_is_capped_and_never_goes_backwards),
        e2e_test(no_update_no_frame),
        e2e_test(delay_zero_sends_the_first_update_and_holds_the_next),
        e2e_test(a_quiet_room_waits_its_delay_and_a_busy_one_its_interval),
        e2e_test(frames_leave_in_the_order_of_their_deadlines),
        e2e_test(an_idle_broker_is_woken_for_a_frame),
        e2e_test(an_idle_broker_is_woken_for_a_websocket_client),
        e2e_test(urgent_frames_back_to_back_reach_a_websocket_client_at_once),
        e2e_test(rooms_that_come_due_together_all_go_out),
        e2e_test(deleting_a_room_is_no_way_past_the_cap),
        e2e_test(a_late_frame_does_not_bring_the_next_one_closer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
