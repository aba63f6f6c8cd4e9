/* The plugin's limits, and the $SYS/roomstate topics that show how near they are. */
#include "e2e/solo.h"

#include <string.h>

/* {"KEY":"xxx"} of exactly this size. */
static const char *object_of(const char *key, size_t size)
{
    return text("{\"%s\":\"%s\"}", key, text_repeat("x", size - strlen(key) - 7));
}

E2E_TEST(max_update_is_exact)
{
    solo_start(NO_STORE QUICK OPT "room room/+\n" OPT
                                  "max_update 100\n" LIVE_FOLD("chat", "recent", "/chat"));
    refused("room/a", object_of("a", 101));
    folds_to("room/a", object_of("a", 100), object_of("a", 100));
    refused("live/1/chat", text_repeat("x", 1025));
    accepted("live/1/chat", text_repeat("x", 1024));
}

E2E_TEST(max_state_refuses_growth_but_not_shrinking)
{
    solo_start(NO_STORE QUICK OPT "max_state 1K\n");
    folds_to("room/a", object_of("a", 1018), object_of("a", 1018));
    refused("room/a", "{\"b\":10}");
    accepted("room/a", "{\"b\":1}");
    assert_int_equal(client_await(solo.watcher, "room/a", 1)->size, 1024);
    refused("room/a", "{\"b\":null,\"cc\":1}");
    folds_to("room/a", "{\"a\":null,\"c\":2}", "{\"b\":1,\"c\":2}");
    refused("room/b", text_repeat("x", 1025));
}

E2E_TEST(a_state_of_the_default_megabyte_goes_through)
{
    solo_start(NO_STORE QUICK);
    folds_to("room/a", object_of("a", 1 << 20), object_of("a", 1 << 20));
    refused("room/a", "{\"b\":1}");
}

E2E_TEST(max_rooms_refuses_new_rooms_until_one_goes)
{
    solo_start(NO_STORE QUICK OPT "max_rooms 2\n");
    folds_to("room/a", "1", "1");
    folds_to("room/b", "1", "1");
    refused("room/c", "1");
    accepted_retained("room/c", "");
    folds_to("room/a", "2", "2");
    folds_to("room/b", "", "");
    folds_to("room/c", "3", "3");
}

E2E_TEST(max_memory_refuses_growth_but_not_deletion)
{
    solo_start(NO_STORE QUICK OPT "max_memory 2M\n");
    const char *update = object_of("a", 20000);
    int rooms = 0;
    while (client_publish(solo.writer, text("room/%d", rooms), update, .qos = 1) <
           CLIENT_FIRST_FAILURE_CODE) {
        assert_in_range(++rooms, 1, 105);
    }
    assert_in_range(rooms, 50, 105);
    broker_await_log(solo.broker, "max_memory");
    accepted("room/0", object_of("a", 19999));
    for (int i = 0; i < 10; i++) {
        accepted_retained(text("room/%d", i), "");
        expect(text("room/%d", i), "");
    }
    folds_to("room/new", update, update);
}

E2E_TEST(metrics_follow_the_traffic)
{
    solo_start(STORE OPT "room room/+\n" QUICK OPT "room slow/+\n" OPT "interval 24h\n");
    expect_metric("version", ROOMSTATE_VERSION);
    expect_metric("rooms", "0");
    expect_metric("store/ok", "1");
    expect_metric("redis/connected", "0");
    double idle_memory = read_metric("memory");
    read_metric("redis/nodes");

    folds_to("room/a", "1", "1");
    folds_to("room/a", "2", "2");
    accepted("slow/a", object_of("a", 100000));
    passes("other", "1");
    refused("room/b", "{");
    expect_metric("updates/refused", "1");
    expect_metric("updates/received", "4");
    expect_metric("rooms", "2");
    expect_metric("rooms/pending", "1");
    expect_metric("frames/sent", "2");
    wait_until(read_metric("memory") >= idle_memory + 100000);
    assert_true(read_metric("frames/lateness") >= 0);
}

E2E_TEST(metrics_are_retained_and_sent_only_when_they_change)
{
    solo_start(NO_STORE QUICK);
    expect_metric("updates/received", "0");
    expect_metric("updates/refused", "0");
    size_t before = seen("$SYS/roomstate/updates/refused");
    accepted("room/a", "1");
    assert_true(expect("$SYS/roomstate/updates/received", "1")->retain);
    assert_int_equal(seen("$SYS/roomstate/updates/refused"), before);
}

E2E_TEST(the_busiest_rooms_are_listed_for_ten_seconds)
{
    solo_start(NO_STORE OPT "interval 1h\n" OPT "delay 0\n" OPT "event /action\n");
    expect_metric("busiest", "[]");
    for (int room = 0; room < 12; room++) {
        for (int i = 0; i <= room; i++) {
            assert_true(client_send(solo.writer, text("room/%d", room), "{\"a\":1}", .qos = 1));
        }
    }
    for (int i = 0; i < 20; i++) {
        assert_true(client_send(solo.writer, "room/\"\\\u00e9", "{\"action\":1}", .qos = 1));
    }
    assert_true(client_flush(solo.writer));
    refused("room/11", "{");
    const char *list = "{\"topic\":\"room/\\\"\\\\\u00e9\",\"updates\":20,\"frames\":20}";
    for (int room = 11; room > 2; room--) {
        list = text("%s,{\"topic\":\"room/%d\",\"updates\":%d,\"frames\":1}", list, room, room + 1);
    }
    assert_true(expect("$SYS/roomstate/busiest", text("[%s]", list))->retain);
    expect("$SYS/roomstate/busiest", "[]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(the_busiest_rooms_are_listed_for_ten_seconds),
        e2e_test(max_update_is_exact),
        e2e_test(max_state_refuses_growth_but_not_shrinking),
        e2e_test(a_state_of_the_default_megabyte_goes_through),
        e2e_test(max_rooms_refuses_new_rooms_until_one_goes),
        e2e_test(max_memory_refuses_growth_but_not_deletion),
        e2e_test(metrics_follow_the_traffic),
        e2e_test(metrics_are_retained_and_sent_only_when_they_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
