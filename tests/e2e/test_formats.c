/* Every version opens what format 1 left on disk and in Redis, whole. tests/fixtures/format-1
 * says what that is. */
#include "e2e/cluster_rig.h"

#define FIXTURES "tests/fixtures/format-1/"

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

E2E_TEST(a_store_in_format_1_opens_whole_and_goes_on)
{
    static const char *const FILES[] = {"rooms.db", "rooms.db.log0", "rooms.db.log1"};
    struct node node = {.broker = broker_new()};
    for (size_t i = 0; i < sizeof FILES / sizeof *FILES; i++) {
        size_t size;
        const char *contents = file_read(text(FIXTURES "%s", FILES[i]), &size);
        file_write_bytes(broker_file(node.broker, FILES[i]), contents, size);
    }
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
    struct redis_server *redis = redis_start();
    const char *load =
        text("redis-cli -h 127.0.0.1 -p %d < " FIXTURES "redis-keys.txt", redis->port);
    const char *replies;
    assert_int_equal(child_run(WORDS("sh", "-c", load), &replies), 0);
    assert_int_equal(text_count(replies, "ERR"), 0);

    struct node node = node_start(redis->url, blocks());
    node_await_reach(node);
    assert_serves_all_rooms(node, false);

    const char *updated = update_every_fold(node);
    node_await(node_start(redis->url, blocks()), "live/both", updated);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(a_store_in_format_1_opens_whole_and_goes_on),
        e2e_test(redis_keys_in_format_1_open_whole_and_go_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
