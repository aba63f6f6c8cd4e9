/* The end of a flood at QoS 0, when the last updates may still be pending. */
#include "e2e/solo.h"

#include <signal.h>

#define BLOCKS                                                                                     \
    OPT "interval 100ms\n" LIVE_FOLD("like", "count", "/likes")                                    \
        LIVE_FOLD("here", "presence", "/viewers") LIVE_FOLD("tip", "sum", "/tips")

/* The broker stands still while the flood gathers, and so meets it at its own full speed. */
static void gather_flood(struct client *client)
{
    assert_int_equal(kill(solo.broker->pid, SIGSTOP), 0);
    for (int i = 0; i < 1000; i++) {
        assert_true(client_send(client, "live/a/like", ""));
    }
}

static void let_loose(void)
{
    assert_int_equal(kill(solo.broker->pid, SIGCONT), 0);
}

E2E_TEST(the_last_updates_go_out_and_the_last_refusal_is_logged)
{
    solo_start(NO_STORE BLOCKS);
    struct client *fan = solo_client(.id = "fan");
    gather_flood(fan);
    assert_true(client_send(fan, "live/a/tip", "much"));
    let_loose();
    expect("live/a", "{\"likes\":1000}");
    broker_await_log(solo.broker, "{\"topic\":\"live/a/tip\",\"client\":\"fan\"");
}

E2E_TEST(a_viewer_that_joins_and_is_gone_within_a_flood_does_not_stay)
{
    solo_start(NO_STORE BLOCKS);
    struct client *fan = solo_client();
    gather_flood(fan);
    assert_true(client_send(fan, "live/a/here", "1"));
    client_disconnect(fan);
    let_loose();
    expect("live/a", "{\"likes\":1000,\"viewers\":0}");
}

static void end_after_flood(int last_qos, void (*end)(struct broker *broker))
{
    solo_start(STORE BLOCKS);
    gather_flood(solo.writer);
    assert_true(client_send(solo.writer, "live/b/like", "", .qos = last_qos));
    let_loose();
    client_sync(solo.writer);
    end(solo.broker);
    solo_relaunch();
    expect("live/a", "{\"likes\":1000}");
}

E2E_TEST(a_stop_saves_the_whole_flood)
{
    end_after_flood(0, broker_stop);
}

E2E_TEST(an_acknowledgement_covers_the_flood_before_it)
{
    end_after_flood(1, broker_kill);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(the_last_updates_go_out_and_the_last_refusal_is_logged),
        e2e_test(a_viewer_that_joins_and_is_gone_within_a_flood_does_not_stay),
        e2e_test(a_stop_saves_the_whole_flood),
        e2e_test(an_acknowledgement_covers_the_flood_before_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
