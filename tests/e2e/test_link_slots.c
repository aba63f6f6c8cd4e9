/* The link's way to the master of the rooms' slot, on a Redis in cluster mode. */
#include "e2e/link_driver.h"
#include "redis/keys.h"
#include "redis/nodes.h"
#include "support/redis_cluster.h"

#define KEY "{roomstate}:a"
#define ID "0123456789abcdef0123456789abcdef01234567"

static void expect_up_at(const char *host, const struct redis_server *node)
{
    struct report up = driver_expect(LINK_UP);
    assert_string_equal(up.body, text("%s:%d", host, node->port));
    assert_int_equal(up.tag, 1);
}

E2E_TEST(a_node_may_announce_a_name_no_host_or_an_unknown_one)
{
    struct redis_cluster redis =
        redis_cluster_start(.lines = "cluster-announce-hostname localhost");
    int index = redis_cluster_first_master(&redis, KEY);
    struct redis_server *master = redis.nodes[index];
    struct redis_server *other = redis.nodes[(index + 1) % 3];
    driver_open(.unix_path = (char *)other->socket_path);
    expect_up_at("127.0.0.1", master);

    redis_cluster_set(&redis, "cluster-preferred-endpoint-type", "unknown-endpoint");
    driver_open(.server = {"LocalHost", other->port});
    expect_up_at("LocalHost", master);

    redis_cluster_set(&redis, "cluster-preferred-endpoint-type", "hostname");
    driver_open(.server = loopback(other->port));
    expect_up_at("localhost", master);

    redis_ask(master, "CONFIG SET cluster-announce-hostname %s", "");
    redis_cluster_set(&redis, "cluster-node-timeout", "2000");
    wait_until((sleep_ms(20), strchr(redis_ask(other, "CLUSTER SLOTS"), '?')));
    driver_open(.server = loopback(other->port));
    driver_expect_down("set cluster-announce-hostname");
}

E2E_TEST(over_tls_a_node_may_prove_the_name_in_the_url)
{
    struct certificate tls = certificate_make("DNS:localhost");
    struct redis_cluster redis = redis_cluster_start(.tls = tls);
    int index = redis_cluster_first_master(&redis, KEY);
    int port = redis.nodes[index + 3]->port;
    driver_open(.server = {"localhost", port}, .tls = true, .cafile = (char *)tls.authority);
    expect_up_at("127.0.0.1", redis.nodes[index]);

    struct certificate stranger = certificate_make("DNS:other.test");
    const char *both = text("%s/both.pem", scratch_folder());
    file_write(both,
               text("%s%s", file_read(tls.authority, NULL), file_read(stranger.authority, NULL)));
    redis_ask(redis.nodes[index], "CONFIG SET tls-cert-file %s tls-key-file %s", stranger.file,
              stranger.key);
    driver_open(.server = {"localhost", port}, .tls = true, .cafile = (char *)both);
    driver_expect_down("IP address mismatch");
}

E2E_TEST(a_server_may_hide_its_mode_and_its_nodes)
{
    struct redis_cluster redis =
        redis_cluster_start(.lines = "rename-command HELLO \"\"\nuser few on >word ~* +@all -info\n"
                                     "user fewer on >word ~* +@all -info -cluster");
    int index = redis_cluster_first_master(&redis, KEY);
    struct endpoint replica = loopback(redis.nodes[index + 3]->port);
    driver_open(.server = replica, .user = "few", .password = "word");
    expect_up_at("127.0.0.1", redis.nodes[index]);
    driver_open(.server = replica, .user = "fewer", .password = "word");
    const char *notice = driver_expect(LINK_NOTICE).body;
    assert_contains(notice, "+cluster|slots");
    expect_up_at("127.0.0.1", redis.nodes[index]);

    /* The source gives the slot away before the target takes it, so each names the other. */
    struct redis_server *target = redis.nodes[(index + 1) % 3];
    struct migration migration = migration_begin(redis.nodes[index], target, KEY);
    redis_ask(migration.from, "CLUSTER SETSLOT %s NODE %s", migration.slot,
              redis_ask(target, "CLUSTER MYID"));
    driver_open(.server = loopback(target->port));
    driver_expect_down("the nodes disagree");
    migration_finish(migration);
    assert_string_equal(driver_await_up().body, text("127.0.0.1:%d", target->port));
}

E2E_TEST(a_frozen_master_is_left_and_a_stranger_at_a_known_address_is_not_used)
{
    struct redis_cluster redis = redis_cluster_start();
    int index = redis_cluster_first_master(&redis, KEY);
    driver_open(.server = loopback(redis.nodes[index]->port));
    expect_up_at("127.0.0.1", redis.nodes[index]);
    /* The link asks for the nodes by itself, and that reply is not passed on. */
    double asked = redis_info(redis.nodes[index], "cmdstat_cluster|slots:calls=");
    wait_until(
        (sleep_ms(20), redis_info(redis.nodes[index], "cmdstat_cluster|slots:calls=") > asked));
    assert_string_equal(driver_ask(WORDS("ECHO", "mine")), "mine");

    struct redis_server *stranger = redis.nodes[index ? 0 : 1]; /* the first to be asked */
    redis_kill(stranger);
    file_write(stranger->config_path,
               text("%scluster-enabled no\n", file_read(stranger->config_path, NULL)));
    redis_launch(stranger);
    redis_freeze(redis.nodes[index]);
    redis_ask(redis.nodes[index + 3], "CLUSTER FAILOVER TAKEOVER");
    driver_send(LINK_COMMAND, 0, WORDS("PING"));
    driver_expect_down("does not answer");
    assert_string_equal(driver_await_up().body, text("127.0.0.1:%d", redis.nodes[index + 3]->port));
    assert_true(redis_info(stranger, "cmdstat_hello:calls=") > 0);
}

E2E_TEST(what_makes_no_sense_in_cluster_mode_is_named)
{
    struct redis_server *node = redis_start(.is_cluster = true);
    static struct endpoint sentinel;
    driver_open(.server = loopback(node->port));
    driver_expect_down("CLUSTERDOWN");
    driver_open(.server = loopback(node->port), .database = 1);
    driver_expect_down("take the database number out");
    driver_open(.server = loopback(node->port), .prefix = "}a");
    driver_expect_down("redis_prefix cannot start with }");
    sentinel = loopback(node->port);
    driver_open(.sentinels = &sentinel, .sentinel_count = 1, .master = REDIS_MASTER_NAME);
    driver_expect_down("it is no Sentinel");
    driver_close();
    sentinel = loopback(redis_start(.sentinel_of = node)->port);
    driver_open(.sentinels = &sentinel, .sentinel_count = 1, .master = REDIS_MASTER_NAME);
    driver_expect_down("without redis_sentinel");
}

static const char *key_for(const char *prefix, bool is_cluster_mode, const char *topic)
{
    struct buffer out = {0};
    key_put(&out, prefix, is_cluster_mode, ":", bytes_of(topic));
    struct reader reader = reader_of(buffer_bytes(&out));
    struct bytes key = read_sized(&reader);
    assert_int_equal(reader.left, 0);
    const char *copy = text("%.*s", (int)key.size, key.data);
    buffer_free(&out);
    return copy;
}

E2E_TEST(keys_share_a_slot_whatever_braces_the_prefix_and_topic_hold)
{
    struct redis_server *node = redis_start(.is_cluster = true);
    const char *keys[][2] = {{"p", "{p}:a"},   {"{p}", "{p}:a"}, {"x{p}y", "x{p}y:a"},
                             {"{p", "{{p}:a"}, {"p}", "{p}}:a"}, {"{}p", "{{}p}:a"}};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        assert_string_equal(key_for(keys[i][0], false, "a"), text("%s:a", keys[i][0]));
        assert_string_equal(key_for(keys[i][0], true, "a"), keys[i][1]);
        assert_string_equal(
            redis_ask(node, "CLUSTER KEYSLOT %s", keys[i][1]),
            redis_ask(node, "CLUSTER KEYSLOT %s", key_for(keys[i][0], true, "{b}")));
    }
}

static const struct address SEED = {"seed.test", 1};

/* One round of turns, after learning from the words of a reply to CLUSTER SLOTS. */
static const char *round_after(struct nodes *nodes, const char *const *words)
{
    struct message *reply = command_new(LINK_REPLY, 0, 0, words);
    nodes_learn(nodes, reader_of(buffer_bytes(&reply->body)), &SEED);
    message_free(reply);
    const char *round = "";
    for (struct address at = SEED; at = nodes_next(nodes, &SEED, &at), at.port != SEED.port;) {
        round = text("%s %s:%d", round, at.host, at.port);
    }
    return round;
}

E2E_TEST(announced_addresses_are_read_in_every_form)
{
    struct nodes nodes = {0};
    assert_string_equal(round_after(&nodes, WORDS("0", "9", "::1", "2", ID, "hostname", "a.test",
                                                  "?", "3", ID, "", "4", ID, "10", "19", "::1", "2",
                                                  ID, "a b", "5", ID, "b.test", "0", ID)),
                        " ::1:2 seed.test:4");
    assert_string_equal(round_after(&nodes, WORDS("0", "9", "2", ID, "ip", "::1", "3", ID)),
                        " seed.test:2 seed.test:3");
    assert_string_equal(round_after(&nodes, WORDS(NULL)), " seed.test:2 seed.test:3");

    struct address master;
    assert_true(nodes_read_moved("MOVED 7 ::1:6380", &SEED, &master));
    assert_true(address_equal(&master, &(struct address){"::1", 6380}));
    const char *others[] = {"ASK 7 ::1:6380", "MOVED",        "MOVED 7",
                            "MOVED 7 a:",     "MOVED 7 a/:1", "MOVED 7 a:65536"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        assert_false(nodes_read_moved(others[i], &SEED, &master));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        link_test(a_node_may_announce_a_name_no_host_or_an_unknown_one),
        link_test(over_tls_a_node_may_prove_the_name_in_the_url),
        link_test(a_server_may_hide_its_mode_and_its_nodes),
        link_test(a_frozen_master_is_left_and_a_stranger_at_a_known_address_is_not_used),
        link_test(what_makes_no_sense_in_cluster_mode_is_named),
        link_test(keys_share_a_slot_whatever_braces_the_prefix_and_topic_hold),
        link_test(announced_addresses_are_read_in_every_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
