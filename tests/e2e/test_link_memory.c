/* Each allocation of the link fails once. The session runs on this thread, so that they can be
 * counted. */
#include "e2e/link_driver.h"
#include "redis/session.h"
#include "unit/failing_malloc.h"

#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>

static void ignore(void *context)
{
    (void)context;
}

/* Sends a command at each LINK_UP, so it ends only if each gets its reply or a LINK_DOWN. */
static bool gets_reply(struct session *session, struct mailbox *reports, struct bytes expected)
{
    bool answered = false;
    struct message *first = mailbox_take(reports);
    for (const struct message *report = first; report; report = report->next) {
        if (report->kind == LINK_UP) {
            struct message *command = NULL;
            while (!command) {
                command = command_new(LINK_COMMAND, 0, report->number, WORDS("GET", "long"));
            }
            session_send(session, command);
        } else if (report->kind == LINK_REPLY) {
            struct reader values = reader_of(buffer_bytes(&report->body));
            assert_true(bytes_equal(read_sized(&values), expected));
            answered = true;
        }
    }
    message_free_all(first);
    return answered;
}

static void fail_each_allocation(const struct redis_server *redis, struct redis_settings settings)
{
    const char *value = text_repeat("abc", 4000);
    redis_ask(redis, "SET long %s", value);
    settings.prefix = "roomstate";
    struct problem problem;
    SSL_CTX *tls = settings.tls ? tls_context_create(&settings, &problem) : NULL;
    long successes = 0;
    for (bool failed = true; failed; successes++) {
        struct connection_setup setup = {
            .base = event_base_new(), .settings = &settings, .tls = tls};
        struct mailbox reports = {.wake_up = {ignore, NULL}};
        failing_malloc_arm(successes);
        struct session *session = session_create(&setup, &reports);
        bool answered =
            session && holds_within(PATIENCE_MS, (event_base_loop(setup.base, EVLOOP_NONBLOCK),
                                                  gets_reply(session, &reports, bytes_of(value))));
        failed = failing_malloc_disarm();
        require(answered || (!session && failed), "stuck after allocation %ld", successes);
        session_destroy(session);
        event_base_free(setup.base);
        message_free_all(mailbox_take(&reports));
    }
    SSL_CTX_free(tls);
    assert_true(successes > 20);
}

E2E_TEST(through_a_sentinel_and_within_libevent)
{
    event_set_mem_functions(malloc, realloc, free);
    struct redis_server *redis = redis_start();
    struct endpoint sentinel = loopback(redis_start(.sentinel_of = redis)->port);
    fail_each_allocation(redis, (struct redis_settings){.sentinels = &sentinel,
                                                        .sentinel_count = 1,
                                                        .master = REDIS_MASTER_NAME});
}

/* Not within libevent: 2.1.12 crashes when it has no memory for the buffers of a TLS stream. */
E2E_TEST(over_tls)
{
    event_set_mem_functions(NULL, NULL, NULL);
    struct certificate tls = certificate_make("IP:127.0.0.1");
    struct redis_server *redis = redis_start(.tls = tls);
    fail_each_allocation(redis, (struct redis_settings){.server = loopback(redis->port),
                                                        .tls = true,
                                                        .cafile = (char *)tls.authority});
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        link_test(through_a_sentinel_and_within_libevent),
        link_test(over_tls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
