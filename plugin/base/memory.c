#include "base/memory.h"

#include <malloc.h>

enum {
    LARGE_BLOCK = 4096,
    FREES_PER_MERGE = 4096,
};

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

/* glibc leaves small freed blocks unmerged until the next large allocation, which merges them all.
 * After a mass expiry that would stall the broker, so we cause it in small steps. */
void memory_note_free(void)
{
    static unsigned frees;
    if (++frees % FREES_PER_MERGE == 0) {
        void *volatile large = malloc(LARGE_BLOCK);
        free(large);
    }
}

void memory_free(void *block)
{
    used -= footprint(block);
    free(block);
    memory_note_free();
}

size_t memory_used(void)
{
    return used;
}
