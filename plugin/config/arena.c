#include "config/arena.h"

#include <stdlib.h>

struct allocation {
    struct allocation *older;
    max_align_t data[];
};

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    struct allocation *allocation = calloc(1, sizeof *allocation + count * size);
    if (!allocation) {
        arena->failed = true;
        return NULL;
    }
    allocation->older = arena->newest;
    arena->newest = allocation;
    return allocation->data;
}

char *arena_text(struct arena *arena, struct bytes text)
{
    char *copy = arena_alloc(arena, text.size + 1, 1);
    return copy ? memcpy(copy, text.data, text.size) : NULL;
}

void arena_free(struct arena *arena)
{
    for (struct allocation *allocation = arena->newest, *older; allocation; allocation = older) {
        older = allocation->older;
        free(allocation);
    }
}
