#include "redis/lane.h"

#include "redis/errors.h"
#include "redis/lookup.h"
#include "redis/messages.h"
#include "redis/protocol.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <linux/sockios.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/un.h>
#include <unistd.h>

/* Silence is counted in ticks, not read off a clock. However long our own process was paused,
 * that makes one tick, and is not held against the server. */
#define TICK_MICROSECONDS 100000
#define ANSWER_TICKS 15
#define BLOCKING_TICKS 10
#define LOOKUP_TICKS 60 /* the resolver turns to its second server after 5 s */

/* Redis is silent for seconds while it builds a huge reply, and asking again would never end. So a
 * server that greets us promptly and then times out, time after time, is given longer. */
#define STRIKES_MAX 8
#define STRIKE_MEMORY_TICKS 600

#define TRANSFER_SIZE ((size_t)256 * 1024)
#define NO_MEMORY "this broker is out of memory"

enum stage {
    STAGE_CLOSED,
    STAGE_LOOKUP,
    STAGE_CONNECT,
    STAGE_TLS,
    STAGE_UNHEARD, /* connected, but nothing has come yet */
    STAGE_HEARD,
};

struct lane {
    const struct lane_setup *setup;
    const struct lane_handlers *handlers;
    void *owner;
    struct event *ticker;
    struct event *aftermath; /* acts on a failure once the stack has unwound */

    char host[NI_MAXHOST];
    char name[NI_MAXHOST + 16];
    struct addresses addresses;
    size_t tried;
    struct problem cause; /* from the address that got furthest */
    enum stage cause_stage;

    int strikes; /* timeouts of settled connections, each soon after the last */
    int ticks_until_pardon;

    enum stage stage;
    bool is_settled;
    int silent_ticks;
    struct event *waiting; /* for the look-up or the connect; owns its descriptor */
    struct bufferevent *stream;
    struct reply_parser parser;
    /* Unanswered commands, each to carry its own reply. Meanwhile `number` is the value of
     * `queued` at the command's end. */
    struct message *oldest;
    struct message *newest;
    int64_t queued;    /* bytes of commands */
    int64_t delivered; /* how many of them had reached the server at the last tick */
};

/* Leaves the descriptor to the caller. */
static void stop_waiting(struct lane *lane)
{
    event_free(lane->waiting);
    lane->waiting = NULL;
}

void lane_close(struct lane *lane)
{
    if (lane->waiting) {
        int fd = event_get_fd(lane->waiting);
        stop_waiting(lane);
        close(fd);
    }
    if (lane->stream) {
        bufferevent_free(lane->stream);
        lane->stream = NULL;
    }
    event_del(lane->aftermath);
    reply_parser_free(&lane->parser);
    message_free_all(lane->oldest);
    lane->oldest = lane->newest = NULL;
    lane->queued = lane->delivered = 0;
    lane->stage = STAGE_CLOSED;
    lane->is_settled = false;
}

void lane_fail(struct lane *lane, const char *cause)
{
    if (lane->stage == STAGE_CLOSED) {
        return;
    }
    if (lane->stage > lane->cause_stage) {
        lane->cause_stage = lane->stage;
        problem_set(&lane->cause, "%s: %s", lane->name, cause);
    }
    lane_close(lane);
    event_active(lane->aftermath, 0, 0);
}

void lane_fail_on_error(struct lane *lane, const struct message *reply)
{
    struct problem cause;
    error_explain(buffer_bytes(&reply->body), lane->setup->password, &cause);
    lane_fail(lane, cause.text);
}

static void fail_because(struct lane *lane, const char *what, const char *reason)
{
    struct problem cause;
    problem_set(&cause, "%s (%s)", what, reason);
    lane_fail(lane, cause.text);
}

static void fail_on_protocol(struct lane *lane, enum protocol_result result)
{
    lane_fail(lane, result == PROTOCOL_NO_MEMORY   ? NO_MEMORY
                    : result == PROTOCOL_TOO_LARGE ? "a command or a reply is too large"
                                                   : "it does not speak the Redis protocol");
}

static void enter(struct lane *lane, enum stage stage)
{
    lane->stage = stage;
    lane->silent_ticks = 0;
    if (stage == STAGE_UNHEARD) {
        lane->handlers->connected(lane->owner, lane);
    }
}

void lane_send(struct lane *lane, struct message *command)
{
    if (lane->stage < STAGE_UNHEARD) {
        message_free(command);
        return;
    }
    struct evbuffer *output = bufferevent_get_output(lane->stream);
    size_t before = evbuffer_get_length(output);
    enum protocol_result result = protocol_put_command(output, &command->body);
    if (result != PROTOCOL_DONE) {
        message_free(command);
        fail_on_protocol(lane, result);
        return;
    }
    lane->queued += (int64_t)(evbuffer_get_length(output) - before);
    buffer_free(&command->body);
    command->number = (uint64_t)lane->queued;
    command->next = NULL;
    *(lane->oldest ? &lane->newest->next : &lane->oldest) = command;
    lane->newest = command;
}

void lane_say(struct lane *lane, int tag, const char *const *words)
{
    struct message *command = message_new(LINK_COMMAND, tag, 0);
    if (!command) {
        lane_fail(lane, NO_MEMORY);
        return;
    }
    for (; *words; words++) {
        buffer_put_sized(&command->body, bytes_of(*words));
    }
    lane_send(lane, command);
}

/* Takes the body. */
static void hand_over(struct lane *lane, struct buffer body, bool is_error)
{
    struct message *reply = lane->oldest;
    if (!reply) {
        buffer_free(&body);
        fail_on_protocol(lane, PROTOCOL_GARBAGE);
        return;
    }
    lane->oldest = reply->next;
    *reply = (struct message){.kind = LINK_REPLY, .tag = reply->tag, .body = body};
    lane->handlers->replied(lane->owner, lane, reply, is_error);
}

static void take_input(struct lane *lane, struct bytes input)
{
    enum protocol_result result = reply_parser_feed(&lane->parser, input);
    while (result == PROTOCOL_DONE) {
        struct buffer body;
        bool is_error;
        /* If a handler closes the lane, the parser is empty, and the loop ends. */
        result = reply_parser_next(&lane->parser, &body, &is_error);
        if (result == PROTOCOL_DONE) {
            hand_over(lane, body, is_error);
        }
    }
    if (result != PROTOCOL_INCOMPLETE) {
        fail_on_protocol(lane, result);
    }
}

static void on_input(struct bufferevent *stream, void *context)
{
    struct lane *lane = context;
    struct evbuffer *input = bufferevent_get_input(stream);
    size_t arrived = evbuffer_get_length(input);
    enter(lane, STAGE_HEARD);
    for (size_t size; lane->stream == stream && (size = evbuffer_get_contiguous_space(input));) {
        take_input(lane, (struct bytes){(char *)evbuffer_pullup(input, (ssize_t)size), size});
        evbuffer_drain(input, size);
    }
    /* libevent 2.1 reads a socket 4 KB at a time, at three system calls each. It will meet an
     * error or the end for itself. */
    if (lane->stream == stream && !lane->setup->tls && arrived >= 4096) {
        char more[TRANSFER_SIZE / 4];
        ssize_t size = recv(bufferevent_getfd(stream), more, sizeof more, 0);
        if (size > 0) {
            take_input(lane, (struct bytes){more, (size_t)size});
        }
    }
}

static void on_stream_event(struct bufferevent *stream, short what, void *context)
{
    struct lane *lane = context;
    int error = what & BEV_EVENT_ERROR ? errno : 0;
    struct problem cause;
    if (what & BEV_EVENT_CONNECTED) {
        enter(lane, STAGE_UNHEARD);
    } else if (lane->setup->tls && lane->stage == STAGE_UNHEARD) {
        /* TLS 1.3 refuses a client only now, and it is chance whether we see its alert. */
        lane_fail(lane, "it hung up after the TLS handshake; check redis_certfile and its key");
    } else if (lane->setup->tls && tls_explain(stream, &cause)) {
        lane_fail(lane, cause.text);
    } else if (error == ENOMEM) {
        lane_fail(lane, NO_MEMORY);
    } else if (lane->stage == STAGE_UNHEARD) {
        lane_fail(lane, "it hung up without a word; if it wants TLS, use rediss://");
    } else {
        lane_fail(lane, "the connection was closed");
    }
}

/* Takes the descriptor. */
static void start_stream(struct lane *lane, int fd)
{
    const struct lane_setup *setup = lane->setup;
    lane->stream = setup->tls ? tls_connect(setup->tls, setup->base, fd, lane->host)
                              : bufferevent_socket_new(setup->base, fd, BEV_OPT_CLOSE_ON_FREE);
    if (!lane->stream) {
        close(fd);
        lane_fail(lane, NO_MEMORY);
        return;
    }
    bufferevent_setcb(lane->stream, on_input, NULL, on_stream_event, lane);
    bufferevent_set_max_single_write(lane->stream, TRANSFER_SIZE);
    if (bufferevent_enable(lane->stream, EV_READ | EV_WRITE) != 0) {
        lane_fail(lane, NO_MEMORY);
        return;
    }
    enter(lane, setup->tls ? STAGE_TLS : STAGE_UNHEARD);
}

/* Takes the descriptor. */
static void wait_for(struct lane *lane, int fd, short what, event_callback_fn then)
{
    lane->waiting = event_new(lane->setup->base, fd, what, then, lane);
    if (!lane->waiting) {
        close(fd);
    }
    if (!lane->waiting || event_add(lane->waiting, NULL) != 0) {
        lane_fail(lane, NO_MEMORY);
    }
}

static void on_connect(int fd, short what, void *context)
{
    (void)what;
    struct lane *lane = context;
    int error = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error) {
        fail_because(lane, "cannot connect", strerror(error));
    } else {
        stop_waiting(lane);
        start_stream(lane, fd);
    }
}

static void connect_next(struct lane *lane)
{
    const struct address *address = &lane->addresses.items[lane->tried++];
    enter(lane, STAGE_CONNECT);
    int fd = socket(address->socket.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        fail_because(lane, "cannot connect", strerror(errno));
        return;
    }
    if (address->socket.ss_family != AF_UNIX) {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
    if (connect(fd, (const struct sockaddr *)&address->socket, address->size) == 0 ||
        errno == EINPROGRESS) {
        wait_for(lane, fd, EV_WRITE, on_connect);
    } else {
        fail_because(lane, "cannot connect", strerror(errno));
        close(fd);
    }
}

static void on_lookup(int fd, short what, void *context)
{
    (void)what;
    struct lane *lane = context;
    lookup_read(fd, &lane->addresses);
    if (lane->addresses.error) {
        fail_because(lane, "cannot look up the name", gai_strerror(lane->addresses.error));
    } else {
        lane_close(lane);
        connect_next(lane);
    }
}

static void on_aftermath(int fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct lane *lane = context;
    if (lane->tried < lane->addresses.count) {
        connect_next(lane);
    } else {
        lane->handlers->failed(lane->owner, lane->cause.text);
    }
}

/* Whether more of the oldest command has reached the server. Later ones do not count, because the
 * kernel goes on accepting them for a frozen server. */
static bool is_uploading(struct lane *lane)
{
    int in_kernel = 0;
    ioctl(bufferevent_getfd(lane->stream), SIOCOUTQ, &in_kernel);
    int64_t before = lane->delivered;
    lane->delivered = lane->queued - in_kernel -
                      (int64_t)evbuffer_get_length(bufferevent_get_output(lane->stream));
    return lane->delivered > before && before < (int64_t)lane->oldest->number;
}

static int patience(const struct lane *lane)
{
    if (!lane->is_settled) {
        return lane->stage == STAGE_LOOKUP ? LOOKUP_TICKS : ANSWER_TICKS;
    }
    return ANSWER_TICKS * (lane->strikes ? lane->strikes : 1) +
           (lane->oldest->kind == LINK_BLOCKING_COMMAND ? BLOCKING_TICKS : 0);
}

static void time_out(struct lane *lane)
{
    if (lane->is_settled) {
        lane->strikes += lane->strikes < STRIKES_MAX;
        lane->ticks_until_pardon = STRIKE_MEMORY_TICKS;
    }
    lane_fail(lane, lane->stage == STAGE_LOOKUP ? "cannot look up the name (DNS is silent)"
                    : lane->stage == STAGE_TLS  ? "it does not answer the TLS handshake"
                                                : "it does not answer");
}

static void on_tick(int fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct lane *lane = context;
    if (lane->strikes && --lane->ticks_until_pardon == 0) {
        lane->strikes = 0;
    }
    bool is_connected = lane->stage >= STAGE_UNHEARD;
    if (lane->stage == STAGE_CLOSED || (is_connected && (!lane->oldest || is_uploading(lane)))) {
        lane->silent_ticks = 0;
    } else if (++lane->silent_ticks >= patience(lane)) {
        time_out(lane);
    }
}

void lane_settle(struct lane *lane)
{
    lane->is_settled = true;
    lane->addresses.count = lane->tried;
    lane->cause_stage = STAGE_CLOSED;
}

static void forget_addresses(struct lane *lane)
{
    lane->addresses.count = lane->tried = 0;
    lane->cause_stage = STAGE_CLOSED;
}

static void open_unix_socket(struct lane *lane, const char *path)
{
    struct sockaddr_un socket = {.sun_family = AF_UNIX};
    snprintf(lane->name, sizeof lane->name, "%s", path);
    if (strlen(path) >= sizeof socket.sun_path) {
        fail_because(lane, "cannot connect", strerror(ENAMETOOLONG));
        return;
    }
    memcpy(socket.sun_path, path, strlen(path));
    memcpy(&lane->addresses.items[0].socket, &socket, sizeof socket);
    lane->addresses.items[0].size = sizeof socket;
    connect_next(lane);
}

void lane_open(struct lane *lane, const struct endpoint *server)
{
    forget_addresses(lane);
    enter(lane, STAGE_LOOKUP);
    if (!server) {
        open_unix_socket(lane, lane->setup->settings->unix_path);
        return;
    }
    snprintf(lane->host, sizeof lane->host, "%s", server->host);
    snprintf(lane->name, sizeof lane->name, strchr(server->host, ':') ? "[%s]:%d" : "%s:%d",
             server->host, server->port);
    int fd = lookup_start(server);
    if (fd < 0) {
        fail_because(lane, "cannot connect", strerror(errno));
    } else {
        wait_for(lane, fd, EV_READ, on_lookup);
    }
}

void lane_open_beside(struct lane *lane, const struct lane *other)
{
    forget_addresses(lane);
    memcpy(lane->host, other->host, sizeof lane->host);
    memcpy(lane->name, other->name, sizeof lane->name);
    lane->addresses.items[0] = other->addresses.items[other->tried - 1];
    connect_next(lane);
}

const char *lane_name(const struct lane *lane)
{
    return lane->name;
}

struct lane *lane_create(const struct lane_setup *setup, const struct lane_handlers *handlers,
                         void *owner)
{
    struct lane *lane = malloc(sizeof *lane);
    if (!lane) {
        return NULL;
    }
    *lane = (struct lane){.setup = setup, .handlers = handlers, .owner = owner};
    lane->aftermath = event_new(setup->base, -1, 0, on_aftermath, lane);
    if (!lane->aftermath) {
        free(lane);
        return NULL;
    }
    lane->ticker = event_new(setup->base, -1, EV_PERSIST, on_tick, lane);
    if (!lane->ticker || event_add(lane->ticker, &(struct timeval){0, TICK_MICROSECONDS}) != 0) {
        lane_destroy(lane);
        return NULL;
    }
    return lane;
}

void lane_destroy(struct lane *lane)
{
    if (lane) {
        lane_close(lane);
        event_free(lane->aftermath);
        if (lane->ticker) {
            event_free(lane->ticker);
        }
        free(lane);
    }
}
