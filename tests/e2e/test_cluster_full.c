/* The brokers fill Redis, and empty it again. */
#include "e2e/cluster_rig.h"

#define FULL "out of memory"

enum {
    ROOM_COUNT = 20,
    ROOM_SIZE = 50000
};

static struct cluster start_with_spare_memory(long long bytes)
{
    struct cluster cluster = cluster_start(2, QUICK);
    redis_ask(cluster.redis, "CONFIG SET maxmemory %lld",
              (long long)redis_info(cluster.redis, "used_memory:") + bytes);
    return cluster;
}

static const char *state_of(int version)
{
    return text("{\"text\":\"%s%d\"}", text_repeat("x", ROOM_SIZE), version);
}

static void write_rooms(struct node node, int first, int version)
{
    const char *state = state_of(version);
    for (int i = first; i < first + ROOM_COUNT; i++) {
        node_update(node, text("room/%d", i), state);
    }
    node_await(node, text("room/%d", first + ROOM_COUNT - 1), state);
}

/* Rewrites 1 MB of state until the Stream has filled Redis. Gives the last version. */
static int fill_the_stream(const struct cluster *cluster)
{
    int version = 0;
    wait_until((write_rooms(cluster->nodes[0], 0, ++version),
                broker_log_count(cluster->nodes[0].broker, FULL)));
    return version;
}

/* Redis is still full once the buffers of its connections have gone. */
static void leave_no_spare_memory(const struct cluster *cluster)
{
    redis_ask(cluster->redis, "CONFIG SET maxmemory %lld",
              (long long)redis_info(cluster->redis, "maxmemory:") - 2000000);
}

static void expect_agreement(const struct cluster *cluster)
{
    node_update(cluster->nodes[0], "room/small", "{\"a\":1}");
    node_update(cluster->nodes[1], "room/small", "{\"b\":1}");
    cluster_await(cluster, "room/small", "{\"a\":1,\"b\":1}");
}

E2E_TEST(a_stream_that_filled_redis_is_trimmed_over_the_same_connections)
{
    struct cluster cluster = start_with_spare_memory(10000000);
    double connections = redis_info(cluster.redis, "cmdstat_hello:calls=");
    int version = fill_the_stream(&cluster);
    leave_no_spare_memory(&cluster);
    expect_agreement(&cluster);
    for (int i = 0; i < ROOM_COUNT; i++) {
        cluster_await(&cluster, text("room/%d", i), state_of(version));
    }
    assert_int_equal(redis_info(cluster.redis, "cmdstat_hello:calls="), connections);
}

E2E_TEST(brokers_that_start_on_a_full_redis_empty_it_and_keep_its_rooms)
{
    struct cluster cluster = start_with_spare_memory(10000000);
    node_update(cluster.nodes[0], "room/early", "{\"a\":1}");
    cluster_await(&cluster, "room/early", "{\"a\":1}");
    fill_the_stream(&cluster);
    broker_kill(cluster.nodes[0].broker);
    broker_kill(cluster.nodes[1].broker);
    leave_no_spare_memory(&cluster);
    cluster_restart(&cluster, 0);
    cluster_restart(&cluster, 1);
    expect_agreement(&cluster);
    cluster_add(&cluster);
    node_update(cluster.nodes[2], "room/early", "{\"b\":1}");
    cluster_await(&cluster, "room/early", "{\"a\":1,\"b\":1}");
}

E2E_TEST(deleting_the_rooms_that_filled_redis_empties_it)
{
    struct cluster cluster = cluster_start(2, QUICK);
    long long idle = (long long)redis_info(cluster.redis, "used_memory:");
    for (int first = 0; first < 5 * ROOM_COUNT; first += ROOM_COUNT) {
        write_rooms(cluster.nodes[0], first, 1);
    }
    cluster_await(&cluster, text("room/%d", 5 * ROOM_COUNT - 1), state_of(1));
    redis_ask(cluster.redis, "CONFIG SET maxmemory %lld", idle + 3000000);
    node_await_outage(cluster.nodes[1], FULL);
    for (int i = 1; i < 5 * ROOM_COUNT; i++) {
        node_delete(cluster.nodes[1], text("room/%d", i));
    }
    expect_agreement(&cluster);
    cluster_await(&cluster, "room/1", "");
    cluster_await(&cluster, "room/0", state_of(1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(a_stream_that_filled_redis_is_trimmed_over_the_same_connections),
        e2e_test(brokers_that_start_on_a_full_redis_empty_it_and_keep_its_rooms),
        e2e_test(deleting_the_rooms_that_filled_redis_empties_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
