/* One connection to a Redis or a Sentinel: commands out, replies back in order.
 * For the link's thread, but for lane_create and lane_destroy while that thread does not run.
 *
 * Handlers are called from the event loop, never from within a lane function, and may call any
 * of these but lane_destroy.
 */
#pragma once

#include "base/message.h"
#include "redis/tls.h"

struct lane;

/* What all lanes of a link share. */
struct lane_setup {
    struct event_base *base;
    const struct redis_settings *settings;
    SSL_CTX *tls;         /* NULL: none */
    const char *password; /* NULL: none */
};

struct lane_handlers {
    /* Commands can now be sent. Called again if the lane moves on to another address. */
    void (*connected)(void *owner, struct lane *lane);
    /* Takes `reply`, which has its command's tag. An error's body is its bare text. */
    void (*replied)(void *owner, struct lane *lane, struct message *reply, bool is_error);
    /* The lane is closed. `cause` starts with the server's name. */
    void (*failed)(void *owner, const char *cause);
};

/* Borrows all three. NULL when out of memory. */
struct lane *lane_create(const struct lane_setup *setup, const struct lane_handlers *handlers,
                         void *owner);

/* Takes NULL. */
void lane_destroy(struct lane *lane);

/* Connects a closed lane to `server`, which it copies, or to the Unix socket if that is NULL.
 * Until lane_settle, a failure moves it on to the server's next address. */
void lane_open(struct lane *lane, const struct endpoint *server);

/* Connects a closed lane to the very address that `other` is connected to. */
void lane_open_beside(struct lane *lane, const struct lane *other);

/* Declares the server to be the right one. */
void lane_settle(struct lane *lane);

/* Takes a LINK_COMMAND or a LINK_BLOCKING_COMMAND. A lane that is not connected drops it. */
void lane_send(struct lane *lane, struct message *command);

/* Sends the words up to a NULL. */
void lane_say(struct lane *lane, int tag, const char *const *words);

/* Ends the connection as a failure. */
void lane_fail(struct lane *lane, const char *cause);

/* The same, for an error reply. */
void lane_fail_on_error(struct lane *lane, const struct message *reply);

/* Ends the connection, if any. No handler is called afterwards. */
void lane_close(struct lane *lane);

/* `host:port` or the socket's path. Valid until the lane is opened again. */
const char *lane_name(const struct lane *lane);
