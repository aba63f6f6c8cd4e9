/* A place in a state, and the entries that lead to it in a change. The broker's thread. */
#pragma once

#include "state/state.h"

/* No keys stand for the whole state. */
struct field {
    struct bytes keys; /* each written with buffer_put_sized */
    size_t depth;
};

/* Blank if there is none. `floor`, unless it is NULL, gets the newest `cleared` on the way. */
struct node field_find(const struct state *state, struct field field, stamp *floor);

/* Appends a change's header and the entries above the field, and returns the field's own key. With
 * `object_at` other than 0, those become objects; the top only by an update, so that
 * nothing else brings back a deleted room. */
struct bytes field_open(struct buffer *out, struct field field, struct change_header header,
                        stamp object_at);
void field_close(struct buffer *out, struct field field);
