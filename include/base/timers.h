/* The delay queue: a binary heap of deadlines. A timer is the `uint32_t` in its owner that holds
 * its place in the heap, or 0 while it is not set. A zeroed heap is empty. The broker's thread. */
#pragma once

#include "base/nanos.h"

#include <stdbool.h>
#include <stddef.h>

struct timers {
    struct deadline {
        nanos at;
        uint32_t *timer;
    } * heap; /* from index 1 */
    size_t count;
    size_t capacity;
};

/* Call it as owners are made, so that setting a timer never fails. */
bool timers_reserve(struct timers *timers, size_t count);

/* Adds or moves the timer; NEVER takes it out. */
void timers_set(struct timers *timers, uint32_t *timer, nanos at);

static inline nanos timers_first_time(const struct timers *timers)
{
    return timers->count ? timers->heap[1].at : NEVER;
}

static inline uint32_t *timers_first(const struct timers *timers)
{
    return timers->heap[1].timer;
}

void timers_fini(struct timers *timers);
