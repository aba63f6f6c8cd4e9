#include "base/memory.h"

#include <malloc.h>

static size_t used;

static size_t footprint(void *block)
{
    return block ? malloc_usable_size(block) + sizeof(size_t) : 0;
}

void *memory_alloc(size_t size)
{
    void *block = malloc(size);
    used += footprint(block);
    return block;
}

void *memory_resize(void *block, size_t size)
{
    size_t before = footprint(block);
    void *resized = realloc(block, size);
    if (resized) {
        used += footprint(resized) - before;
    }
    return resized;
}

void memory_free(void *block)
{
    used -= footprint(block);
    free(block);
}

size_t memory_used(void)
{
    return used;
}
