/* The connection to Redis, on a thread of its own. It knows nothing of rooms: it carries the
 * messages of redis/messages.h, and reconnects by itself. Any error reply is an outage.
 *
 * All functions are for the broker's thread.
 */
#pragma once

#include "base/mailbox.h"
#include "base/problem.h"
#include "config/config.h"

struct link;

/* Reads the password and TLS files, and touches no network. Borrows `settings` until
 * link_destroy. `wake_up` is called from the link's thread when link_take has something.
 * NULL on failure. */
struct link *link_create(const struct redis_settings *settings, struct wake_up wake_up,
                         struct problem *problem);

/* Begins to connect. */
void link_start(struct link *link);

/* Takes the message. Never blocks. */
void link_send(struct link *link, struct message *command);

/* What has arrived, oldest first, or NULL. The caller owns it. Never blocks. */
struct message *link_take(struct link *link);

/* Stops the thread promptly, whatever Redis or DNS is doing. Takes NULL. */
void link_destroy(struct link *link);
