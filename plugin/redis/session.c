#include "redis/session.h"

#include "redis/greeting.h"
#include "redis/messages.h"
#include "redis/sentinel.h"

#include <event2/event.h>
#include <stdlib.h>

#define REST_MIN (50 * MILLISECOND)
#define REST_MAX SECOND
/* A server that is out of memory lets us in and fails the first write. Only a connection that has
 * lasted this long starts the backoff afresh. */
#define PROVEN_SECONDS 3

enum phase {
    PHASE_RESTING,
    PHASE_FINDING,
    PHASE_GREETING,
    PHASE_UP,
};

struct session {
    const struct lane_setup *setup;
    struct mailbox *reports;
    struct lane *commands;
    struct lane *blocking;
    struct sentinels *sentinels; /* NULL: none */
    struct event *timer;         /* ends a rest, or proves a connection */
    enum phase phase;
    nanos rest;
    uint64_t number;
    struct problem master;  /* as a Sentinel named it */
    struct problem warning; /* the last one reported */
    /* Made before LINK_UP, so that no lack of memory can hide the connection's end. */
    struct message *farewell;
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
    event_add(session->timer, &(struct timeval){delay / SECOND, delay % SECOND / MICROSECOND});
}

static void go_down(struct session *session, const char *cause)
{
    post(session, session->farewell ? session->farewell : report_new(LINK_DOWN), cause);
    session->farewell = NULL;
    lane_close(session->commands);
    lane_close(session->blocking);
    session->phase = PHASE_RESTING;
    set_timer(session, session->rest);
    session->rest = earlier(2 * session->rest, REST_MAX);
}

static void go_up(struct session *session, const struct problem *warning)
{
    struct message *up = report_new(LINK_UP);
    session->farewell = report_new(LINK_DOWN);
    if (!up || !session->farewell) {
        message_free(up);
        go_down(session, "this broker is out of memory");
        return;
    }
    session->phase = PHASE_UP;
    session->number++;
    set_timer(session, PROVEN_SECONDS * SECOND);
    if (warning->text[0] && strcmp(warning->text, session->warning.text) != 0) {
        post(session, report_new(LINK_NOTICE), warning->text);
    }
    problem_set(&session->warning, "%s", warning->text);
    post(session, up, lane_name(session->commands));
}

static void connect_to(struct session *session, const struct endpoint *server)
{
    session->phase = PHASE_GREETING;
    lane_open(session->commands, server);
}

static void on_timer(int fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct session *session = context;
    const struct redis_settings *settings = session->setup->settings;
    if (session->phase == PHASE_UP) {
        session->rest = REST_MIN;
    } else if (atomic_load(&session->reports->newest)) {
        set_timer(session, REST_MIN); /* nobody is reading: more attempts would pile up reports */
    } else if (session->sentinels) {
        session->phase = PHASE_FINDING;
        sentinels_ask(session->sentinels);
    } else {
        connect_to(session, settings->unix_path ? NULL : &settings->server);
    }
}

static void on_connected(void *owner, struct lane *lane)
{
    const struct session *session = owner;
    greeting_send(lane, session->setup);
}

static void on_replied(void *owner, struct lane *lane, struct message *reply, bool is_error)
{
    struct session *session = owner;
    struct problem warning;
    if (session->phase == PHASE_UP && !is_error) {
        reply->number = session->number;
        mailbox_post(session->reports, reply);
        return;
    }
    if (session->phase == PHASE_UP) {
        lane_fail_on_error(lane, reply);
    } else if (greeting_hear(lane, reply, is_error, &warning)) {
        lane_settle(lane);
        if (lane == session->commands) {
            lane_open_beside(session->blocking, lane);
        } else {
            go_up(session, &warning);
        }
    }
    message_free(reply);
}

static void on_lane_failed(void *owner, const char *cause)
{
    struct session *session = owner;
    if (session->sentinels && session->phase == PHASE_GREETING) {
        sentinels_doubt(session->sentinels);
    }
    go_down(session, cause);
}

static void on_master_named(void *owner, const struct endpoint *master)
{
    struct session *session = owner;
    struct problem name;
    problem_set(&name, "%s:%d", master->host, master->port);
    if (session->phase != PHASE_FINDING && strcmp(name.text, session->master.text) != 0) {
        session->rest = REST_MIN;
        if (session->phase == PHASE_RESTING) {
            set_timer(session, REST_MIN);
        } else {
            /* The old master may go on taking writes for seconds, and they will all be lost. */
            struct problem cause;
            problem_set(&cause, "failover: Sentinel names %s as the new master", name.text);
            go_down(session, cause.text);
        }
    }
    session->master = name;
    if (session->phase == PHASE_FINDING) {
        connect_to(session, master);
    }
}

/* A working connection does not need the Sentinels. */
static void on_sentinels_failed(void *owner, const char *cause)
{
    struct session *session = owner;
    if (session->phase == PHASE_FINDING) {
        go_down(session, cause);
    }
}

void session_send(struct session *session, struct message *command)
{
    if (session->phase != PHASE_UP || command->number != session->number) {
        message_free(command);
    } else {
        lane_send(command->kind == LINK_BLOCKING_COMMAND ? session->blocking : session->commands,
                  command);
    }
}

struct session *session_create(const struct lane_setup *setup, struct mailbox *reports)
{
    static const struct lane_handlers lane_handlers = {on_connected, on_replied, on_lane_failed};
    static const struct sentinel_handlers sentinel_handlers = {on_master_named,
                                                               on_sentinels_failed};
    struct session *session = malloc(sizeof *session);
    if (!session) {
        return NULL;
    }
    *session = (struct session){.setup = setup, .reports = reports, .rest = REST_MIN};
    session->commands = lane_create(setup, &lane_handlers, session);
    session->blocking = lane_create(setup, &lane_handlers, session);
    session->timer = event_new(setup->base, -1, 0, on_timer, session);
    bool has_sentinels = setup->settings->sentinel_count > 0;
    if (has_sentinels) {
        session->sentinels = sentinels_create(setup, &sentinel_handlers, session);
    }
    if (!session->commands || !session->blocking || !session->timer ||
        (has_sentinels && !session->sentinels)) {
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
        lane_destroy(session->commands);
        lane_destroy(session->blocking);
        if (session->timer) {
            event_free(session->timer);
        }
        message_free(session->farewell);
        free(session);
    }
}
