/* One broker reaches Redis through a relay that can delay each way. */
#include "e2e/cluster_rig.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LANES = 2, /* a broker's connections */
    MOST_CHUNKS = 256
};

struct chunk {
    double due_ms;
    int to;
    ssize_t size;
    char bytes[4096];
};

static struct {
    int listener;
    struct pollfd ends[2 * LANES]; /* in pairs: Redis, then the broker */
    atomic_int delay_ms;
    struct chunk chunks[MOST_CHUNKS]; /* a ring */
} relay;

/* Ends when either side hangs up. */
static void *run_relay(void *unused)
{
    size_t first = 0;
    size_t end = 0;
    for (int lane = 0; poll(relay.ends, 2 * LANES, 1) >= 0;) {
        int accepted = lane < LANES ? accept(relay.listener, NULL, NULL) : -1;
        if (accepted >= 0) {
            relay.ends[2 * lane++ + 1].fd = accepted;
        }
        for (int i = 0; i < 2 * LANES && end - first < MOST_CHUNKS; i++) {
            struct chunk *chunk = &relay.chunks[end % MOST_CHUNKS];
            if (relay.ends[i].revents) {
                chunk->size = read(relay.ends[i].fd, chunk->bytes, sizeof chunk->bytes);
                if (chunk->size <= 0) {
                    return unused;
                }
                chunk->to = relay.ends[i ^ 1].fd;
                chunk->due_ms = now_ms() + relay.delay_ms;
                end++;
            }
        }
        for (; first < end && relay.chunks[first % MOST_CHUNKS].due_ms <= now_ms(); first++) {
            const struct chunk *chunk = &relay.chunks[first % MOST_CHUNKS];
            setsockopt(chunk->to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
            send(chunk->to, chunk->bytes, (size_t)chunk->size, MSG_NOSIGNAL);
        }
    }
    return unused;
}

/* Gives its URL. */
static const char *start_relay(const struct redis_server *redis)
{
    int port = port_reserve();
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    relay.listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    setsockopt(relay.listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    assert_int_equal(bind(relay.listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(relay.listener, LANES), 0);
    for (int i = 0; i < 2 * LANES; i++) {
        relay.ends[i] = (struct pollfd){i % 2 ? -1 : port_connect(redis->port), POLLIN, 0};
    }
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_relay, NULL), 0);
    pthread_detach(thread);
    return text("redis://127.0.0.1:%d", port);
}

/* Each update is its own time, so a frame shows how long the oldest update that it lacks waits. */
static void update_until_frame(struct node near, struct node far, size_t count)
{
    wait_until((node_update(near, "room/a", "{\"near\":1}"),
                node_update(far, "room/a", text("{\"far\":%.0f}", now_ms())), sleep_ms(20),
                client_count(near.client, "room/a") >= count));
}

static double longest_wait(struct node node, size_t first_frame)
{
    double longest = 0;
    for (size_t i = first_frame; i < client_count(node.client, "room/a"); i++) {
        const char *shown = client_await(node.client, "room/a", i - 1)->payload;
        double wait = client_await(node.client, "room/a", i)->at_ms -
                      strtod(shown + strlen("{\"far\":"), NULL);
        longest = wait > longest ? wait : longest;
    }
    return longest;
}

E2E_TEST(no_update_misses_its_frame_when_a_round_trip_rises)
{
    struct cluster cluster = cluster_start(1, "");
    struct node near = cluster.nodes[0];
    struct node far = node_start(start_relay(cluster.redis), "");
    node_await_reach(far);
    update_until_frame(near, far, 2);
    relay.delay_ms = 60;
    /* A quiet room's first offer goes at once, so the broker has met the delay one time. */
    node_update(far, "room/b", "{}");
    update_until_frame(near, far, 8);
    /* The promise is 1,410 ms, which the simulation holds to. A missed frame makes it 2,000. */
    print_message("the longest waits: %.0f and %.0f ms\n", longest_wait(near, 2),
                  longest_wait(far, 2));
    assert_true(longest_wait(near, 2) < 1800);
    assert_true(longest_wait(far, 2) < 1800);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(no_update_misses_its_frame_when_a_round_trip_rises),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
