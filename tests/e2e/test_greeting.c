/* Which servers the plugin accepts as its Redis. */
#include "e2e/solo.h"
#include "support/redis_server.h"

#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_SOCKETS = 16
};

/* A proxy before a real Redis. It takes away HELLO, which that Redis then calls an unknown command,
 * and puts `new` for each `old` in the replies. Both must have the same length. */
struct proxy {
    const char *old, *new;
    int port, redis_port;
    struct pollfd sockets[MAX_SOCKETS]; /* the listener, a gap, then client and server in pairs */
    pthread_t thread;
};

static void overwrite(char *bytes, size_t size, const char *old, const char *new)
{
    for (char *at; (at = memmem(bytes, size, old, strlen(old)));) {
        memcpy(at, new, strlen(old));
    }
}

static bool relay(struct proxy *proxy, size_t from)
{
    char bytes[65536];
    ssize_t size = read(proxy->sockets[from].fd, bytes, sizeof bytes);
    if (size <= 0) {
        return false;
    }
    overwrite(bytes, (size_t)size, "\r\nHELLO\r\n", "\r\nHULLO\r\n");
    overwrite(bytes, (size_t)size, proxy->old, proxy->new);
    return send(proxy->sockets[from ^ 1].fd, bytes, (size_t)size, MSG_NOSIGNAL) == size;
}

static void *run_proxy(void *context)
{
    struct proxy *proxy = context;
    struct pollfd *sockets = proxy->sockets;
    size_t count = 2;
    while (poll(sockets, count, -1) > 0 && !(sockets[0].revents & POLLHUP)) {
        for (size_t i = 2; i < count; i++) {
            if (sockets[i].revents && !relay(proxy, i)) {
                sockets[i].fd = ~sockets[i].fd; /* poll passes over it */
            }
        }
        if (sockets[0].revents) {
            sockets[count++] = (struct pollfd){accept(sockets[0].fd, NULL, NULL), POLLIN, 0};
            sockets[count++] = (struct pollfd){port_connect(proxy->redis_port), POLLIN, 0};
            sockets[0].events = count < MAX_SOCKETS ? POLLIN : 0;
        }
    }
    for (size_t i = 2; i < count; i++) {
        close(sockets[i].fd < 0 ? ~sockets[i].fd : sockets[i].fd);
    }
    return NULL;
}

static struct proxy proxy;

static void start_behind_proxy(const struct redis_server *redis, const char *old, const char *new)
{
    proxy = (struct proxy){old, new, .port = port_reserve(), .redis_port = redis->port};
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)proxy.port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    require(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
                listen(listener, MAX_SOCKETS) == 0,
            "the proxy cannot listen");
    proxy.sockets[0] = (struct pollfd){listener, POLLIN, 0};
    proxy.sockets[1].fd = -1;
    require(pthread_create(&proxy.thread, NULL, run_proxy, &proxy) == 0, "no thread");
    solo_start(NO_STORE QUICK OPT "redis redis://127.0.0.1:%d\n", proxy.port);
}

static int end_proxy(void **state)
{
    bool is_clean = broker_free_all();
    shutdown(proxy.sockets[0].fd, SHUT_RDWR);
    pthread_join(proxy.thread, NULL);
    close(proxy.sockets[0].fd);
    return harness_end(state) || !is_clean ? -1 : 0;
}

E2E_TEST(redis_5_is_too_old)
{
    struct redis_server *redis = redis_start();
    const char *version = strstr(redis_ask(redis, "INFO server"), "redis_version:");
    start_behind_proxy(redis, text("%.15s", version), "redis_version:5");
    broker_await_log(solo.broker, "it is too old");
    expect_metric("redis/connected", "0");
}

E2E_TEST(a_proxy_may_refuse_hello_and_info_in_any_words)
{
    start_behind_proxy(redis_start(.lines = "rename-command INFO \"\""), "ERR unknown command",
                       "NOPROTO not allowed");
    expect_metric("redis/connected", "1");
    folds_to("room/a", "1", "1");
    assert_int_equal(broker_log_count(solo.broker, "out of reach"), 0);
}

E2E_TEST(a_policy_that_evicts_only_keys_with_a_ttl_draws_no_warning)
{
    struct redis_server *redis = redis_start(.lines = "maxmemory-policy volatile-lru");
    solo_start(NO_STORE QUICK OPT "redis %s\n", redis->url);
    expect_metric("redis/connected", "1");
    assert_int_equal(broker_log_count(solo.broker, "evict"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(redis_5_is_too_old, harness_begin, end_proxy),
        cmocka_unit_test_setup_teardown(a_proxy_may_refuse_hello_and_info_in_any_words,
                                        harness_begin, end_proxy),
        e2e_test(a_policy_that_evicts_only_keys_with_a_ttl_draws_no_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
