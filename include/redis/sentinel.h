/* Finds the master, and keeps an eye on it: one Sentinel is asked four times a second, and when
 * it fails the next takes its turn.
 * For the link's thread, but for create and destroy while that thread does not run. */
#pragma once

#include "redis/address.h"
#include "redis/connection.h"

struct sentinels;

/* Called from the event loop, for every answer, changed or not. When each Sentinel in turn has
 * failed, `master` is NULL and `cause` says why; the asking goes on. Borrows its arguments. */
typedef void sentinels_answer(void *owner, const struct address *master, const char *cause);

/* Borrows `setup` and `owner`. NULL when out of memory, which sentinels_destroy takes. */
struct sentinels *sentinels_create(const struct connection_setup *setup, sentinels_answer *answer,
                                   void *owner);
void sentinels_destroy(struct sentinels *sentinels);

/* Asks now, unless a question is under way. */
void sentinels_ask(struct sentinels *sentinels);

/* Turns to the next Sentinel, because this one's answer led to no master. */
void sentinels_try_next(struct sentinels *sentinels);
