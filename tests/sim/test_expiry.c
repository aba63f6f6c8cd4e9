/* Rooms expire neither early nor never, whatever the wall clocks say. */
#include "sim/story.h"

#define DAY (24 * HOUR)
#define STATE "{\"a\":1}"

/* The room `slow/1` expires after 10 minutes. */
static void expect_expiry(nanos updated_at, nanos slack)
{
    world_run_for(world, updated_at + 10 * MINUTE - MILLISECOND - world->now);
    assert_all_sent(1, STATE);
    world_run_for(world, slack);
    assert_all_sent(1, "");
}

static void restart(int node, bool keeps_store, nanos then_wait)
{
    world_kill_node(world, node);
    world->nodes[node].has_store = keeps_store;
    sent[node][1] = (struct sent){0};
    world_start_node(world, node);
    world_run_for(world, then_wait);
}

static void a_broker_restarts_with_its_clock_ahead(void **state)
{
    (void)state;
    nanos began = world->now;
    publish(0, "slow/1", STATE, MINUTE);
    world->nodes[1].wall_error += 2 * DAY;
    restart(1, true, 0);
    expect_expiry(began, SECOND);
}

static void a_broker_joins_after_the_clock_of_redis_has_jumped(void **state)
{
    (void)state;
    nanos began = world->now;
    publish(0, "slow/1", STATE, MINUTE);
    world->redis_clock_error = 2 * DAY;
    restart(1, false, MINUTE);
    restart(2, false, 0);
    expect_expiry(began, SECOND);
}

static void a_broker_brings_stamps_from_the_future(void **state)
{
    (void)state;
    nanos began = world->now;
    publish(0, "slow/1", STATE, MINUTE);
    world_cut(world, 1, true);
    world->nodes[1].wall_error += 2 * DAY;
    restart(1, true, 0);
    publish(1, "r/2", STATE, 3 * SECOND);
    world_cut(world, 1, false);
    restart(1, true, MINUTE);
    restart(2, false, 0);
    expect_expiry(began, SECOND);
}

static void a_broker_is_cut_off_while_the_clock_jumps(void **state)
{
    (void)state;
    world_cut(world, 0, true);
    world->redis_clock_error = 2 * DAY;
    restart(1, false, 20 * MINUTE);
    nanos began = world->now;
    publish(0, "slow/1", STATE, MINUTE);
    world_cut(world, 0, false);
    world_run_for(world, MINUTE);
    restart(2, false, 0);
    expect_expiry(began, SECOND);
}

static void rolling_restarts_do_not_keep_a_room(void **state)
{
    (void)state;
    nanos began = world->now;
    publish(0, "slow/1", STATE, MINUTE);
    for (int i = 0; i < 16; i++) {
        world->nodes[i % NODES].wall_error = (i % 5 - 2) * DAY;
        restart(i % NODES, false, 30 * SECOND);
    }
    expect_expiry(began, 4 * SECOND);
}

static void a_flush_does_not_keep_a_room(void **state)
{
    (void)state;
    nanos began = world->now;
    publish(0, "slow/1", STATE, 5 * MINUTE);
    model_flush(&world->redis);
    world_run_for(world, MINUTE);
    world_kill_node(world, 0);
    world_run_for(world, began + 10 * MINUTE + 2 * SECOND - world->now);
    assert_string_equal(sent[1][1].payload, "");
}

static void expect_event_to_count(nanos event_at)
{
    world_run_for(world, event_at + 20 * SECOND - MILLISECOND - world->now);
    for (int node = 0; node < NODES; node++) {
        assert_string_not_equal(sent[node][1].payload, "");
    }
    world_run_for(world, 2 * SECOND);
    assert_all_sent(1, "");
}

static void an_event_counts_on_a_broker_that_reads_it_late(void **state)
{
    (void)state;
    publish(0, "brief/1", STATE, 16 * SECOND);
    nanos event_at = world->now;
    publish(0, "brief/1", "{\"action\":1}", SECOND);
    restart(1, false, 0);
    expect_event_to_count(event_at);
}

static void an_event_counts_on_a_broker_that_finds_it_trimmed(void **state)
{
    (void)state;
    publish(0, "brief/1", STATE, 16 * SECOND);
    nanos event_at = world->now;
    publish(0, "brief/1", "{\"action\":1}", 11 * SECOND);
    restart(1, false, 0);
    expect_event_to_count(event_at);
}

static void an_event_during_an_outage_counts_on_all(void **state)
{
    (void)state;
    publish(0, "brief/1", STATE, 10 * SECOND);
    world_set_redis_down(world, true);
    world_run_for(world, 6 * SECOND);
    nanos event_at = world->now;
    publish(0, "brief/1", "{\"action\":1}", SECOND);
    world_set_redis_down(world, false);
    world_run_for(world, 3 * SECOND);
    restart(0, false, 0);
    expect_event_to_count(event_at);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(a_broker_restarts_with_its_clock_ahead),
        STORY(a_broker_joins_after_the_clock_of_redis_has_jumped),
        STORY(a_broker_brings_stamps_from_the_future),
        STORY(a_broker_is_cut_off_while_the_clock_jumps),
        STORY(rolling_restarts_do_not_keep_a_room),
        STORY(a_flush_does_not_keep_a_room),
        STORY(an_event_counts_on_a_broker_that_reads_it_late),
        STORY(an_event_counts_on_a_broker_that_finds_it_trimmed),
        STORY(an_event_during_an_outage_counts_on_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
