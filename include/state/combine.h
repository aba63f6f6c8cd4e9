/* Turns any number of changes into one, with each key once and in order, ready to be joined. What a
 * later change overwrites is left out, so it reaches neither the state nor the journal.
 * One thread at a time. */
#pragma once

#include "state/change.h"

/* Scratch space. Zero it, and set `secret`, which keeps clients from choosing keys that collide. */
struct combiner {
    uint64_t secret;
    struct buffer slots, buckets, sorting, result;
};

/* `changes` are valid, and stand one after the other. Of a key that one of them has twice, the last
 * counts. The result lasts until the next call, and is empty when memory ran out. */
struct bytes changes_combine(struct combiner *combiner, struct bytes changes);

void combiner_fini(struct combiner *combiner);
