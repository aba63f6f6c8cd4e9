/* The memory of a config, which is freed all at once. One thread at a time.
 *
 * A config that is being built owns nothing but its arena, so there is nothing to undo after a
 * mistake. No function that builds it returns an error: it calls arena_abort instead. */
#pragma once

#include "base/problem.h"
#include "config/model.h"

#include <setjmp.h>

struct arena {
    struct allocation *newest;
    jmp_buf on_abort;
    struct problem problem; /* set before the jump */
};

/* Ends the build with this message, by a jump to `on_abort`. `line` has the mistake, or is NULL. */
_Noreturn void arena_abort(struct arena *arena, const struct config_line *line,
                           const char *message);

/* Zeroed. Aborts the build when out of memory. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);

/* A NUL-terminated copy. */
char *arena_text(struct arena *arena, struct bytes text);

/* For an array that only this function allocates: returns it with space for one more item. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size);

/* Frees all that was allocated, and the arena, which must come from calloc. */
void arena_free(struct arena *arena);
