/* What all collecting folds do alike: from the contributions to a field to one change.
 * The broker's thread. */
#pragma once

#include "fold/fold.h"

struct collect_input {
    const struct fold *fold;
    const struct state *state;
    struct field field;
    struct change_header header; /* of all the contributions */
    bool nests;                  /* see struct fold_input */
};

/* The node that holds the field's shares, or would: the member, or its own value. */
struct node collect_find(const struct state *state, struct field field);

/* Appends the change. The caller sets the collection's items, author, span and buffers. Running out
 * of memory sets `out->failed`. */
void collect_put_change(const struct collect_input *input, struct collection *collection,
                        struct buffer *out);
