/* Every version opens what format 1 left on disk and in Redis, whole. The folders in
 * tests/fixtures say what that is. */
#include "e2e/cluster_rig.h"

#define FIXTURES "tests/fixtures/format-1/"
#define CLUSTER_FIXTURES "tests/fixtures/format-1-cluster/"

#define COMMON "\"id\":9007199254740993,"
#define TITLE "\"title\":\"Caf\\u00e9\",\"viewers\":0}"

static const char OLD_BYTES[] = "\xff\0{ raw";

static const struct {
    const char *topic, *payload;
    long long stored_seq, shared_seq; /* of the last frame before the brokers were killed */
} ROOMS[] = {
    {"live/old",
     "{\"cam\":{\"lens\":[1,2],\"zoom\":4.500},\"chat\":[\"two\",{\"by\":\"b\"},4]," COMMON
     "\"likes\":42,\"song\":{\"name\":\"x\",\"year\":null},\"tips\":0.3," TITLE,
     5, 4},
    {"live/both",
     "{\"cam\":{\"iso\":200,\"zoom\":4.500},\"chat\":[{\"by\":\"b\"},4,\"five\"]," COMMON
     "\"likes\":43,\"song\":\"ON\",\"tips\":-0.75," TITLE,
     6, 6},
    {"bytes/new", "21.50", 1, 1},
    {"held/a", "{\"waiting\":true}", 0, 0},
};

static const size_t ROOM_COUNT = sizeof ROOMS / sizeof *ROOMS;

static const char *blocks(void)
{
    return file_read(FIXTURES "blocks.conf", NULL);
}

static void assert_serves_all_rooms(struct node node, bool from_store)
{
    for (size_t i = 0; i < ROOM_COUNT; i++) {
        long long seq = node_await(node, ROOMS[i].topic, ROOMS[i].payload)->seq;
        if (from_store) {
            assert_int_equal(seq, ROOMS[i].stored_seq + 1);
        } else {
            assert_in_range(seq, ROOMS[i].shared_seq, ROOMS[i].shared_seq + 2);
        }
    }
    const struct received *bytes = client_await(node.client, "bytes/old", 0);
    assert_int_equal(bytes->size, sizeof OLD_BYTES - 1);
    assert_memory_equal(bytes->payload, OLD_BYTES, bytes->size);
    node_await(node, "$SYS/roomstate/rooms", text("%zu", ROOM_COUNT + 1));
    assert_null(node_retained(node, "live/gone"));
    assert_null(node_retained(node, "live/long-gone"));
    assert_int_equal(broker_log_count(node.broker, "damaged"), 0);
}

/* Returns the new state of live/both. */
static const char *update_every_fold(struct node node)
{
    static const char *const UPDATES[][2] = {
        {"info", "{\"cam\":{\"zoom\":1}}"},
        {"song", "OFF"},
        {"like", ""},
        {"tip", "1"},
        {"chat", "six"},
        {"here", "1"},
    };
    for (size_t i = 0; i < sizeof UPDATES / sizeof *UPDATES; i++) {
        node_update(node, text("live/both/%s", UPDATES[i][0]), UPDATES[i][1]);
    }
    node_update(node, "live/both/here", "");
    const char *state = "{\"cam\":{\"iso\":200,\"zoom\":1},\"chat\":[4,\"five\",\"six\"]," COMMON
                        "\"likes\":44,\"song\":\"OFF\",\"tips\":0.25," TITLE;
    node_await(node, "live/both", state);
    return state;
}

static struct node node_with_store(const char *folder)
{
    struct node node = {.broker = broker_new()};
    assert_int_equal(
        child_run(WORDS("sh", "-c", text("cp %srooms.db* %s", folder, node.broker->folder)), NULL),
        0);
    return node;
}

static struct redis_server *redis_with_keys(const char *folder)
{
    struct redis_server *redis = redis_start();
    const char *load = text("redis-cli -h 127.0.0.1 -p %d < %sredis-keys.txt", redis->port, folder);
    const char *replies;
    assert_int_equal(child_run(WORDS("sh", "-c", load), &replies), 0);
    assert_int_equal(text_count(replies, "ERR"), 0);
    return redis;
}

E2E_TEST(a_store_in_format_1_opens_whole_and_goes_on)
{
    struct node node = node_with_store(FIXTURES);
    const char *lines = text(STORE "%s", blocks());
    node_restart(&node, NULL, lines);
    assert_serves_all_rooms(node, true);

    const char *updated = update_every_fold(node);
    broker_stop(node.broker);
    node_restart(&node, NULL, lines);
    node_await(node, "live/both", updated);
}

E2E_TEST(redis_keys_in_format_1_open_whole_and_go_on)
{
    struct redis_server *redis = redis_with_keys(FIXTURES);
    struct node node = node_start(redis->url, blocks());
    node_await_reach(node);
    assert_serves_all_rooms(node, false);

    const char *updated = update_every_fold(node);
    node_await(node_start(redis->url, blocks()), "live/both", updated);
}

static const char *cluster_blocks(const char *expire)
{
    return text_replace(file_read(CLUSTER_FIXTURES "blocks.conf", NULL), "expire 1m",
                        text("expire %s", expire));
}

static void assert_counts(struct node node, int more_likes)
{
    static const struct {
        const char *topic, *iso, *tips;
        int likes;
    } COUNTED[] = {
        {"live/untaken", "\"iso\":100,", "0.75", 7},
        {"live/taken", "\"iso\":100,", "1.75", 10},
        {"live/late", "", "1.75", 10},
    };
    for (size_t i = 0; i < sizeof COUNTED / sizeof *COUNTED; i++) {
        node_await(node, COUNTED[i].topic,
                   text("{\"cam\":{%s\"zoom\":2},\"likes\":%d,\"tips\":%s,\"title\":\"t\"}",
                        COUNTED[i].iso, COUNTED[i].likes + more_likes, COUNTED[i].tips));
    }
    node_await(node, "door/a", "{\"open\":true}");
    assert_null(node_retained(node, "live/gone"));
}

static void like_each_room(struct node node)
{
    for (const char *const *name = WORDS("untaken", "taken", "late"); *name; name++) {
        node_update(node, text("live/%s/like", *name), "");
    }
}

E2E_TEST(a_clustered_store_in_format_1_opens_whole_by_itself)
{
    struct node node = node_with_store(CLUSTER_FIXTURES);
    /* Its room with `expire` is far older than that, but counts as updated at the first start. */
    const char *lines = text(STORE "%s", cluster_blocks("1m"));
    for (int likes = 0; likes < 3; likes++) {
        node_restart(&node, NULL, lines);
        assert_counts(node, likes);
        like_each_room(node);
        (likes ? broker_stop : broker_kill)(node.broker);
    }
}

E2E_TEST(a_cluster_in_format_1_counts_on_through_another_takeover)
{
    struct redis_server *redis = redis_with_keys(CLUSTER_FIXTURES);
    assert_string_equal(redis_ask(redis, "SCARD roomstate:lineages"), "1");
    struct node nodes[] = {node_start(redis->url, cluster_blocks("never")),
                           node_with_store(CLUSTER_FIXTURES)};
    assert_counts(nodes[0], 0);
    assert_string_equal(redis_ask(redis, "SCARD roomstate:lineages"), "0");
    node_restart(&nodes[1], redis->url, text(STORE "%s", cluster_blocks("never")));
    assert_counts(nodes[1], 0);

    /* Nothing outside shows a takeover, which comes after 8 s in step. */
    int likes = 0;
    for (double end = now_ms() + 11000; now_ms() < end; sleep_ms(500)) {
        like_each_room(nodes[0]);
        like_each_room(nodes[1]);
        likes += 2;
        assert_counts(nodes[0], likes);
        assert_counts(nodes[1], likes);
    }
    assert_counts(node_start(redis->url, cluster_blocks("never")), likes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(a_store_in_format_1_opens_whole_and_goes_on),
        e2e_test(redis_keys_in_format_1_open_whole_and_go_on),
        e2e_test(a_clustered_store_in_format_1_opens_whole_by_itself),
        e2e_test(a_cluster_in_format_1_counts_on_through_another_takeover),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
