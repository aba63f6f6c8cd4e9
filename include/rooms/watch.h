/* The members that a block singles out by pointer: urgent ones, events and presence.
 * The broker's thread. */
#pragma once

#include "config/config.h"
#include "state/tree.h"

/* Whether the change writes one of these members or overwrites something above one. Overwriting
 * the whole state counts only `with_top`. */
bool watch_is_touched(const struct pointer_list *pointers, struct bytes change, bool with_top);

/* A hash of what these members show. Sets `scratch->failed` when out of memory. */
uint64_t watch_hash(const struct pointer_list *pointers, const struct tree *tree,
                    struct buffer *scratch);

/* Appends the change's event members to `event` and the others to `rest`, each as a change, or
 * nothing if there are none. Events that are null or "" go to neither. */
void watch_split(const struct pointer_list *events, struct bytes change, struct buffer *event,
                 struct buffer *rest);
