/* The presence fold through every way in which a connection can end. */
#include "e2e/solo.h"

#include <signal.h>

#define VIEWERS LIVE_FOLD("here", "presence", "/viewers")

static void expect_viewers(const char *room, int count)
{
    expect(text("live/%s", room), text("{\"viewers\":%d}", count));
}

static struct client *join(struct client *client)
{
    client_update(client, "live/1/here", "1");
    return client;
}

E2E_TEST(a_client_counts_once_in_each_room_until_it_leaves)
{
    solo_start(NO_STORE QUICK VIEWERS);
    struct client *viewer = join(join(solo_client()));
    client_update(viewer, "live/2/here", "x");
    join(solo.writer);
    expect_viewers("1", 2);
    expect_viewers("2", 1);
    accepted("live/1/here", "");
    accepted("live/1/here", "");
    accepted("live/2/here", "");
    seen_by_marker(NULL, "live/marker/here");
    expect_viewers("1", 1);
    expect_viewers("2", 1);
    client_disconnect(viewer);
    expect_viewers("1", 0);
    expect_viewers("2", 0);
}

E2E_TEST(clean_and_lasting_sessions_leave_when_they_disconnect)
{
    solo_start(NO_STORE QUICK VIEWERS);
    for (int kind = 0; kind < 4; kind++) {
        struct client *viewer = join(solo_client(.mqtt311 = kind & 1, .lasting = kind & 2));
        expect_viewers("1", 1);
        client_disconnect(viewer);
        expect_viewers("1", 0);
    }
}

E2E_TEST(a_resumed_session_counts_only_once_it_publishes_again)
{
    solo_start(NO_STORE QUICK VIEWERS);
    client_disconnect(join(solo_client(.id = "phone", .lasting = true)));
    expect_viewers("1", 0);
    struct client *resumed = solo_client(.id = "phone", .lasting = true);
    join(solo.writer);
    expect_viewers("1", 1);
    join(resumed);
    expect_viewers("1", 2);
}

E2E_TEST(a_takeover_never_counts_a_client_twice)
{
    solo_start(NO_STORE QUICK VIEWERS);
    for (int kind = 0; kind < 4; kind++) {
        const char *id = text("phone-%d", kind);
        join(solo_client(.id = id, .mqtt311 = kind == 3, .lasting = kind & 1));
        expect_viewers("1", 1);
        struct client *second =
            join(solo_client(.id = id, .mqtt311 = kind == 3, .lasting = kind & 2));
        seen_by_marker(NULL, "live/marker/here");
        expect_viewers("1", 1);
        client_disconnect(second);
        expect_viewers("1", 0);
    }
    for (size_t i = 0; i < seen("live/1"); i++) {
        assert_string_not_equal(client_await(solo.watcher, "live/1", i)->payload,
                                "{\"viewers\":2}");
    }
}

E2E_TEST(a_client_that_dies_leaves)
{
    solo_start(NO_STORE QUICK VIEWERS);
    for (int lasting = 0; lasting < 2; lasting++) {
        pid_t viewer = child_start(WORDS("mosquitto_pub", "-h", "127.0.0.1", "-p",
                                         text("%d", solo.broker->port), "-t", "live/1/here", "-m",
                                         "1", "--repeat", "2", "--repeat-delay", "600", "-i",
                                         "viewer", lasting ? "-c" : "--quiet"),
                                   NULL, NULL);
        expect_viewers("1", 1);
        child_stop(viewer, SIGKILL);
        expect_viewers("1", 0);
    }
}

E2E_TEST(the_host_cannot_set_a_presence)
{
    solo_start(NO_STORE QUICK LIVE("info") VIEWERS);
    refused("live/1/here", "1");
    accepted("live/1/info", "{\"a\":1}");
    join(solo.writer);
    refused("live/1/info", "{\"a\":2,\"viewers\":100}");
    refused("live/1/info", "{\"viewers\":null}");
    accepted("live/1/info", "{\"b\":2}");
    expect("live/1", "{\"a\":1,\"b\":2,\"viewers\":1}");
}

E2E_TEST(leaving_does_not_bring_back_a_deleted_room)
{
    solo_start(NO_STORE QUICK LIVE("info") VIEWERS);
    accepted("live/1/info", "{}");
    struct client *viewer = join(solo_client());
    expect_viewers("1", 1);
    accepted_retained("live/1/info", "");
    expect("live/1", "");
    size_t before = seen(NULL);
    client_disconnect(viewer);
    broker_await_log(solo.broker, " disconnected");
    assert_int_equal(seen_by_marker(NULL, "live/marker/info"), before);
}

E2E_TEST(users_who_came_and_went_leave_room_for_the_host)
{
    solo_start(STORE QUICK LIVE("info") LIVE_FOLD("here/+", "presence", "/online/{2}"));
    accepted("live/1/info", "{\"title\":\"a\"}");
    struct client *visitor = solo_client();
    for (int user = 0; user < 23000; user++) {
        const char *topic = text("live/1/here/user%d", user);
        client_publish(visitor, topic, "1", .qos = 0);
        client_publish(visitor, topic, "", .qos = user % 500 == 499);
    }
    accepted("live/1/info", "{\"title\":\"a title of more bytes than a presence is reckoned as\"}");
    accepted("live/1/info", "{\"title\":\"b\"}");
    accepted("live/1/here/ann", "1");
    expect("live/1", "{\"online\":{\"ann\":1},\"title\":\"b\"}");
    broker_kill(solo.broker);
    solo_relaunch();
    expect("live/1", "{\"online\":{},\"title\":\"b\"}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(a_client_counts_once_in_each_room_until_it_leaves),
        e2e_test(clean_and_lasting_sessions_leave_when_they_disconnect),
        e2e_test(a_resumed_session_counts_only_once_it_publishes_again),
        e2e_test(a_takeover_never_counts_a_client_twice),
        e2e_test(a_client_that_dies_leaves),
        e2e_test(the_host_cannot_set_a_presence),
        e2e_test(leaving_does_not_bring_back_a_deleted_room),
        e2e_test(users_who_came_and_went_leave_room_for_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
