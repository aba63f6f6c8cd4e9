/* Promises that take an hour, or an exact order of events, on a simulated cluster of three. */
#include "base/memory.h"
#include "sim/story.h"

static void updates_on_three_brokers_make_two_frames(void **state)
{
    (void)state;
    nanos began = world->now;
    publish(0, "r/1", "{\"a\":1}", 200 * MILLISECOND);
    publish(1, "r/1", "{\"b\":1}", 700 * MILLISECOND);
    publish(2, "r/1", "{\"a\":2}", 400 * MILLISECOND);
    assert_all_sent(1, "{\"a\":2,\"b\":1}");
    assert_in_range(sent[1][1].at - began, SECOND, SECOND + 10 * MILLISECOND);
    publish(1, "r/1", "{\"b\":null}", 10 * SECOND);
    assert_all_sent(1, "{\"a\":2}");
    assert_in_range(sent[2][1].at - began, 2 * SECOND, 2 * SECOND + 15 * MILLISECOND);
    assert_int_equal(sent[0][1].count + sent[1][1].count + sent[2][1].count, 6);
}

static void bystanders_send_what_a_dead_broker_offered(void **state)
{
    (void)state;
    nanos began = world->now;
    publish(0, "r/1", "{\"a\":1}", 100 * MILLISECOND);
    world_kill_node(world, 0);
    world_run_for(world, 2 * SECOND);
    assert_string_equal(sent[1][1].payload, "{\"a\":1}");
    assert_in_range(sent[2][1].at - began, SECOND, SECOND + 50 * MILLISECOND);
}

static uint64_t commands_for(int updates_a_second)
{
    uint64_t before = world->commands_run;
    for (int i = 0; i < 20 * updates_a_second; i++) {
        publish(i % NODES, "r/1", "{\"a\":1}", SECOND / updates_a_second);
    }
    world_run_for(world, 5 * SECOND);
    return world->commands_run - before;
}

static void redis_traffic_does_not_follow_the_update_rate(void **state)
{
    (void)state;
    uint64_t at_a_low_rate = commands_for(200);
    assert_in_range(commands_for(4000), at_a_low_rate * 8 / 10, at_a_low_rate * 12 / 10);
}

static void a_frozen_redis_delays_a_frame_by_little(void **state)
{
    (void)state;
    nanos began = world->now;
    world_cut(world, 0, true);
    publish(0, "r/1", "{\"a\":1}", 10 * SECOND);
    assert_int_equal(sent[0][1].count, 1);
    assert_in_range(sent[0][1].at - began, SECOND, SECOND + 60 * MILLISECOND);
}

static void counts_made_after_a_set_survive_its_late_arrival(void **state)
{
    (void)state;
    publish(0, "r/1", "{}", 2 * SECOND);
    world_cut(world, 1, true);
    for (int second = 0; second < 100; second++) {
        if (second == 95) {
            publish(1, "r/1", "{\"likes\":1000}", 1100 * MILLISECOND);
        }
        publish(0, "r/1/like", "", 1100 * MILLISECOND);
    }
    world_cut(world, 1, false);
    world_run_for(world, 6 * SECOND);
    assert_all_sent(1, "{\"likes\":1005}");
}

static void expiry_counts_from_the_newest_update_anywhere(void **state)
{
    (void)state;
    publish(0, "brief/1", "{\"a\":1}", 15 * SECOND);
    publish(1, "brief/1", "{\"b\":1}", 19 * SECOND);
    assert_all_sent(1, "{\"a\":1,\"b\":1}");
    world_run_for(world, 10 * SECOND);
    assert_all_sent(1, "");
    assert_int_equal(sent[2][1].count, 3);
}

static void nothing_expires_during_an_outage(void **state)
{
    (void)state;
    publish(0, "brief/1", "{\"a\":1}", 5 * SECOND);
    world_set_redis_down(world, true);
    world_run_for(world, MINUTE);
    publish(1, "brief/1", "{\"b\":1}", 2 * SECOND);
    assert_string_equal(sent[0][1].payload, "{\"a\":1}");
    world_set_redis_down(world, false);
    world_run_for(world, 10 * SECOND);
    assert_all_sent(1, "{\"a\":1,\"b\":1}");
}

static void deletions_are_forgotten_after_an_hour(void **state)
{
    (void)state;
    size_t idle = memory_used();
    publish(0, "r/1", "{\"a\":1}", 2 * SECOND);
    publish(1, "r/1", "", 59 * MINUTE);
    assert_int_equal(model_snapshot_count(&world->redis), 1);
    world_run_for(world, 2 * MINUTE);
    assert_int_equal(model_snapshot_count(&world->redis), 0);
    for (int i = 0; i < NODES; i++) {
        node_checkpoint(&world->nodes[i], world->now, true);
        assert_int_equal(world->nodes[i].rooms->table.count, 0);
    }
    assert_in_range(memory_used(), idle, idle + 1024); /* the queues have their first slots */
}

static void deleted_members_are_forgotten_after_an_hour(void **state)
{
    (void)state;
    size_t used[2] = {0};
    for (int minute = 0; minute < 180; minute++) {
        char payload[64];
        snprintf(payload, sizeof payload, "{\"k%03d\":null,\"k%03d\":1}", minute, minute + 1);
        publish(minute % NODES, "r/1", payload, MINUTE);
        used[minute >= 90] = memory_used();
    }
    assert_all_sent(1, "{\"k180\":1}");
    assert_in_range(used[1], used[0] * 9 / 10, used[0] * 11 / 10);
}

static void come_back_after(nanos absence, bool was_stopped)
{
    publish(0, "r/1", "{\"old\":1,\"gone\":1}", 0);
    publish(0, "r/2", "{\"a\":1}", 2 * SECOND);
    publish(0, "r/3", "{\"a\":1}", 2 * SECOND);
    world_cut(world, 0, true);
    world_run_for(world, 3 * SECOND);
    publish(0, "r/1", "{\"unshared\":1}", 0);
    publish(0, "r/3", "", 2 * SECOND);
    if (was_stopped) {
        world_stop_node(world, 0);
    }
    publish(1, "r/1", "{\"gone\":null}", 0);
    publish(1, "r/2", "", absence);
    publish(1, "r/1", "{\"new\":1}", 10 * SECOND);
    world_cut(world, 0, false);
    if (was_stopped) {
        world_start_node(world, 0);
    }
    world_run_for(world, 7 * SECOND);
    assert_all_sent(1, "{\"new\":1,\"old\":1,\"unshared\":1}");
    assert_all_sent(2, "");
    assert_all_sent(3, "");
}

static void a_short_absence_revives_nothing(void **state)
{
    (void)state;
    come_back_after(30 * MINUTE, true);
}

static void a_long_stop_revives_nothing(void **state)
{
    (void)state;
    come_back_after(90 * MINUTE, true);
}

static void a_long_cut_revives_nothing(void **state)
{
    (void)state;
    come_back_after(90 * MINUTE, false);
}

static void stores_refill_an_empty_redis_after_a_long_stop(void **state)
{
    (void)state;
    publish(0, "r/1", "{\"a\":1}", 2 * SECOND);
    publish(1, "r/1/like", "", 2 * SECOND);
    for (int i = 0; i < NODES; i++) {
        world_stop_node(world, i);
    }
    model_flush(&world->redis);
    memset(sent, 0, sizeof sent);
    world_run_for(world, 48 * HOUR);
    for (int i = 0; i < NODES; i++) {
        world_start_node(world, i);
    }
    world_run_for(world, 7 * SECOND);
    assert_all_sent(1, "{\"a\":1,\"likes\":1}");
}

/* No entry is lost, so no gap tells the broker that its snapshots are gone. */
static void a_failover_that_loses_only_a_save_loses_no_room(void **state)
{
    (void)state;
    static struct model_redis before_save;
    world_stop_node(world, 1);
    world_stop_node(world, 2);
    world_run_for(world, 2 * SECOND);
    publish(0, "r/1", "{\"a\":1}", 2 * SECOND);
    assert_int_equal(model_snapshot_count(&world->redis), 0);
    while (!model_snapshot_count(&world->redis)) {
        before_save = world->redis;
        world_run_for(world, 200 * MICROSECOND);
    }
    world_run_for(world, 2 * MILLISECOND);
    assert_int_equal(before_save.end, world->redis.end);
    world_break_link(world, 0);
    world->redis = before_save;
    world_run_for(world, 30 * SECOND);
    world_start_node(world, 1);
    world_run_for(world, 5 * SECOND);
    assert_string_equal(sent[1][1].payload, "{\"a\":1}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(a_failover_that_loses_only_a_save_loses_no_room),
        STORY(updates_on_three_brokers_make_two_frames),
        STORY(bystanders_send_what_a_dead_broker_offered),
        STORY(redis_traffic_does_not_follow_the_update_rate),
        STORY(a_frozen_redis_delays_a_frame_by_little),
        STORY(counts_made_after_a_set_survive_its_late_arrival),
        STORY(expiry_counts_from_the_newest_update_anywhere),
        STORY(nothing_expires_during_an_outage),
        STORY(deletions_are_forgotten_after_an_hour),
        STORY(deleted_members_are_forgotten_after_an_hour),
        STORY(a_short_absence_revives_nothing),
        STORY(a_long_stop_revives_nothing),
        STORY(a_long_cut_revives_nothing),
        STORY(stores_refill_an_empty_redis_after_a_long_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
