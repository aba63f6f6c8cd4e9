#include "e2e/link_driver.h"

#include <stdlib.h>

static struct redis_settings open_settings;
static struct link *open_link;
static struct message *unread;
static uint64_t connection;
static atomic_bool is_woken;
static atomic_int pause_ms;

static void wake(void *context)
{
    (void)context;
    atomic_store(&is_woken, true);
    sleep_ms(atomic_exchange(&pause_ms, 0));
}

struct endpoint loopback(int port)
{
    return (struct endpoint){"127.0.0.1", port};
}

void driver_close(void)
{
    link_destroy(open_link);
    message_free_all(unread);
    open_link = NULL;
    unread = NULL;
}

int driver_end(void **state)
{
    driver_close();
    return harness_end(state);
}

void driver_open_with(struct redis_settings settings)
{
    struct problem problem;
    driver_close();
    open_settings = settings;
    open_settings.prefix = settings.prefix ? settings.prefix : "roomstate";
    open_link = link_create(&open_settings, (struct wake_up){wake, NULL}, &problem);
    require(open_link, "no link: %s", problem.text);
    link_start(open_link);
}

const char *driver_refused_with(struct redis_settings settings)
{
    struct problem problem;
    assert_null(link_create(&settings, (struct wake_up){wake, NULL}, &problem));
    return text("%s", problem.text);
}

void driver_pause_thread(int milliseconds)
{
    atomic_store(&pause_ms, milliseconds);
}

struct message *command_new(int kind, int tag, uint64_t number, const char *const *words)
{
    struct message *command = message_new(kind, tag, number);
    for (; command && *words; words++) {
        buffer_put_sized(&command->body, bytes_of(*words));
    }
    return command;
}

void driver_send_message(struct message *command)
{
    link_send(open_link, command);
}

void driver_send(int kind, int tag, const char *const *words)
{
    driver_send_message(command_new(kind, tag, connection, words));
}

bool driver_has_report(void)
{
    if (!unread && atomic_exchange(&is_woken, false)) {
        unread = link_take(open_link);
    }
    return unread;
}

static const char *body_of(const struct message *message)
{
    struct buffer body = {0};
    require(buffer_grow(&body, message->body.size), "out of memory");
    struct reader reader = reader_of(buffer_bytes(&message->body));
    while (reader.left) {
        buffer_put(&body, message->kind == LINK_REPLY ? read_sized(&reader) : read_rest(&reader));
        buffer_put(&body, bytes_of(reader.left ? " " : ""));
    }
    buffer_put_byte(&body, '\0');
    return text_adopt(body.data);
}

static struct report next_report(void)
{
    wait_until(driver_has_report());
    struct message *message = unread;
    unread = message->next;
    struct report report = {message->kind, message->tag, message->number, body_of(message)};
    message_free(message);
    if (report.kind == LINK_UP) {
        connection = report.number;
    }
    return report;
}

static struct report of_kind(int kind, struct report report)
{
    require(report.kind == kind, "a report of kind %d, not %d: %.700s", report.kind, kind,
            report.body);
    return report;
}

struct report driver_expect(int kind)
{
    return of_kind(kind, next_report());
}

struct report driver_await_up(void)
{
    struct report report;
    holds_within(PATIENCE_MS, (report = next_report()).kind != LINK_DOWN);
    return of_kind(LINK_UP, report);
}

const char *driver_expect_down(const char *piece)
{
    const char *cause = driver_expect(LINK_DOWN).body;
    assert_contains(cause, piece);
    return cause;
}

const char *driver_ask(const char *const *words)
{
    driver_send(LINK_COMMAND, 0, words);
    return driver_expect(LINK_REPLY).body;
}
