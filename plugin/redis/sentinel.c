#include "redis/sentinel.h"

#include "redis/errors.h"
#include "redis/greeting.h"

#include <event2/event.h>
#include <event2/event_struct.h>
#include <stdlib.h>

#define POLL_MICROSECONDS 250000

enum question {
    QUESTION_AUTH,
    QUESTION_MASTER,
};

struct sentinels {
    const struct connection_setup *setup;
    sentinels_answer *answer;
    void *owner;
    struct connection *connection;
    struct event poll;
    size_t current;
    size_t failures;       /* in a row */
    struct problem causes; /* of those failures, each after a "; " */
    int logins_left;
    bool is_open;
    bool is_asking;
};

static void ask_for_master(struct sentinels *sentinels)
{
    const char *master = sentinels->setup->settings->master;
    connection_say(sentinels->connection, QUESTION_MASTER,
                   (const char *[]){"SENTINEL", "get-master-addr-by-name", master, NULL});
}

void sentinels_ask(struct sentinels *sentinels)
{
    if (!sentinels->is_open) {
        connection_open(sentinels->connection,
                        &sentinels->setup->settings->sentinels[sentinels->current]);
    } else if (!sentinels->is_asking) {
        ask_for_master(sentinels);
    }
    sentinels->is_open = sentinels->is_asking = true;
}

void sentinels_try_next(struct sentinels *sentinels)
{
    connection_close(sentinels->connection);
    sentinels->is_open = false;
    sentinels->current = (sentinels->current + 1) % sentinels->setup->settings->sentinel_count;
}

static void on_connected(void *owner, struct connection *connection)
{
    (void)connection;
    struct sentinels *sentinels = owner;
    const struct connection_setup *setup = sentinels->setup;
    sentinels->logins_left = !setup->password ? 0 : setup->settings->user ? 2 : 1;
    ask_for_master(sentinels);
}

/* A Sentinel that refuses may know Redis's user, or only its password. They are tried one at a
 * time, because Redis 8 leaves a failed AUTH unanswered while it has other replies to write. */
static void log_in_and_ask(struct sentinels *sentinels)
{
    const struct connection_setup *setup = sentinels->setup;
    const char *user = --sentinels->logins_left ? setup->settings->user : NULL;
    greeting_log_in(sentinels->connection, QUESTION_AUTH, user, setup->password);
    ask_for_master(sentinels);
}

static void read_master(struct sentinels *sentinels, struct reader answer)
{
    struct address master;
    struct bytes host = read_sized(&answer);
    if (answer.failed) {
        connection_fail(sentinels->connection,
                        "it knows no master of that name; check redis_master");
    } else if (!address_parse(&master, host, read_sized(&answer))) {
        connection_fail(sentinels->connection, "its answer is no address");
    } else {
        connection_mark_ready(sentinels->connection);
        sentinels->failures = 0;
        sentinels->is_asking = false;
        sentinels->answer(sentinels->owner, &master, NULL);
    }
}

static void on_replied(void *owner, struct connection *connection, struct message *reply,
                       char *error)
{
    struct sentinels *sentinels = owner;
    if (reply->tag == QUESTION_MASTER) {
        if (!error) {
            read_master(sentinels, reader_of(buffer_bytes(&reply->body)));
        } else if (sentinels->logins_left) {
            log_in_and_ask(sentinels);
        } else {
            connection_fail(connection, error_explain(error, sentinels->setup->password).text);
        }
    }
    message_free(reply);
}

static void on_failed(void *owner, const char *cause)
{
    struct sentinels *sentinels = owner;
    const struct redis_settings *settings = sentinels->setup->settings;
    struct problem text = sentinels->causes;
    problem_set(&sentinels->causes, "%s; %s", sentinels->failures ? text.text : "", cause);
    sentinels_try_next(sentinels);
    if (++sentinels->failures < settings->sentinel_count) {
        sentinels_ask(sentinels);
    } else {
        sentinels->failures = 0;
        problem_set(&text, "no Sentinel names the master %s%s", settings->master,
                    sentinels->causes.text);
        sentinels->answer(sentinels->owner, NULL, text.text);
    }
}

static void on_poll(int fd, short what, void *sentinels)
{
    (void)fd;
    (void)what;
    sentinels_ask(sentinels);
}

struct sentinels *sentinels_create(const struct connection_setup *setup, sentinels_answer *answer,
                                   void *owner)
{
    static const struct connection_handlers handlers = {on_connected, on_replied, on_failed};
    struct sentinels *sentinels = malloc(sizeof *sentinels);
    if (!sentinels) {
        return NULL;
    }
    *sentinels = (struct sentinels){.setup = setup, .answer = answer, .owner = owner};
    sentinels->connection = connection_create(setup, &handlers, sentinels);
    event_assign(&sentinels->poll, setup->base, -1, EV_PERSIST, on_poll, sentinels);
    if (!sentinels->connection ||
        event_add(&sentinels->poll, &(struct timeval){0, POLL_MICROSECONDS}) != 0) {
        sentinels_destroy(sentinels);
        return NULL;
    }
    return sentinels;
}

void sentinels_destroy(struct sentinels *sentinels)
{
    if (sentinels) {
        connection_destroy(sentinels->connection);
        event_del(&sentinels->poll);
        free(sentinels);
    }
}
