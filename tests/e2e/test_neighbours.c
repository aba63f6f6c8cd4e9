/* The plugin beside another one, neighbour/neighbour.c, in either load order. */
#include "e2e/solo.h"
#include "support/redis_server.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

static void start_beside(bool is_loaded_first, const char *options)
{
    const char *build = getenv("BUILD");
    char *path = realpath(text("%s/tests/neighbour.so", build ? build : "build"), NULL);
    require(path, "neighbour.so is not built");
    const char *other = text("plugin %s\n", text_adopt(path));
    solo.broker = broker_new();
    broker_configure(solo.broker, BROKER_LISTENER "%s" BROKER_PLUGIN "%s%s",
                     is_loaded_first ? "" : other, options, is_loaded_first ? other : "");
    solo_relaunch();
}

E2E_TEST(a_publish_that_another_plugin_denies_is_not_folded)
{
    for (int is_first = 0; is_first < 2; is_first++) {
        start_beside(is_first, NO_STORE QUICK);
        client_publish(solo_client(.id = "denied"), "room/a", "{\"denied\":1}", .qos = 1);
        accepted("room/a", "{\"a\":1}");
        assert_string_equal(client_await(solo.watcher, NULL, 0)->payload, "{\"a\":1}");
    }
}

E2E_TEST(a_publish_is_folded_where_another_plugin_moves_it)
{
    for (int is_first = 0; is_first < 2; is_first++) {
        start_beside(is_first, NO_STORE QUICK OPT "room room/+\n" OPT "room jail/room/+\n");
        client_update(solo_client(.id = "jailed"), "room/a", "{\"a\": 1}");
        const struct received *frame = client_await(solo.watcher, NULL, 0);
        assert_string_equal(frame->topic, "jail/room/a");
        assert_string_equal(frame->payload, "{\"a\":1}");
        assert_int_equal(seen_by_marker(NULL, "room/marker"), 1);
    }
}

static long logged(const char *label)
{
    broker_await_log(solo.broker, "neighbour: signals=");
    return strtol(strstr(broker_log(solo.broker), label) + strlen(label), NULL, 10);
}

/* A frame comes due 30 ms into the call, and news from Redis and the store may come at any time. */
E2E_TEST(a_call_that_restarts_after_signals_still_times_out)
{
    for (int is_first = 0; is_first < 2; is_first++) {
        start_beside(is_first,
                     text(STORE OPT "interval 30ms\n" OPT "redis %s\n", redis_start()->url));
        expect_metric("redis/connected", "1");
        struct client *blocker = solo_client(.id = "recv");
        accepted("room/a", "1");
        client_update(blocker, "other", "x");
        assert_in_range(logged(" signals="), 0, 10);
        assert_in_range(logged(" ms="), 590, 1200);
        expect("room/a", "1");
    }
}

E2E_TEST(a_frame_due_after_the_next_idle_tick_does_not_cut_a_poll_short)
{
    for (int is_first = 0; is_first < 2; is_first++) {
        start_beside(is_first, NO_STORE OPT "interval 550ms\n");
        struct client *blocker = solo_client(.id = "poll");
        accepted("room/a", "1");
        client_update(blocker, "other", "x");
        assert_int_equal(logged(" signals="), 0);
        expect("room/a", "1");
    }
}

E2E_TEST(the_brokers_thread_keeps_its_cancellation_settings)
{
    start_beside(true, STORE);
    client_update(solo_client(.id = "thread"), "other", "x");
    assert_contains(broker_log(solo.broker), "cancellation is untouched");
}

static size_t count_paths(const char *pattern)
{
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

/* A library may keep a descriptor that one thread opened, and use it on another. */
static bool threads_share_descriptors(pid_t pid)
{
    return count_paths(text("/proc/%d/task/*/fd/*", pid)) ==
           count_paths(text("/proc/%d/task/*", pid)) * count_paths(text("/proc/%d/fd/*", pid));
}

E2E_TEST(all_threads_share_one_table_of_descriptors)
{
    solo_start(STORE OPT "redis %s\n", redis_start()->url);
    expect_metric("redis/connected", "1");
    assert_true(holds_within(2000, threads_share_descriptors(solo.broker->pid)));
}

E2E_TEST(named_twice_the_plugin_takes_an_update_once)
{
    solo_start(NO_STORE QUICK LIVE_FOLD("like", "count", "/likes") OPT
               "raw forward\n" BROKER_PLUGIN);
    accepted("live/a/like", "x");
    assert_string_equal(client_await(solo.watcher, "live/a", 0)->payload, "{\"likes\":1}");
    accepted("live/a/like", "x");
    client_update(solo_client(), "live/a/like", "x");
    expect("live/a", "{\"likes\":3}");
    assert_int_equal(seen_by_marker("live/a/like", "live/marker/like"), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(a_publish_that_another_plugin_denies_is_not_folded),
        e2e_test(a_publish_is_folded_where_another_plugin_moves_it),
        e2e_test(a_call_that_restarts_after_signals_still_times_out),
        e2e_test(a_frame_due_after_the_next_idle_tick_does_not_cut_a_poll_short),
        e2e_test(the_brokers_thread_keeps_its_cancellation_settings),
        e2e_test(all_threads_share_one_table_of_descriptors),
        e2e_test(named_twice_the_plugin_takes_an_update_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
