/* One connection to a Redis or a Sentinel: commands out, replies back in order, and a timeout.
 * For the link's thread, but for create and destroy while that thread does not run. */
#pragma once

#include "base/message.h"
#include "redis/tls.h"

struct connection;

/* What all connections of a link share. */
struct connection_setup {
    struct event_base *base;
    const struct redis_settings *settings;
    SSL_CTX *tls;         /* NULL: none */
    const char *password; /* NULL: none */
};

/* Called from the event loop, never from within a function below. They must not destroy it. */
struct connection_handlers {
    /* Commands can now be sent. Called again if it moves on to another address. */
    void (*connected)(void *owner, struct connection *connection);
    /* Takes `reply`, which has its command's tag. `error` is an error reply's text, or NULL. */
    void (*replied)(void *owner, struct connection *connection, struct message *reply, char *error);
    /* The connection is closed. `cause` starts with the server's name. */
    void (*failed)(void *owner, const char *cause);
};

/* Borrows all three. NULL when out of memory, which connection_destroy takes. */
struct connection *connection_create(const struct connection_setup *setup,
                                     const struct connection_handlers *handlers, void *owner);
void connection_destroy(struct connection *connection);

/* Connects to `server`, which it copies, or to the Unix socket if it has no host. Until
 * connection_mark_ready, a failure moves it on to the server's next address. */
void connection_open(struct connection *connection, const struct endpoint *server);
void connection_mark_ready(struct connection *connection);

/* Connects to the very address that `other` is connected to. */
void connection_open_beside(struct connection *connection, const struct connection *other);

/* Takes a LINK_COMMAND or a LINK_BLOCKING_COMMAND, and drops it if not connected. */
void connection_send(struct connection *connection, struct message *command);

/* Sends the words up to a NULL. */
void connection_say(struct connection *connection, int tag, const char *const *words);

/* Both end the connection, if there is one. After connection_close no handler is called. */
void connection_fail(struct connection *connection, const char *cause);
void connection_close(struct connection *connection);

/* `host:port` or the socket's path. Valid until it is opened again. */
const char *connection_name(const struct connection *connection);
