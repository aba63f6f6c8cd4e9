#include "base/timers.h"

#include "base/memory.h"

#include <assert.h>

bool timers_reserve(struct timers *timers, size_t count)
{
    if (count < timers->capacity) {
        return true;
    }
    size_t capacity = count + count / 4 + 16;
    void *heap = memory_resize(timers->heap, capacity * sizeof *timers->heap);
    if (heap) {
        timers->heap = heap;
        timers->capacity = capacity;
    }
    return heap;
}

static void put(struct timers *timers, size_t place, struct deadline deadline)
{
    timers->heap[place] = deadline;
    *deadline.timer = (uint32_t)place;
}

/* Moves the hole at `place` up or down to where the deadline belongs. */
static void sift(struct timers *timers, size_t place, struct deadline deadline)
{
    assert(timers->count < timers->capacity);
    const struct deadline *heap = timers->heap;
    for (; place > 1 && deadline.at < heap[place / 2].at; place /= 2) {
        put(timers, place, heap[place / 2]);
    }
    for (size_t child; (child = 2 * place) <= timers->count; place = child) {
        child += child < timers->count && heap[child + 1].at < heap[child].at;
        if (heap[child].at >= deadline.at) {
            break;
        }
        put(timers, place, heap[child]);
    }
    put(timers, place, deadline);
}

void timers_set(struct timers *timers, uint32_t *timer, nanos at)
{
    size_t place = *timer;
    if (at != NEVER) {
        sift(timers, place ? place : ++timers->count, (struct deadline){at, timer});
    } else if (place) {
        *timer = 0;
        struct deadline last = timers->heap[timers->count--];
        if (last.timer != timer) {
            sift(timers, place, last);
        }
    }
}

void timers_fini(struct timers *timers)
{
    memory_free(timers->heap);
    *timers = (struct timers){0};
}
