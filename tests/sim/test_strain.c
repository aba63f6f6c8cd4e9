/* A Redis that is full, and one that is far away. */
#include "sim/story.h"

#include <stdlib.h>

static void publish_large(int node, const char *topic, int version, nanos then_wait)
{
    char payload[2100];
    snprintf(payload, sizeof payload, "{\"a\":%d,\"z\":\"%02000d\"}", version, 0);
    publish(node, topic, payload, then_wait);
}

static void expect_agreement(void)
{
    world_run_for(world, 6 * SECOND);
    publish(0, "r/0", "{\"a\":1}", 0);
    publish(1, "r/0", "{\"b\":1}", 2 * SECOND);
    assert_all_sent(0, "{\"a\":1,\"b\":1}");
}

static void fill_the_stream(void)
{
    world->redis.max_memory = 10000;
    for (int i = 0; i < 20 && model_memory_used(&world->redis) < world->redis.max_memory; i++) {
        publish_large(i % NODES, "r/1", 1, 0);
        publish(i % NODES, "r/1", "{\"b\":1}", 500 * MILLISECOND);
    }
    assert_true(model_memory_used(&world->redis) >= world->redis.max_memory);
}

static void a_stream_that_filled_redis_is_trimmed(void **state)
{
    (void)state;
    fill_the_stream();
    expect_agreement();
}

static void new_brokers_trim_it_and_lose_nothing(void **state)
{
    (void)state;
    publish(0, "r/2", "{\"only\":\"in the Stream\"}", 100 * MILLISECOND);
    world->redis.max_memory = model_memory_used(&world->redis);
    for (int i = 0; i < NODES; i++) {
        world_kill_node(world, i);
        world->nodes[i].has_store = false;
    }
    for (int i = 0; i < NODES; i++) {
        world_start_node(world, i);
    }
    world_run_for(world, 6 * SECOND);
    assert_all_sent(2, "{\"only\":\"in the Stream\"}");
}

static void fill_with_rooms(const char *filter)
{
    for (int room = 1; room < ROOMS; room++) {
        char topic[16];
        snprintf(topic, sizeof topic, "%s/%d", filter, room);
        publish_large(0, topic, 1, 0);
    }
    world_run_for(world, 11 * SECOND);
    world->redis.max_memory = 5000;
    publish(0, "r/0", "{\"a\":1}", 5 * SECOND);
    assert_string_equal(sent[1][0].payload, "");
}

static void deleting_rooms_frees_a_full_redis(void **state)
{
    (void)state;
    fill_with_rooms("r");
    publish(1, "r/1", "", 0);
    publish(2, "r/2", "{\"z\":null}", 0);
    expect_agreement();
    assert_all_sent(1, "");
    assert_all_sent(2, "{\"a\":1}");
}

static void expiry_frees_a_full_redis_and_spares_a_room_in_use(void **state)
{
    (void)state;
    fill_with_rooms("brief");
    for (int i = 0; i < 4; i++) {
        publish(1, "brief/1", "{\"a\":2}", 4 * SECOND);
    }
    expect_agreement();
    assert_all_sent(2, "");
    for (int node = 0; node < NODES; node++) {
        assert_memory_equal(sent[node][1].payload, "{\"a\":2,\"z\":", 11);
    }
}

static void frames_are_on_time_when_a_round_trip_rises(void **state)
{
    (void)state;
    const int step_ms = 20;
    const int promise_ms = 1000 + 50 + 3 * 120;
    for (int ms = step_ms; ms < 30000; ms += step_ms) {
        char payload[32];
        snprintf(payload, sizeof payload, "{\"a\":%d}", ms);
        publish(0, "r/1", "{\"b\":1}", 0);
        publish(1, "r/1", payload, step_ms * MILLISECOND);
        if (ms == 5300) {
            world->links[1].delay = 60 * MILLISECOND;
        }
        /* The first offer after the rise is the one that measures it, and misses its frame. */
        bool is_promised = ms > 2000 && (ms < 5300 || ms > 7200);
        for (int node = 0; node < NODES && is_promised; node++) {
            long shown = strtol(sent[node][1].payload + strlen("{\"a\":"), NULL, 10);
            assert_in_range(ms - shown, 0, promise_ms);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(a_stream_that_filled_redis_is_trimmed),
        STORY(new_brokers_trim_it_and_lose_nothing),
        STORY(deleting_rooms_frees_a_full_redis),
        STORY(expiry_frees_a_full_redis_and_spares_a_room_in_use),
        STORY(frames_are_on_time_when_a_round_trip_rises),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
