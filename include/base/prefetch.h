/* Asks for memory ahead of its use. Any thread. */
#pragma once

#include <stddef.h>

/* For a function that only prefetches: unless it is inlined, GCC takes it for one that does
 * nothing, and drops the call. */
#define PREFETCHER __attribute__((always_inline)) static inline

#define CACHE_LINE ((size_t)64)

/* Takes NULL. */
PREFETCHER void prefetch_lines(const void *start, size_t count)
{
    if (start) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch((const char *)start + i * CACHE_LINE);
        }
    }
}
