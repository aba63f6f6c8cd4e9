/* Nodes that have a store as well as Redis. */
#include "e2e/cluster_rig.h"

#include <stdlib.h>

E2E_TEST(what_a_node_had_not_shared_survives_its_crash)
{
    struct cluster cluster = cluster_start(2, STORE QUICK LIVE_ROOMS);
    node_update(cluster.nodes[0], "live/a/info", "{\"likes\":0}");
    cluster_await(&cluster, "live/a", "{\"likes\":0}");
    node_repeat(cluster.nodes[1], 10, "live/a/like", "1");
    cluster_await(&cluster, "live/a", "{\"likes\":10}");

    cluster_cut_off(&cluster, 1);
    node_repeat(cluster.nodes[0], 100, "live/a/like", "1");
    node_repeat(cluster.nodes[1], 5, "live/a/like", "1");
    node_update(cluster.nodes[1], "live/a/tip", "0.25");
    node_update(cluster.nodes[1], "live/a/chat", "hello");
    node_update(cluster.nodes[1], "live/new/info", "{\"a\":1}");
    broker_kill(cluster.nodes[1].broker);
    cluster_restart(&cluster, 1);
    node_await(cluster.nodes[1], "live/a", "{\"chat\":[\"hello\"],\"likes\":15,\"tips\":0.25}");
    cluster_let_in(&cluster, 1);
    cluster_await(&cluster, "live/a", "{\"chat\":[\"hello\"],\"likes\":115,\"tips\":0.25}");
    cluster_await(&cluster, "live/new", "{\"a\":1}");
}

E2E_TEST(counts_are_exact_through_crashes_and_an_emptied_redis)
{
    struct cluster cluster = cluster_start(2, STORE QUICK LIVE_ROOMS);
    node_update(cluster.nodes[0], "live/a/info", "{\"likes\":0}");
    cluster_await(&cluster, "live/a", "{\"likes\":0}");
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < 20; i++) {
            node_update(cluster.nodes[i % 2], "live/a/like", "1");
            sleep_ms(round); /* moves the crash through the interval */
        }
        broker_kill(cluster.nodes[round % 2].broker);
        if (round % 4 == 3) {
            redis_ask(cluster.redis, "FLUSHALL");
        }
        cluster_restart(&cluster, round % 2);
    }
    cluster_await(&cluster, "live/a", "{\"likes\":200}");
    node_await(cluster_add(&cluster), "live/a", "{\"likes\":200}");
}

E2E_TEST(an_old_store_never_undoes_newer_cluster_state)
{
    struct cluster cluster = cluster_start(2, STORE QUICK);
    node_update(cluster.nodes[1], "room/a", "{\"gone\":1,\"n\":1}");
    node_update(cluster.nodes[1], "room/gone", "{\"a\":1}");
    cluster_await(&cluster, "room/a", "{\"gone\":1,\"n\":1}");
    cluster_await(&cluster, "room/gone", "{\"a\":1}");
    broker_stop(cluster.nodes[1].broker);
    node_update(cluster.nodes[0], "room/a", "{\"gone\":null,\"n\":2}");
    node_delete(cluster.nodes[0], "room/gone");
    cluster_await(&cluster, "room/a", "{\"n\":2}");
    cluster_await(&cluster, "room/gone", "");
    cluster_await_trim(&cluster);

    cluster_restart(&cluster, 1);
    assert_string_equal(client_await(cluster.nodes[1].client, "room/a", 0)->payload, "{\"n\":2}");
    node_update(cluster.nodes[1], "room/a", "{\"back\":1}");
    cluster_await(&cluster, "room/a", "{\"back\":1,\"n\":2}");
    assert_null(node_retained(cluster.nodes[0], "room/gone"));
    assert_null(node_retained(cluster.nodes[1], "room/gone"));
}

E2E_TEST(adding_redis_brings_the_rooms_in_and_removing_it_keeps_them)
{
    const char *lines = STORE QUICK LIVE_ROOMS;
    struct node node = node_start(NULL, lines);
    node_update(node, "live/own/info", "{\"a\":1}");
    node_repeat(node, 3, "live/own/like", "1");
    node_await(node, "live/own", "{\"a\":1,\"likes\":3}");
    broker_stop(node.broker);

    struct cluster cluster = cluster_start(1, QUICK LIVE_ROOMS);
    node_update(cluster.nodes[0], "live/theirs/info", "{\"b\":1}");
    node_restart(&node, cluster.redis->url, lines);
    cluster_await(&cluster, "live/own", "{\"a\":1,\"likes\":3}");
    node_update(cluster.nodes[0], "live/own/like", "1");
    long long seq = node_await(node, "live/own", "{\"a\":1,\"likes\":4}")->seq;
    node_await(node, "live/theirs", "{\"b\":1}");
    broker_kill(node.broker);

    node_restart(&node, NULL, lines);
    node_await(node, "live/theirs", "{\"b\":1}");
    node_update(node, "live/own/like", "1");
    assert_true(node_await(node, "live/own", "{\"a\":1,\"likes\":5}")->seq > seq);
}

E2E_TEST(the_stores_refill_redis_after_everything_died)
{
    struct cluster cluster = cluster_start(2, STORE QUICK);
    node_update(cluster.nodes[0], "room/a", "{\"a\":1}");
    cluster_await(&cluster, "room/a", "{\"a\":1}");
    broker_kill(cluster.nodes[0].broker);
    broker_kill(cluster.nodes[1].broker);
    redis_kill(cluster.redis);
    redis_launch(cluster.redis);
    cluster_restart(&cluster, 1);
    node_await(cluster_add(&cluster), "room/a", "{\"a\":1}");
}

static double cluster_seconds(const struct cluster *cluster)
{
    return strtod(redis_ask(cluster->redis, "HGET roomstate:meta clock"), NULL) / 1e6;
}

E2E_TEST(only_a_node_without_a_store_releases_its_node_id_to_the_next)
{
    struct cluster cluster = cluster_start(1, STORE QUICK LIVE_ROOMS);
    cluster.lines = QUICK LIVE_ROOMS;
    struct node storeless = cluster_add(&cluster);
    node_update(storeless, "live/a/info", "{}");
    node_repeat(storeless, 3, "live/a/like", "1");
    double settled = cluster_seconds(&cluster) + 9;
    wait_until((sleep_ms(50), cluster_seconds(&cluster) > settled));
    broker_stop(cluster.nodes[0].broker);
    broker_stop(storeless.broker);
    assert_string_equal(redis_ask(cluster.redis, "SCARD roomstate:lineages"), "1");

    cluster_restart(&cluster, 1);
    node_await_reach(cluster.nodes[1]);
    assert_string_equal(redis_ask(cluster.redis, "SCARD roomstate:lineages"), "0");
    node_update(cluster.nodes[1], "live/a/like", "1");
    cluster_await(&cluster, "live/a", "{\"likes\":4}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(what_a_node_had_not_shared_survives_its_crash),
        e2e_test(counts_are_exact_through_crashes_and_an_emptied_redis),
        e2e_test(an_old_store_never_undoes_newer_cluster_state),
        e2e_test(adding_redis_brings_the_rooms_in_and_removing_it_keeps_them),
        e2e_test(the_stores_refill_redis_after_everything_died),
        e2e_test(only_a_node_without_a_store_releases_its_node_id_to_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
