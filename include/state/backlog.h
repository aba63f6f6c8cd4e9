/* Changes that have been accepted for a busy state but not yet joined.
 *
 * Between two updates to one room the broker has pushed the room's nodes out of the processor's
 * cache, and fetching them costs more than all the rest. So changes wait in a row and are joined
 * together, at the latest when the state is read. A change with the very keys of the one before,
 * as most devices send, simply takes its place. The broker's thread.
 */
#pragma once

#include "state/state.h"

#define BACKLOG_SIZE 1536

/* Takes a copy of a patch that is newer than everything in the state, an open object.
 * False if it does not fit, or without memory. */
bool backlog_add(struct state *state, struct bytes change, bool remember_deletions);

/* Joins what waits. False when out of memory; it then still waits. */
bool backlog_join(struct state *state, struct join *join);

void backlog_free(struct state *state);

/* How many states in this process have a backlog. */
size_t backlog_count(void);
