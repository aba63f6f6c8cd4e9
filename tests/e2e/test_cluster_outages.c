/* Several brokers while Redis fails, and when it is back. */
#include "e2e/cluster_rig.h"

#include <signal.h>

static const char *likes(int count, const char *members)
{
    return text("{\"likes\":%d%s}", count, members);
}

/* Two nodes that agree on 30 likes. */
static struct cluster start_live_room(void)
{
    struct cluster cluster = cluster_start(2, QUICK LIVE_ROOMS);
    node_update(cluster.nodes[0], "live/a/info", "{\"likes\":0}");
    cluster_await(&cluster, "live/a", likes(0, ""));
    node_repeat(cluster.nodes[0], 10, "live/a/like", "1");
    node_repeat(cluster.nodes[1], 20, "live/a/like", "1");
    cluster_await(&cluster, "live/a", likes(30, ""));
    return cluster;
}

static void serve_apart(const struct cluster *cluster, const char *cause)
{
    for (int i = 0; i < 2; i++) {
        node_repeat(cluster->nodes[i], 1 + i, "live/a/like", "1");
        node_update(cluster->nodes[i], "live/a/info", text("{\"n%d\":1}", i));
    }
    for (int i = 0; i < 2; i++) {
        node_await(cluster->nodes[i], "live/a", likes(31 + i, text(",\"n%d\":1", i)));
        broker_await_log(cluster->nodes[i].broker, cause);
    }
}

/* The further like shows that nothing arrives late, to be counted twice. */
static void expect_agreement(struct cluster *cluster)
{
    cluster_await(cluster, "live/a", likes(33, ",\"n0\":1,\"n1\":1"));
    node_await_reach(cluster->nodes[0]);
    node_await_reach(cluster->nodes[1]);
    node_update(cluster_add(cluster), "live/a/like", "1");
    cluster_await(cluster, "live/a", likes(34, ",\"n0\":1,\"n1\":1"));
}

E2E_TEST(frozen)
{
    struct cluster cluster = start_live_room();
    redis_freeze(cluster.redis);
    serve_apart(&cluster, "does not answer");
    node_update(cluster.nodes[0], "other/topic", "passes");
    node_await(cluster.nodes[0], "other/topic", "passes");
    cluster_await(&cluster, "$SYS/roomstate/redis/connected", "0");
    redis_thaw(cluster.redis);
    expect_agreement(&cluster);
    assert_int_equal(broker_log_count(cluster.nodes[0].broker, OUT_OF_REACH), 1);
}

/* The quiet room is newer than anything saved, and nobody writes to it again. */
static void kill_and_bring_back(struct cluster cluster)
{
    node_update(cluster.nodes[0], "live/quiet/info", "{\"a\":1}");
    cluster_await(&cluster, "live/quiet", "{\"a\":1}");
    redis_kill(cluster.redis);
    serve_apart(&cluster, "Connection refused");
    redis_launch(cluster.redis);
    expect_agreement(&cluster);
    cluster_await(&cluster, "live/quiet", "{\"a\":1}");
}

E2E_TEST(killed_and_back_empty)
{
    kill_and_bring_back(start_live_room());
}

E2E_TEST(killed_and_back_with_old_data)
{
    struct cluster cluster = start_live_room();
    redis_ask(cluster.redis, "SAVE");
    kill_and_bring_back(cluster);
}

E2E_TEST(out_of_memory)
{
    struct cluster cluster = start_live_room();
    redis_ask(cluster.redis, "CONFIG SET maxmemory 1");
    serve_apart(&cluster, "out of memory");
    double calls = redis_info(cluster.redis, "cmdstat_eval:calls=");
    wait_until((sleep_ms(20), redis_info(cluster.redis, "cmdstat_eval:calls=") > calls + 8));
    assert_int_equal(broker_log_count(cluster.nodes[0].broker, OUT_OF_REACH), 1);
    redis_ask(cluster.redis, "CONFIG SET maxmemory 0");
    expect_agreement(&cluster);
}

E2E_TEST(turned_into_a_replica)
{
    struct cluster cluster = start_live_room();
    redis_ask(cluster.redis, "REPLICAOF 127.0.0.1 %d", port_reserve());
    serve_apart(&cluster, "replica");
    redis_ask(cluster.redis, "REPLICAOF NO ONE");
    expect_agreement(&cluster);
}

/* Gives how many connections the nodes opened meanwhile. */
static double count_through(struct cluster *cluster, const char *command)
{
    double connections = redis_info(cluster->redis, "cmdstat_hello:calls=");
    for (int i = 0; i < 100; i++) {
        node_update(cluster->nodes[i % 2], "live/a/like", "1");
        if (i % 30 == 20) {
            redis_ask(cluster->redis, command);
        }
        sleep_ms(5);
    }
    cluster_await(cluster, "live/a", likes(130, ""));
    connections = redis_info(cluster->redis, "cmdstat_hello:calls=") - connections;
    node_await(cluster_add(cluster), "live/a", likes(130, ""));
    return connections;
}

E2E_TEST(counts_are_exact_through_a_flush)
{
    struct cluster cluster = start_live_room();
    count_through(&cluster, "FLUSHALL");
}

/* Counts are exact through an outage too, so they alone would not show that a script was missed. */
E2E_TEST(a_script_flush_causes_no_outage)
{
    struct cluster cluster = start_live_room();
    assert_true(redis_info(cluster.redis, "number_of_cached_scripts:") > 0);
    assert_int_equal(count_through(&cluster, "SCRIPT FLUSH"), 0);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(broker_log_count(cluster.nodes[i].broker, OUT_OF_REACH), 0);
    }
}

E2E_TEST(counts_are_exact_through_lost_connections)
{
    struct cluster cluster = start_live_room();
    assert_true(count_through(&cluster, "CLIENT KILL TYPE normal") > 0);
}

E2E_TEST(a_flush_while_all_is_quiet_loses_no_room)
{
    struct cluster cluster = start_live_room();
    redis_ask(cluster.redis, "FLUSHALL");
    node_await(cluster_add(&cluster), "live/a", likes(30, ""));
}

E2E_TEST(down_at_start)
{
    struct redis_server *redis = redis_new((struct redis_options){0});
    struct cluster cluster = {
        redis, {node_start(redis->url, QUICK), node_start(redis->url, QUICK)}, 2, QUICK};
    for (int i = 0; i < 2; i++) {
        node_await_outage(cluster.nodes[i], "Connection refused");
        node_update(cluster.nodes[i], "room/a", text("{\"n%d\":1}", i));
        node_await(cluster.nodes[i], "room/a", text("{\"n%d\":1}", i));
    }
    redis_launch(redis);
    cluster_await(&cluster, "room/a", "{\"n0\":1,\"n1\":1}");
    assert_int_equal(broker_log_count(cluster.nodes[0].broker, OUT_OF_REACH), 1);
}

E2E_TEST(the_cap_holds_while_redis_is_frozen_and_the_broker_still_stops)
{
    struct cluster cluster = cluster_start(1, QUICK);
    redis_freeze(cluster.redis);
    double started_at = now_ms();
    for (int i = 1; i <= 100; i++) {
        node_update(cluster.nodes[0], "room/a", text("%d", i));
        sleep_ms(5);
    }
    cluster_await(&cluster, "room/a", "100");
    assert_in_range(client_count(cluster.nodes[0].client, "room/a"), 2,
                    (size_t)((now_ms() - started_at) / 100));
    node_update(cluster.nodes[0], "room/a", "held");
    broker_stop(cluster.nodes[0].broker);
}

E2E_TEST(a_node_that_was_cut_off_does_not_bring_back_what_was_deleted)
{
    struct cluster cluster = cluster_start(2, QUICK);
    node_update(cluster.nodes[1], "room/a", "{\"gone\":1,\"kept\":1}");
    node_update(cluster.nodes[1], "room/b", "{\"gone\":1}");
    cluster_await(&cluster, "room/a", "{\"gone\":1,\"kept\":1}");
    cluster_await(&cluster, "room/b", "{\"gone\":1}");
    cluster_cut_off(&cluster, 1);
    node_update(cluster.nodes[0], "room/a", "{\"gone\":null}");
    node_delete(cluster.nodes[0], "room/b");
    node_update(cluster.nodes[1], "room/a", "{\"own\":1}");
    node_await(cluster.nodes[0], "room/b", "");
    cluster_await_trim(&cluster);
    cluster_let_in(&cluster, 1);
    cluster_await(&cluster, "room/a", "{\"kept\":1,\"own\":1}");
    cluster_await(&cluster, "room/b", "");
}

E2E_TEST(a_paused_broker_catches_up_and_does_not_blame_redis)
{
    struct cluster cluster = start_live_room();
    kill(cluster.nodes[1].broker->pid, SIGSTOP);
    node_repeat(cluster.nodes[0], 5, "live/a/like", "1");
    sleep_ms(2700); /* longer than any of its timeouts */
    kill(cluster.nodes[1].broker->pid, SIGCONT);
    cluster_await(&cluster, "live/a", likes(35, ""));
    assert_int_equal(broker_log_count(cluster.nodes[1].broker, OUT_OF_REACH), 0);
}

/* The replica is detached first, so the new master lacks the last writes. */
E2E_TEST(a_sentinel_failover_that_loses_writes)
{
    struct redis_server *old = redis_start();
    struct redis_server *new = redis_start(.replica_of = old);
    struct redis_server *sentinel = redis_start(.sentinel_of = old);
    const char *lines = text("plugin_opt_redis_sentinel 127.0.0.1:%d\n"
                             "plugin_opt_redis_sentinel 127.0.0.1:%d\n"
                             "plugin_opt_redis_master " REDIS_MASTER_NAME "\n" QUICK LIVE_ROOMS,
                             port_reserve(), sentinel->port);
    struct cluster cluster = {
        new, {node_start("redis://", lines), node_start("redis://", lines)}, 2, lines};
    node_update(cluster.nodes[0], "live/a/info", "{\"likes\":0}");
    cluster_await(&cluster, "live/a", likes(0, ""));

    redis_ask(new, "CONFIG SET masterauth wrong");
    redis_ask(old, "CLIENT KILL TYPE replica");
    redis_fail_over(sentinel);
    int count = 0;
    wait_until((node_update(cluster.nodes[count++ % 2], "live/a/like", "1"),
                broker_log_count(cluster.nodes[0].broker, "failover") &&
                    broker_log_count(cluster.nodes[1].broker, "failover")));
    redis_kill(old);
    node_update(cluster.nodes[0], "live/a/like", "1");
    cluster_await(&cluster, "live/a", likes(count + 1, ""));
    node_await(node_start(new->url, QUICK LIVE_ROOMS), "live/a", likes(count + 1, ""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(frozen),
        e2e_test(killed_and_back_empty),
        e2e_test(killed_and_back_with_old_data),
        e2e_test(out_of_memory),
        e2e_test(turned_into_a_replica),
        e2e_test(counts_are_exact_through_a_flush),
        e2e_test(a_script_flush_causes_no_outage),
        e2e_test(counts_are_exact_through_lost_connections),
        e2e_test(a_flush_while_all_is_quiet_loses_no_room),
        e2e_test(down_at_start),
        e2e_test(the_cap_holds_while_redis_is_frozen_and_the_broker_still_stops),
        e2e_test(a_node_that_was_cut_off_does_not_bring_back_what_was_deleted),
        e2e_test(a_paused_broker_catches_up_and_does_not_blame_redis),
        e2e_test(a_sentinel_failover_that_loses_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
