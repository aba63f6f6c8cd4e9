/* Brokers on a Redis in cluster mode, while the rooms' slot changes hands. */
#include "e2e/cluster_rig.h"
#include "support/redis_cluster.h"

#define SECRET "s3cret-word"
#define STREAM "{roomstate}:stream"
#define ROOMS 5

static struct redis_cluster redis;
static struct cluster brokers;
static int master; /* the index of the slot's first master; its replica is 3 further */
static int likes;  /* in each room */

/* The brokers log in as the manual's ACL user. */
static void start_redis(void)
{
    const char *rules = strstr(file_read("docs/redis.md", NULL), "~roomstate:*");
    assert_non_null(rules);
    rules = text_replace(text("%.*s", (int)strcspn(rules, "\n"), rules), "'", "");
    redis = redis_cluster_start(.lines = text("user rooms on >" SECRET " %s", rules));
    master = redis_cluster_first_master(&redis, STREAM);
    brokers = (struct cluster){0};
    likes = 0;
}

static struct node add_broker(int entry)
{
    const char *url = text("redis://rooms:" SECRET "@127.0.0.1:%d", redis.nodes[entry]->port);
    struct node node = node_start(url, QUICK "plugin_opt_create true\n" LIVE_ROOMS);
    node_await_reach(node);
    return brokers.nodes[brokers.count++] = node;
}

static void like_everywhere(void)
{
    for (int i = 0; i < brokers.count; i++) {
        for (int room = 0; room < ROOMS; room++) {
            node_update(brokers.nodes[i], text("live/%d/like", room), "1");
        }
    }
    likes += brokers.count;
    sleep_ms(10);
}

static void like_for(double milliseconds)
{
    for (double end = now_ms() + milliseconds; now_ms() < end;) {
        like_everywhere();
    }
}

static void like_until_logged(const char *piece)
{
    for (int i = 0; i < brokers.count; i++) {
        wait_until((like_everywhere(), broker_log_count(brokers.nodes[i].broker, piece)));
    }
}

static const char *in_reach_at(int node)
{
    return text(IN_REACH " at 127.0.0.1:%d", redis.nodes[node]->port);
}

static void expect_agreement(void)
{
    for (int room = 0; room < ROOMS; room++) {
        cluster_await(&brokers, text("live/%d", room), text("{\"likes\":%d}", likes));
    }
}

/* Two brokers: one is given the slot's master, and the other a node of another shard. */
static void start_brokers(void)
{
    start_redis();
    add_broker(master);
    node_update(add_broker((master + 1) % 3), "live/quiet/info", "{\"a\":1}");
    cluster_await(&brokers, "live/quiet", "{\"a\":1}");
    like_for(300);
}

/* A broker that joins shows what Redis holds, and further likes that nothing is counted twice. */
static void expect_all_at(int node)
{
    like_until_logged(in_reach_at(node));
    expect_agreement();
    add_broker((master + 2) % 3);
    like_everywhere();
    expect_agreement();
    cluster_await(&brokers, "live/quiet", "{\"a\":1}");
    for (int i = 0; i < brokers.count; i++) {
        assert_int_equal(broker_log_count(brokers.nodes[i].broker, SECRET), 0);
    }
    assert_string_equal(redis_ask(redis.nodes[node], "ACL LOG"), "");
}

E2E_TEST(any_node_leads_to_the_slot_without_an_outage)
{
    start_redis();
    const int entries[] = {master, master + 3, (master + 1) % 3, (master + 2) % 3 + 3};
    for (int i = 0; i < 4; i++) {
        struct node node = add_broker(entries[i]);
        assert_int_equal(broker_log_count(node.broker, in_reach_at(master)), 1);
        assert_int_equal(broker_log_count(node.broker, OUT_OF_REACH), 0);
        like_everywhere();
        expect_agreement();
    }
    wait_until((sleep_ms(20), *redis_ask(redis.nodes[master], "KEYS *:rooms")));
    const char *keys = text("\n%s", redis_ask(redis.nodes[master], "KEYS *"));
    assert_int_equal(text_count(keys, "\n{roomstate}:"), text_count(keys, "\n"));
    assert_contains(keys, "\n{roomstate}:frame:live/0");
}

E2E_TEST(the_slot_moves_under_load_and_is_held_half_way)
{
    start_brokers();
    int target = (master + 1) % 3;
    struct migration migration = migration_begin(redis.nodes[master], redis.nodes[target], STREAM);
    like_for(300);
    migration_move_key(migration, "{roomstate}:frame:live/0");
    like_until_logged("slot is migrating");
    migration_move_key(migration, STREAM);
    like_for(2000);
    for (int i = 0; i < 2; i++) {
        node_update(brokers.nodes[i], "live/alone/info", text("{\"n%d\":1}", i));
        node_await(brokers.nodes[i], "live/alone", text("{\"n%d\":1}", i));
    }
    migration_finish(migration);
    expect_all_at(target);
    cluster_await(&brokers, "live/alone", "{\"n0\":1,\"n1\":1}");
}

E2E_TEST(the_master_dies_though_it_is_the_node_in_the_url)
{
    start_brokers();
    redis_cluster_set(&redis, "cluster-node-timeout", "1000");
    redis_kill(redis.nodes[master]);
    like_until_logged(in_reach_at(master + 3));
    redis_cluster_set(&redis, "cluster-node-timeout", "60000");
    expect_all_at(master + 3);
}

E2E_TEST(the_master_steps_down)
{
    start_brokers();
    redis_ask(redis.nodes[master + 3], "CLUSTER FAILOVER");
    expect_all_at(master + 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(any_node_leads_to_the_slot_without_an_outage),
        e2e_test(the_slot_moves_under_load_and_is_held_half_way),
        e2e_test(the_master_dies_though_it_is_the_node_in_the_url),
        e2e_test(the_master_steps_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
