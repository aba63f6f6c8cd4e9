#include "redis/session.h"

#include "redis/errors.h"
#include "redis/greeting.h"
#include "redis/messages.h"
#include "redis/resp.h"
#include "redis/sentinel.h"

#include <assert.h>
#include <event2/event.h>
#include <event2/event_struct.h>
#include <stdio.h>
#include <stdlib.h>

#define BACKOFF_MIN (50 * MILLISECOND)
#define BACKOFF_MAX SECOND
/* A server that is out of memory lets us in and fails the first write. Only a connection that has
 * lasted this long starts the backoff afresh. */
#define STABLE_SECONDS 3
/* Two nodes may each name the other as the slot's master, until they have talked. */
#define REDIRECTS_MAX 3
#define NODES_REFRESH (30 * SECOND)
#define TAG_SLOTS (-1) /* the tags of the broker's commands are not negative */

enum phase {
    PHASE_BACKOFF,
    PHASE_FINDING, /* asking the Sentinels for the master */
    PHASE_GREETING,
    PHASE_UP,
};

struct session {
    const struct connection_setup *setup;
    struct mailbox *reports;
    struct connection *commands;
    struct connection *blocking;
    struct sentinels *sentinels; /* NULL: none */
    struct event timer;          /* ends the backoff; while up, resets it and refreshes `nodes` */
    enum phase phase;
    nanos backoff;
    uint64_t number;
    struct address seed;   /* the URL's */
    struct address server; /* of this attempt, or else the next */
    struct greeting greeting;
    struct nodes nodes;
    int redirects;          /* in this attempt */
    struct problem warning; /* the last one reported */
    /* Made before LINK_UP, so that no lack of memory can hide the connection's end. */
    struct message *down_report;
};

/* With room for any problem's text. NULL when out of memory. */
static struct message *report_new(enum link_message kind)
{
    struct message *report = message_new((int)kind, 0, 0);
    if (report && !buffer_reserve(&report->body, sizeof(struct problem))) {
        message_free(report);
        return NULL;
    }
    return report;
}

/* Takes the report, which may be NULL. */
static void post(struct session *session, struct message *report, const char *text)
{
    if (report) {
        report->number = session->number;
        buffer_put(&report->body, (struct bytes){text, strnlen(text, sizeof(struct problem))});
        mailbox_post(session->reports, report);
    }
}

/* Cannot fail: libevent's heap of timers has room for all of ours once it holds one. */
static void set_timer(struct session *session, nanos delay)
{
    struct timeval in = {(time_t)(delay / SECOND), (suseconds_t)(delay % SECOND / MICROSECOND)};
    event_add(&session->timer, &in);
}

/* A NULL `cause` is not reported. */
static void go_down(struct session *session, const char *cause)
{
    if (cause) {
        post(session, session->down_report ? session->down_report : report_new(LINK_DOWN), cause);
    }
    session->down_report = NULL;
    connection_close(session->commands);
    connection_close(session->blocking);
    session->phase = PHASE_BACKOFF;
    session->redirects = 0;
    set_timer(session, session->backoff);
    session->backoff = earlier(2 * session->backoff, BACKOFF_MAX);
}

static void go_up(struct session *session)
{
    const struct problem *warning = &session->greeting.warning;
    assert(session->phase == PHASE_GREETING && !session->down_report);
    struct message *up = report_new(LINK_UP);
    session->down_report = report_new(LINK_DOWN);
    if (!up || !session->down_report) {
        message_free(up);
        go_down(session, CAUSE_NO_MEMORY);
        return;
    }
    session->phase = PHASE_UP;
    session->number++;
    set_timer(session, STABLE_SECONDS * SECOND);
    if (warning->text[0] && strcmp(warning->text, session->warning.text) != 0) {
        post(session, report_new(LINK_NOTICE), warning->text);
    }
    problem_set(&session->warning, "%s", warning->text);
    up->tag = session->greeting.is_cluster_mode;
    session->nodes.count = up->tag ? session->nodes.count : 0;
    post(session, up, connection_name(session->commands));
}

static void connect_to_server(struct session *session)
{
    session->phase = PHASE_GREETING;
    connection_open(session->commands,
                    &(struct endpoint){session->server.host, session->server.port});
}

/* Leaves the old server at once, for `cause`: it may go on taking writes for seconds, and they
 * would all be lost. */
static void change_server(struct session *session, const struct address *server, const char *cause)
{
    session->server = *server;
    if (session->phase == PHASE_BACKOFF) {
        session->backoff = BACKOFF_MIN;
        set_timer(session, BACKOFF_MIN);
    } else if (session->phase != PHASE_FINDING) {
        session->backoff = BACKOFF_MIN;
        go_down(session, cause);
    }
}

/* Reports no outage, so a broker that starts goes on waiting for the rooms. */
static void follow_redirect(struct session *session, struct connection *connection)
{
    if (++session->redirects > REDIRECTS_MAX) {
        connection_fail(connection, "the nodes disagree on who has the rooms' slot (MOVED)");
        return;
    }
    connection_close(session->commands);
    connection_close(session->blocking);
    session->server = session->greeting.master;
    connect_to_server(session);
}

static void on_timer(int fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct session *session = context;
    if (session->phase == PHASE_UP) {
        session->backoff = BACKOFF_MIN;
        if (session->nodes.count) {
            set_timer(session, NODES_REFRESH);
            connection_say(session->commands, TAG_SLOTS,
                           (const char *[]){"CLUSTER", "SLOTS", NULL});
        }
    } else if (atomic_load(&session->reports->newest)) {
        /* The broker has not taken the last report, and more attempts would pile them up. */
        set_timer(session, BACKOFF_MIN);
    } else if (session->sentinels) {
        session->phase = PHASE_FINDING;
        sentinels_ask(session->sentinels);
    } else {
        connect_to_server(session);
    }
}

static void on_connected(void *owner, struct connection *connection)
{
    struct session *session = owner;
    bool is_announced = !session->sentinels && !address_equal(&session->server, &session->seed);
    session->greeting = (struct greeting){connection, session->setup, &session->server,
                                          &session->nodes, .is_announced = is_announced};
    greeting_send(&session->greeting);
}

static void greet_on(struct session *session, struct connection *connection,
                     enum greeting_result result)
{
    if (result == GREETING_MOVED) {
        follow_redirect(session, connection);
    } else if (result == GREETING_DONE) {
        connection_mark_ready(connection);
        if (connection == session->commands) {
            connection_open_beside(session->blocking, connection);
        } else {
            go_up(session);
        }
    }
}

static void on_replied(void *owner, struct connection *connection, struct message *reply,
                       char *error)
{
    struct session *session = owner;
    if (session->phase != PHASE_UP) {
        greet_on(session, connection, greeting_check(&session->greeting, reply, error));
    } else if (reply->tag == TAG_SLOTS) {
        if (!error) {
            nodes_learn(&session->nodes, reader_of(buffer_bytes(&reply->body)), &session->server);
        }
    } else if (error) {
        connection_fail(connection, error_explain(error, session->setup->password).text);
    } else {
        reply->number = session->number;
        mailbox_post(session->reports, reply);
        return;
    }
    message_free(reply);
}

static void on_failed(void *owner, const char *cause)
{
    struct session *session = owner;
    bool is_greeting = session->phase == PHASE_GREETING;
    if (!session->sentinels) {
        /* The log would get a line from each node in turn, for as long as the cluster is down. */
        if (is_greeting && !session->redirects &&
            !address_equal(&session->server, &session->seed)) {
            cause = NULL;
        }
        session->server = nodes_next(&session->nodes, &session->seed, &session->server);
    } else if (is_greeting) {
        sentinels_try_next(session->sentinels);
    }
    go_down(session, cause);
}

static void on_sentinel_answer(void *owner, const struct address *master, const char *cause)
{
    struct session *session = owner;
    if (master && !address_equal(master, &session->server)) {
        struct problem failover;
        problem_set(&failover, "failover: Sentinel names %s:%d as the new master", master->host,
                    master->port);
        change_server(session, master, failover.text);
    }
    /* In any other phase, Sentinels that fail do no harm. */
    if (session->phase == PHASE_FINDING && master) {
        connect_to_server(session);
    } else if (session->phase == PHASE_FINDING) {
        go_down(session, cause);
    }
}

void session_send(struct session *session, struct message *command)
{
    if (session->phase != PHASE_UP || command->number != session->number) {
        message_free(command);
    } else {
        connection_send(command->kind == LINK_BLOCKING_COMMAND ? session->blocking
                                                               : session->commands,
                        command);
    }
}

struct session *session_create(const struct connection_setup *setup, struct mailbox *reports)
{
    static const struct connection_handlers handlers = {on_connected, on_replied, on_failed};
    struct session *session = malloc(sizeof *session);
    if (!session) {
        return NULL;
    }
    *session = (struct session){.setup = setup, .reports = reports, .backoff = BACKOFF_MIN};
    session->commands = connection_create(setup, &handlers, session);
    session->blocking = connection_create(setup, &handlers, session);
    const struct endpoint *url = &setup->settings->server;
    snprintf(session->seed.host, sizeof session->seed.host, "%s", url->host ? url->host : "");
    session->seed.port = url->port;
    session->server = session->seed;
    event_assign(&session->timer, setup->base, -1, 0, on_timer, session);
    bool has_sentinels = setup->settings->sentinel_count > 0;
    if (has_sentinels) {
        session->sentinels = sentinels_create(setup, on_sentinel_answer, session);
    }
    if (!session->commands || !session->blocking || (has_sentinels && !session->sentinels)) {
        session_destroy(session);
        return NULL;
    }
    set_timer(session, 0);
    return session;
}

void session_destroy(struct session *session)
{
    if (session) {
        sentinels_destroy(session->sentinels);
        connection_destroy(session->commands);
        connection_destroy(session->blocking);
        event_del(&session->timer);
        message_free(session->down_report);
        free(session);
    }
}
