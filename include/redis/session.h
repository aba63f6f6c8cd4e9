/* Keeps two connections to the master open, and reports on them in the messages of
 * redis/messages.h:
 *
 *   backoff -> finding (with Sentinels) -> greeting -> up -> backoff ...
 *
 * In cluster mode a greeting may be sent on to the slot's master, and after any failure the next
 * attempt begins at another node.
 *
 * For the link's thread, but for create and destroy while that thread does not run.
 */
#pragma once

#include "base/mailbox.h"
#include "redis/connection.h"

struct session;

/* Borrows both. Begins to connect once the event loop runs. NULL when out of memory, which
 * session_destroy takes. */
struct session *session_create(const struct connection_setup *setup, struct mailbox *reports);
void session_destroy(struct session *session);

/* Takes the command. */
void session_send(struct session *session, struct message *command);
