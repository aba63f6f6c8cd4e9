/* Event members: they are sent with the update that brings them, and never stored or shown again.
 * Running out of memory sets `failed` in a buffer that is written. The broker's thread. */
#pragma once

#include "config/pointer.h"
#include "state/join.h"

/* Takes the event members out of `change`, which is all that its buffer holds. They go to the empty
 * `event` as a change, less those that are null or "". `change` is left empty if it had nothing
 * else. An object that is stored as bytes keeps them unless it has an event member, and its order
 * in any case. */
void event_split(struct joiner *joiner, const struct pointer_list *events, struct buffer *change,
                 struct buffer *event);

/* A state holds event members if it was written under other rules, or by a block without the
 * `event` line. This removes them from a copy that is to be shown. False when out of memory. */
bool event_hide(struct joiner *joiner, const struct pointer_list *events, struct state *copy);
