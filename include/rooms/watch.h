/* The members that a block singles out by pointer: urgent ones, events and presence.
 * The broker's thread. */
#pragma once

#include "folds/input.h"

/* Whether the change writes one of these members or overwrites something above one. Overwriting
 * the whole state counts only `with_top`. */
bool watch_is_touched(const struct pointer_list *pointers, struct bytes change, bool with_top);

/* Whether the field is at or under one of these that has a capture, and at none that is fixed. */
bool watch_is_captured(const struct pointer_list *fields, struct field field);

/* A hash of what these members show, or 0 if none shows. Sets `scratch->failed` without memory. */
uint64_t watch_hash(const struct pointer_list *pointers, const struct tree *tree,
                    struct buffer *scratch);

/* Whether the patch gives a member of the tree a new value that is a boolean or a word. */
bool watch_changes_a_word(struct bytes change, const struct tree *tree);

/* These write a part of the change into the empty `out`, as a change, or nothing if it is empty. */

/* The event members, but for those that are null or "". */
void watch_put_events(const struct pointer_list *events, struct bytes change, struct buffer *out);

/* The other members. Returns whether there were event members. */
bool watch_put_rest(const struct pointer_list *events, struct bytes change, struct buffer *out);

/* The same for a whole state, where an object stays even if it held only events. */
bool watch_put_state(const struct pointer_list *events, struct bytes state, struct buffer *out);
