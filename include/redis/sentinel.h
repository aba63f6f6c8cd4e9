/* Finds the master, and keeps an eye on it: one Sentinel is asked four times a second, and when
 * it fails the next takes its turn.
 * For the link's thread, but for create and destroy while that thread does not run. */
#pragma once

#include "redis/lane.h"

struct sentinels;

/* Called from the event loop. They borrow their arguments. */
struct sentinel_handlers {
    /* For every answer, changed or not. */
    void (*named)(void *owner, const struct endpoint *master);
    /* Each Sentinel in turn has failed. The asking goes on. */
    void (*failed)(void *owner, const char *cause);
};

/* Borrows all three. NULL when out of memory. */
struct sentinels *sentinels_create(const struct lane_setup *setup,
                                   const struct sentinel_handlers *handlers, void *owner);

/* Takes NULL. */
void sentinels_destroy(struct sentinels *sentinels);

/* Asks now, unless a question is under way. */
void sentinels_ask(struct sentinels *sentinels);

/* Turns to the next Sentinel, because this one's answer led to no master. */
void sentinels_doubt(struct sentinels *sentinels);
