/* A hash table that grows one bucket at a time (linear hashing). The usual tables rehash
 * everything at once, which at a million rooms stalls the broker, and cannot be walked in slices
 * while they change. Clients choose the keys, so the hash is SipHash under a secret.
 *
 * An entry stands first in its owner. The broker's thread.
 */
#pragma once

#include "base/bytes.h"

#include <stdint.h>

struct table_entry {
    struct table_entry *next;
    uint32_t hash;
    uint32_t key_size;
};

struct table {
    struct table_entry **buckets;
    size_t bucket_count;
    size_t mask; /* the least 2^n - 1 that covers bucket_count */
    size_t key_offset;
    size_t count;
    unsigned char secret[16];
};

/* Each entry's key lies `key_offset` bytes after the entry's start. */
bool table_init(struct table *table, size_t key_offset, uint64_t seed);
void table_fini(struct table *table);

struct table_entry *table_find(const struct table *table, struct bytes key);

/* Makes a zeroed owner with a NUL-terminated copy of the key, which must not be present, and
 * adds it. NULL when out of memory. */
void *table_add(struct table *table, struct bytes key);

/* Both take the entry out. table_delete also frees its owner, with memory_free. */
void table_remove(struct table *table, struct table_entry *entry);
void table_delete(struct table *table, struct table_entry *entry);

/* Visits the bucket at `*cursor` and advances; false when there are none left. A walk from 0
 * meets every entry that stays in the table at least once. `visit` may delete its own entry,
 * and must add none. */
bool table_step(const struct table *table, size_t *cursor,
                void (*visit)(void *context, struct table_entry *entry), void *context);
