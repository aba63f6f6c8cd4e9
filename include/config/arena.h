/* Memory that is freed all at once. One thread at a time. */
#pragma once

#include "base/bytes.h"

#define OUT_OF_MEMORY "out of memory"

struct arena {
    struct allocation *newest;
    bool failed; /* some allocation has failed */
};

/* Zeroed. NULL when out of memory. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);

/* A NUL-terminated copy. NULL when out of memory. */
char *arena_text(struct arena *arena, struct bytes text);

/* Frees all that was allocated, which may include the struct itself. */
void arena_free(struct arena *arena);
