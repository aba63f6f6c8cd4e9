/* A room's state: a tree of members with the stamps of state/change.h. A zeroed one is blank. It
 * holds a reference to its pages, which copies of it share. The broker's thread. */
#pragma once

#include "state/cursor.h"

struct state {
    struct page *root; /* holds the top node; NULL if there is not even a deletion */
    struct change_header header;
};

/* Blank for a blank state. */
static inline struct node state_top(const struct state *state)
{
    struct node top = {0};
    if (state->root) {
        struct run_reader reader = run_open(page_run(state->root));
        run_read(&reader, &top);
    }
    return top;
}

static inline const struct summary *state_summary(const struct state *state)
{
    static const struct summary BLANK = {.oldest = STAMP_LIMIT, .oldest_tombstone = STAMP_LIMIT};
    return state->root ? &state->root->summary : &BLANK;
}

/* Its size as JSON, with what shares make counted at its budget. 0 if it shows nothing. */
static inline size_t state_size(const struct state *state)
{
    size_t with_key = state_summary(state)->size;
    return with_key ? with_key - strlen("\"\":,") : 0;
}

static inline struct state state_copy(const struct state *state)
{
    if (state->root) {
        state->root->references++;
    }
    return *state;
}

/* Takes over `with`. */
static inline void state_replace(struct state *state, struct state with)
{
    page_release(state->root);
    *state = with;
}

static inline void state_clear(struct state *state)
{
    state_replace(state, (struct state){0});
}
