/* Which updates wait in the intake, and that their waiting does not show. */
#include "rooms/intake.h"
#include "unit/core_script.h"

#include <stdio.h>

static struct intake intake;
static nanos now;
static char last_refusal[600];

static void note_refusal(void *context, struct sender sender, const char *cause)
{
    (void)context;
    snprintf(last_refusal, sizeof last_refusal, "%s %s %s", sender.topic, sender.client_id, cause);
}

static void start_intake(const char *options)
{
    start(options);
    intake = (struct intake){.rooms = core->rooms, .refused = note_refusal};
    now = core->rooms->now;
}

/* As the broker's edge does it, `gap` after the last. Returns whether the update was taken in. */
static bool offer(nanos gap, struct publish publish)
{
    char topic[64];
    snprintf(topic, sizeof topic, "%s", publish.topic);
    struct route route;
    assert_int_equal(route_find(core->config, topic, &route), ROUTE_UPDATE);
    struct update update = {&route, publish.payload, false, core, publish.at_qos_0};
    now += gap;
    bool is_taken = intake_take(&intake, &update, (struct sender){topic, "sensor"}, now);
    memset(topic, 'x', sizeof topic);
    if (!is_taken) {
        intake_apply(&intake, now);
        assert_true(core_publish(core, publish));
    }
    return is_taken;
}

static int flood(int count, nanos gap, const char *topic, bool at_qos_0)
{
    int taken = 0;
    for (int i = 1; i <= count; i++) {
        taken += offer(gap, PUBLISH(topic, quoted("%d", i).data, .at_qos_0 = at_qos_0));
    }
    return taken;
}

TEST(only_a_flood_at_qos_0_that_is_in_no_hurry_waits)
{
    start_intake("room plain\nroom urgent\nurgent /a\nroom event\nevent /a\nroom soon\ndelay 5ms");
    assert_int_equal(flood(1000, MILLISECOND / 10, "plain", true), 0);
    assert_int_equal(flood(1000, MICROSECOND, "plain", false), 0);
    assert_int_equal(intake_wake_time(&intake), NEVER);
    assert_in_range(flood(1000, MICROSECOND, "plain", true), 800, 900);
    assert_int_equal(flood(10, MICROSECOND, "urgent", true), 0);
    assert_int_equal(flood(10, MICROSECOND, "event", true), 0);
    assert_int_equal(flood(10, MICROSECOND, "soon", true), 0);
}

TEST(the_end_of_a_flood_is_applied_soon_and_in_order)
{
    start_intake("create true\n" LIVE_BLOCKS);
    flood(1000, MICROSECOND, "live/a/tip", true);
    assert_int_equal(flood(5, MICROSECOND, "live/a/chat", true), 5);
    assert_in_range(intake_wake_time(&intake) - now, 1, 8 * MILLISECOND);
    intake_apply(&intake, intake_wake_time(&intake));
    assert_int_equal(intake_wake_time(&intake), NEVER);
    assert_state("live/a", "{'chat':[3,4,5],'tips':500500}");
}

TEST(a_deadline_counts_from_when_the_update_came)
{
    start_intake("");
    nanos began = now;
    flood(200, 10 * MICROSECOND, "room/a", true);
    assert_true(offer(began + 3 * MILLISECOND - now, PUBLISH("room/b", "1", .at_qos_0 = true)));
    intake_apply(&intake, intake_wake_time(&intake));
    run_until_ms(2000);
    assert_int_equal(core_last_frame(core, "room/b")->at, 1003 * MILLISECOND);
}

TEST(a_late_refusal_names_its_topic_and_client)
{
    start_intake("create true\n" LIVE_BLOCKS);
    flood(200, MICROSECOND, "live/a/tip", true);
    assert_true(offer(MICROSECOND, PUBLISH("live/a/tip", "much", .at_qos_0 = true)));
    intake_apply(&intake, now);
    assert_says(last_refusal, "live/a/tip sensor the payload is no decimal number");
    assert_state("live/a", "{'tips':20100}");
}

TEST(large_updates_wait_only_while_they_fit)
{
    start_intake("fold last");
    flood(200, MICROSECOND, "room/a", true);
    int taken = 0;
    for (int i = 0; i < 100; i++) {
        taken += offer(MICROSECOND, PUBLISH("room/a", quoted("%03000d", i).data, .at_qos_0 = true));
    }
    assert_in_range(taken, 80, 95);
    intake_apply(&intake, now);
    assert_state("room/a", quoted("%03000d", 99).data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(only_a_flood_at_qos_0_that_is_in_no_hurry_waits),
        core_test(the_end_of_a_flood_is_applied_soon_and_in_order),
        core_test(a_deadline_counts_from_when_the_update_came),
        core_test(a_late_refusal_names_its_topic_and_client),
        core_test(large_updates_wait_only_while_they_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
