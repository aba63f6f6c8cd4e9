#include "config/arena.h"

#include <stdlib.h>

struct allocation {
    struct allocation *older;
    max_align_t data[];
};

void arena_abort(struct arena *arena, const struct config_line *line, const char *message)
{
    if (line && line->file) {
        problem_set(&arena->problem, "%s:%u: %s", line->file, line->number, message);
    } else {
        problem_set(&arena->problem, "%s", message);
    }
    longjmp(arena->on_abort, 1);
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    struct allocation *allocation = calloc(1, sizeof *allocation + count * size);
    if (!allocation) {
        arena_abort(arena, NULL, "out of memory");
    }
    allocation->older = arena->newest;
    arena->newest = allocation;
    return allocation->data;
}

char *arena_text(struct arena *arena, struct bytes text)
{
    return memcpy(arena_alloc(arena, text.size + 1, 1), text.data, text.size);
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t size)
{
    /* The capacity is not stored: the array is full when its count is 0 or a power of two. */
    if (count & (count - 1)) {
        return items;
    }
    void *larger = arena_alloc(arena, 2 * count + 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

void arena_free(struct arena *arena)
{
    for (struct allocation *allocation = arena->newest, *older; allocation; allocation = older) {
        older = allocation->older;
        free(allocation);
    }
    free(arena);
}
