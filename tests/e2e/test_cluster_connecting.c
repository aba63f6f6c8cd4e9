/* The redis options from the config file to the log, and what Redis may hold that it should not. */
#include "e2e/cluster_rig.h"

#define SECRET "s3cret-word"

/* The first byte is the format. */
#define DAMAGED_BLOB "\1\xff\xff\xff"
#define NEWER_BLOB "\2later"

static void expect_one_cluster(struct node one, struct node other)
{
    node_await_reach(one);
    node_await_reach(other);
    node_update(one, "room/a", "{\"one\":1}");
    node_update(other, "room/a", "{\"other\":1}");
    node_await(one, "room/a", "{\"one\":1,\"other\":1}");
    node_await(other, "room/a", "{\"one\":1,\"other\":1}");
    assert_int_equal(broker_log_count(one.broker, SECRET), 0);
    assert_int_equal(broker_log_count(other.broker, SECRET), 0);
}

static void expect_serving_alone(struct node node, const char *cause)
{
    node_await_outage(node, cause);
    node_update(node, "room/a", "{\"alone\":1}");
    node_await(node, "room/a", "{\"alone\":1}");
    assert_int_equal(broker_log_count(node.broker, SECRET), 0);
}

E2E_TEST(a_password_in_the_url_or_in_a_file_over_tcp_or_a_unix_socket)
{
    struct redis_server *redis = redis_start(.password = SECRET);
    const char *path = text("%s/password", scratch_folder());
    file_write(path, SECRET "\r\n");
    expect_one_cluster(node_start(text("redis://:" SECRET "@localhost:%d", redis->port), QUICK),
                       node_start(text("unix://%s", redis->socket_path),
                                  text(QUICK "plugin_opt_redis_password_file %s\n", path)));
    expect_serving_alone(node_start(redis->url, QUICK), "wants a password");
    expect_serving_alone(
        node_start(text("redis://:not-" SECRET "@127.0.0.1:%d", redis->port), QUICK), "WRONGPASS");
}

/* The rules of the manual's ACL SETUSER command. */
static const char *documented_rules(void)
{
    const char *rules = strstr(file_read("docs/redis.md", NULL), "~roomstate:*");
    assert_non_null(rules);
    return text_replace(text("%.*s", (int)strcspn(rules, "\n"), rules), "'", "");
}

E2E_TEST(the_acl_user_of_the_manual_may_do_all_that_is_needed)
{
    struct redis_server *redis =
        redis_start(.password = "other",
                    .lines = text("user rooms on >" SECRET " %s", documented_rules()));
    const char *url = text("redis://rooms:" SECRET "@127.0.0.1:%d", redis->port);
    struct cluster cluster = {redis, {node_start(url, QUICK), node_start(url, QUICK)}, 2, QUICK};
    expect_one_cluster(cluster.nodes[0], cluster.nodes[1]);
    node_update(cluster.nodes[0], "room/b", "1");
    cluster_await(&cluster, "room/b", "1");
    node_delete(cluster.nodes[0], "room/b");
    cluster_await(&cluster, "room/b", "");
    cluster_await_trim(&cluster);
    node_await(node_start(url, QUICK), "room/a", "{\"one\":1,\"other\":1}");
    broker_stop(cluster.nodes[1].broker);
    assert_string_equal(redis_ask(redis, "ACL LOG"), "");

    redis_ask(redis, "ACL SETUSER rooms -xadd");
    broker_await_log(cluster.nodes[0].broker, "its ACL denies");
}

E2E_TEST(tls_with_a_good_certificate_a_wrong_name_and_a_wrong_ca)
{
    struct certificate tls = certificate_make("DNS:localhost");
    struct redis_server *redis = redis_start(.tls = tls, .lines = "tls-auth-clients yes");
    const char *url = text("rediss://localhost:%d", redis->port);
    const char *identity = text(QUICK "plugin_opt_redis_certfile %s\nplugin_opt_redis_keyfile %s\n",
                                tls.file, tls.key);
    const char *trusting = text("%splugin_opt_redis_cafile %s\n", identity, tls.authority);
    const char *mistrusting = text("%splugin_opt_redis_cafile %s\n", identity,
                                   certificate_make("DNS:localhost").authority);
    expect_one_cluster(node_start(url, trusting), node_start(url, trusting));
    expect_serving_alone(node_start(redis->url, trusting), "mismatch");
    expect_serving_alone(node_start(url, mistrusting), "check redis_cafile");
    expect_serving_alone(node_start(url, identity), "check redis_cafile");
}

E2E_TEST(a_missing_file_stops_the_broker)
{
    const char *options[] = {"redis_password_file", "redis_cafile"};
    for (int i = 0; i < 2; i++) {
        struct broker *broker = broker_new();
        broker_configure(broker,
                         BROKER_LISTENER BROKER_PLUGIN
                         "plugin_opt_redis rediss://127.0.0.1:%d\nplugin_opt_%s @DIR@/absent\n",
                         port_reserve(), options[i]);
        const char *log = broker_launch_refused(broker);
        assert_contains(log, text("%s %s/absent: No such file", options[i], broker->folder));
    }
}

E2E_TEST(an_evicting_policy_is_named)
{
    struct node node = node_start(redis_start(.lines = "maxmemory-policy allkeys-lru")->url, QUICK);
    node_await_reach(node);
    assert_int_equal(broker_log_count(node.broker, "allkeys-lru"), 1);
}

E2E_TEST(a_foreign_key_under_the_prefix_is_named_and_left_alone)
{
    struct redis_server *redis = redis_start();
    redis_ask(redis, "SET roomstate:stream mine");
    expect_serving_alone(node_start(redis->url, QUICK), "WRONGTYPE");
    assert_string_equal(redis_ask(redis, "GET roomstate:stream"), "mine");
}

E2E_TEST(damaged_and_newer_snapshots_are_logged_and_skipped)
{
    const char *blobs[][2] = {{DAMAGED_BLOB, "damaged"}, {NEWER_BLOB, "newer"}};
    for (int i = 0; i < 2; i++) {
        struct cluster cluster = cluster_start(1, QUICK);
        node_update(cluster.nodes[0], "room/good", "1");
        cluster_await(&cluster, "room/good", "1");
        redis_ask(cluster.redis, "HSET roomstate:rooms room/bad %s", blobs[i][0]);
        struct node late = cluster_add(&cluster);
        broker_await_log(late.broker, blobs[i][1]);
        node_await(late, "room/good", "1");
        assert_null(node_retained(late, "room/bad"));
    }
}

/* Appends to the Stream as a broker would, or as a stranger if `links` is false. */
static void append_entry(const struct redis_server *redis, const char *batch, bool links)
{
    redis_ask(redis, "EVAL %s 2 roomstate:stream roomstate:meta %s",
              links ? "local last = redis.call('HGET', KEYS[2], 'last') "
                      "last = redis.call('XADD', KEYS[1], '*', 'prev', last, 'batch', ARGV[1], "
                      "'wins', '') "
                      "redis.call('HSET', KEYS[2], 'last', last)"
                    : "redis.call('XADD', KEYS[1], '*', 'foreign', ARGV[1])",
              batch);
}

E2E_TEST(damaged_newer_and_foreign_entries_are_logged_and_skipped)
{
    struct cluster cluster = cluster_start(2, QUICK);
    append_entry(cluster.redis, DAMAGED_BLOB, true);
    append_entry(cluster.redis, NEWER_BLOB, true);
    append_entry(cluster.redis, "anything", false);
    expect_one_cluster(cluster.nodes[0], cluster.nodes[1]);
    node_await(cluster_add(&cluster), "room/a", "{\"one\":1,\"other\":1}");
    for (int i = 0; i < 2; i++) {
        broker_await_log(cluster.nodes[i].broker, "damaged");
        broker_await_log(cluster.nodes[i].broker, "newer");
        assert_int_equal(broker_log_count(cluster.nodes[i].broker, OUT_OF_REACH), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(a_password_in_the_url_or_in_a_file_over_tcp_or_a_unix_socket),
        e2e_test(the_acl_user_of_the_manual_may_do_all_that_is_needed),
        e2e_test(tls_with_a_good_certificate_a_wrong_name_and_a_wrong_ca),
        e2e_test(a_missing_file_stops_the_broker),
        e2e_test(an_evicting_policy_is_named),
        e2e_test(a_foreign_key_under_the_prefix_is_named_and_left_alone),
        e2e_test(damaged_and_newer_snapshots_are_logged_and_skipped),
        e2e_test(damaged_newer_and_foreign_entries_are_logged_and_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
