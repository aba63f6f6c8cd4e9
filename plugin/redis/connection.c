#include "redis/connection.h"

#include "redis/dialer.h"
#include "redis/messages.h"
#include "redis/resp.h"

#include <assert.h>
#include <errno.h>
#include <linux/sockios.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Silence is counted in ticks, where libevent's timeouts would read the clock. However long this
 * process was paused, that makes one tick, and is not held against the server. */
#define TICK_MICROSECONDS 100000
#define ANSWER_TICKS 15
#define BLOCKING_TICKS 10

/* Redis is silent for seconds while it builds a huge reply, and asking again would never end. So
 * the timeout grows with each one that follows another within a minute. */
#define TIMEOUTS_MAX 8
#define TIMEOUT_MEMORY_TICKS 600

#define WRITE_SIZE ((size_t)256 * 1024)

enum stage {
    STAGE_CLOSED,
    STAGE_DIALING,
    STAGE_TLS,
    STAGE_CONNECTED, /* and nothing has come yet */
    STAGE_HEARD,
    STAGE_READY, /* the owner has accepted the server */
};

struct connection {
    const struct connection_setup *setup;
    const struct connection_handlers *handlers;
    void *owner;
    char host[NI_MAXHOST];
    char name[NI_MAXHOST + 16];
    struct dialer dialer;
    enum stage stage;
    struct bufferevent *stream;
    struct resp_parser parser;

    /* Unanswered commands, each to carry its own reply. Meanwhile `number` is the value of
     * `queued` at the command's end. */
    struct message *oldest;
    struct message *newest;
    int64_t queued;    /* bytes of commands */
    int64_t delivered; /* how many of them had reached the server at the last tick */

    struct event ticker;
    int silent_ticks;
    int recent_timeouts;
    int ticks_until_forgotten;

    struct event failure; /* acts on a failure once the stack has unwound */
    struct problem cause; /* from the address that got furthest */
    enum stage furthest;
};

void connection_close(struct connection *connection)
{
    dial_cancel(&connection->dialer);
    if (connection->stream) {
        bufferevent_free(connection->stream);
        connection->stream = NULL;
    }
    event_del(&connection->failure);
    resp_parser_free(&connection->parser);
    message_free_all(connection->oldest);
    connection->oldest = connection->newest = NULL;
    connection->queued = connection->delivered = 0;
    connection->stage = STAGE_CLOSED;
}

void connection_fail(struct connection *connection, const char *cause)
{
    if (connection->stage == STAGE_CLOSED) {
        return;
    }
    if (connection->stage > connection->furthest) {
        connection->furthest = connection->stage;
        problem_set(&connection->cause, "%s: %s", connection->name, cause);
    }
    connection_close(connection);
    event_active(&connection->failure, 0, 0);
}

static void on_failure(int fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct connection *connection = context;
    connection->stage = STAGE_DIALING;
    if (connection->furthest == STAGE_READY || !dial_next_address(&connection->dialer)) {
        connection->stage = STAGE_CLOSED;
        connection->handlers->failed(connection->owner, connection->cause.text);
    }
}

void connection_send(struct connection *connection, struct message *command)
{
    if (connection->stage < STAGE_CONNECTED) {
        message_free(command);
        return;
    }
    struct evbuffer *output = bufferevent_get_output(connection->stream);
    size_t before = evbuffer_get_length(output);
    const char *cause = resp_write(output, &command->body);
    connection->queued += (int64_t)(evbuffer_get_length(output) - before);
    buffer_free(&command->body);
    command->number = (uint64_t)connection->queued;
    command->next = NULL;
    *(connection->oldest ? &connection->newest->next : &connection->oldest) = command;
    connection->newest = command;
    if (cause) {
        connection_fail(connection, cause);
    }
}

void connection_say(struct connection *connection, int tag, const char *const *words)
{
    struct message *command = message_new(LINK_COMMAND, tag, 0);
    if (!command) {
        connection_fail(connection, CAUSE_NO_MEMORY);
        return;
    }
    for (; *words; words++) {
        buffer_put_sized(&command->body, bytes_of(*words));
    }
    connection_send(connection, command);
}

static void on_input(struct bufferevent *stream, void *context)
{
    struct connection *connection = context;
    connection->stage = connection->stage == STAGE_READY ? STAGE_READY : STAGE_HEARD;
    connection->silent_ticks = 0;
    struct buffer body;
    bool is_error;
    while (connection->stream && /* a handler may close it */
           resp_read(&connection->parser, bufferevent_get_input(stream), &body, &is_error)) {
        struct message *reply = connection->oldest;
        if (!reply) {
            buffer_free(&body);
            connection_fail(connection, CAUSE_NOT_RESP);
            return;
        }
        connection->oldest = reply->next;
        *reply = (struct message){.kind = LINK_REPLY, .tag = reply->tag, .body = body};
        connection->handlers->replied(connection->owner, connection, reply,
                                      is_error ? body.data : NULL);
    }
    if (connection->parser.cause) {
        connection_fail(connection, connection->parser.cause);
    }
}

static void on_stream_event(struct bufferevent *stream, short what, void *context)
{
    struct connection *connection = context;
    int error = what & BEV_EVENT_ERROR ? errno : 0;
    struct problem cause;
    if (what & BEV_EVENT_CONNECTED) {
        connection->stage = STAGE_CONNECTED;
        connection->silent_ticks = 0;
        connection->handlers->connected(connection->owner, connection);
    } else if (connection->setup->tls && connection->stage == STAGE_CONNECTED) {
        /* TLS 1.3 refuses a client only now, and its alert may be lost as the socket closes. */
        connection_fail(connection,
                        "it hung up after the TLS handshake; check redis_certfile and its key");
    } else if (connection->setup->tls && tls_explain(stream, &cause)) {
        connection_fail(connection, cause.text);
    } else if (error == ENOMEM) {
        connection_fail(connection, CAUSE_NO_MEMORY);
    } else if (connection->stage == STAGE_CONNECTED) {
        connection_fail(connection, "it hung up without a word; if it wants TLS, use rediss://");
    } else {
        connection_fail(connection, "the connection was closed");
    }
}

static void on_dialed(void *context, int fd)
{
    struct connection *connection = context;
    const struct connection_setup *setup = connection->setup;
    assert(connection->stage == STAGE_DIALING && !connection->stream);
    connection->stream = setup->tls
                             ? tls_connect(setup->tls, setup->base, fd, connection->host)
                             : bufferevent_socket_new(setup->base, fd, BEV_OPT_CLOSE_ON_FREE);
    if (!connection->stream) {
        close(fd);
        connection_fail(connection, CAUSE_NO_MEMORY);
        return;
    }
    bufferevent_setcb(connection->stream, on_input, NULL, on_stream_event, connection);
    bufferevent_set_max_single_write(connection->stream, WRITE_SIZE);
    if (bufferevent_enable(connection->stream, EV_READ | EV_WRITE) != 0) {
        connection_fail(connection, CAUSE_NO_MEMORY);
    } else if (setup->tls) {
        connection->stage = STAGE_TLS;
        connection->silent_ticks = 0;
    } else {
        on_stream_event(connection->stream, BEV_EVENT_CONNECTED, connection);
    }
}

static void on_dial_failed(void *connection, const char *cause)
{
    connection_fail(connection, cause);
}

/* Whether more of the oldest command has reached the server. Later ones do not count, because the
 * kernel goes on accepting them for a frozen server. */
static bool is_uploading(struct connection *connection)
{
    int in_kernel = 0;
    ioctl(bufferevent_getfd(connection->stream), SIOCOUTQ, &in_kernel);
    size_t in_buffer = evbuffer_get_length(bufferevent_get_output(connection->stream));
    int64_t before = connection->delivered;
    connection->delivered = connection->queued - in_kernel - (int64_t)in_buffer;
    return connection->delivered > before && before < (int64_t)connection->oldest->number;
}

static int timeout_ticks(const struct connection *connection)
{
    if (connection->stage != STAGE_READY) {
        return ANSWER_TICKS;
    }
    return ANSWER_TICKS * (connection->recent_timeouts ? connection->recent_timeouts : 1) +
           (connection->oldest->kind == LINK_BLOCKING_COMMAND ? BLOCKING_TICKS : 0);
}

static void on_tick(int fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct connection *connection = context;
    if (connection->recent_timeouts && --connection->ticks_until_forgotten == 0) {
        connection->recent_timeouts = 0;
    }
    bool is_in_handshake = connection->stage == STAGE_TLS;
    if (!is_in_handshake && (!connection->oldest || is_uploading(connection))) {
        connection->silent_ticks = 0;
    } else if (++connection->silent_ticks >= timeout_ticks(connection)) {
        if (connection->stage == STAGE_READY) {
            connection->recent_timeouts += connection->recent_timeouts < TIMEOUTS_MAX;
            connection->ticks_until_forgotten = TIMEOUT_MEMORY_TICKS;
        }
        connection_fail(connection, is_in_handshake ? "it does not answer the TLS handshake"
                                                    : "it does not answer");
    }
}

void connection_open(struct connection *connection, const struct endpoint *server)
{
    assert(connection->stage == STAGE_CLOSED);
    const char *path = connection->setup->settings->unix_path;
    connection->stage = STAGE_DIALING;
    connection->furthest = STAGE_CLOSED;
    snprintf(connection->host, sizeof connection->host, "%s", server->host);
    if (!*server->host) {
        snprintf(connection->name, sizeof connection->name, "%s", path);
        dial_path(&connection->dialer, path);
    } else {
        snprintf(connection->name, sizeof connection->name,
                 strchr(server->host, ':') ? "[%s]:%d" : "%s:%d", server->host, server->port);
        dial_host(&connection->dialer, server);
    }
}

void connection_open_beside(struct connection *connection, const struct connection *other)
{
    if (!*other->host) {
        connection_open(connection, &(struct endpoint){"", 0});
        return;
    }
    connection->stage = STAGE_DIALING;
    connection->furthest = STAGE_CLOSED;
    memcpy(connection->host, other->host, sizeof connection->host);
    memcpy(connection->name, other->name, sizeof connection->name);
    dial_same_address(&connection->dialer, &other->dialer);
}

void connection_mark_ready(struct connection *connection)
{
    assert(connection->stage >= STAGE_HEARD);
    connection->stage = STAGE_READY;
}

const char *connection_name(const struct connection *connection)
{
    return connection->name;
}

struct connection *connection_create(const struct connection_setup *setup,
                                     const struct connection_handlers *handlers, void *owner)
{
    struct connection *connection = malloc(sizeof *connection);
    if (!connection) {
        return NULL;
    }
    *connection = (struct connection){.setup = setup, .handlers = handlers, .owner = owner};
    connection->dialer =
        (struct dialer){setup->base, on_dialed, on_dial_failed, .owner = connection};
    event_assign(&connection->failure, setup->base, -1, 0, on_failure, connection);
    event_assign(&connection->ticker, setup->base, -1, EV_PERSIST, on_tick, connection);
    if (event_add(&connection->ticker, &(struct timeval){0, TICK_MICROSECONDS}) != 0) {
        free(connection);
        return NULL;
    }
    return connection;
}

void connection_destroy(struct connection *connection)
{
    if (connection) {
        connection_close(connection);
        event_del(&connection->ticker);
        free(connection);
    }
}
