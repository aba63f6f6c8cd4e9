/* Keeps a pair of lanes connected to the master, and reports on them in the messages of
 * redis/messages.h:
 *
 *   resting -> finding (with Sentinels) -> greeting -> up -> resting ...
 *
 * For the link's thread, but for create and destroy while that thread does not run.
 */
#pragma once

#include "base/mailbox.h"
#include "redis/lane.h"

struct session;

/* Borrows both. Begins to connect once the event loop runs. NULL when out of memory. */
struct session *session_create(const struct lane_setup *setup, struct mailbox *reports);

/* Takes NULL. */
void session_destroy(struct session *session);

/* Takes the command. */
void session_send(struct session *session, struct message *command);
