#include "base/table.h"

#include "base/memory.h"

#include <sodium/crypto_shorthash.h>

enum {
    FIRST_BUCKETS = 16
};

static uint32_t hash_of(const struct table *table, struct bytes key)
{
    unsigned char digest[crypto_shorthash_BYTES];
    crypto_shorthash(digest, (const unsigned char *)key.data, key.size, table->secret);
    uint32_t hash;
    memcpy(&hash, digest, sizeof hash);
    return hash;
}

static struct table_entry **bucket_of(const struct table *table, uint32_t hash)
{
    size_t index = hash & table->mask;
    return &table->buckets[index < table->bucket_count ? index : index & (table->mask >> 1)];
}

static void link_entry(struct table *table, struct table_entry *entry)
{
    struct table_entry **bucket = bucket_of(table, entry->hash);
    entry->next = *bucket;
    *bucket = entry;
}

/* Without memory for another bucket the chains just get longer. */
static void split_bucket(struct table *table)
{
    if (table->bucket_count > table->mask) {
        void *buckets = memory_resize(table->buckets, 2 * table->bucket_count * sizeof(void *));
        if (!buckets) {
            return;
        }
        table->buckets = buckets;
        table->mask = 2 * table->mask + 1;
    }
    struct table_entry **old = &table->buckets[table->bucket_count & (table->mask >> 1)];
    struct table_entry *entry = *old;
    *old = NULL;
    table->buckets[table->bucket_count++] = NULL;
    while (entry) {
        struct table_entry *next = entry->next;
        link_entry(table, entry);
        entry = next;
    }
}

bool table_init(struct table *table, size_t key_offset, uint64_t seed)
{
    *table = (struct table){.mask = FIRST_BUCKETS - 1, .key_offset = key_offset};
    memcpy(table->secret, &seed, sizeof seed);
    table->buckets = memory_alloc(FIRST_BUCKETS * sizeof(void *));
    if (!table->buckets) {
        return false;
    }
    memset(table->buckets, 0, FIRST_BUCKETS * sizeof(void *));
    table->bucket_count = FIRST_BUCKETS;
    return true;
}

void table_fini(struct table *table)
{
    memory_free(table->buckets);
    *table = (struct table){0};
}

struct table_entry *table_find(const struct table *table, struct bytes key)
{
    uint32_t hash = hash_of(table, key);
    for (struct table_entry *entry = *bucket_of(table, hash); entry; entry = entry->next) {
        /* The key is in another cache line, so the two waits for memory can overlap. */
        __builtin_prefetch((const char *)entry + table->key_offset);
        struct bytes its_key = {(const char *)entry + table->key_offset, entry->key_size};
        if (entry->hash == hash && bytes_equal(its_key, key)) {
            return entry;
        }
    }
    return NULL;
}

void *table_add(struct table *table, struct bytes key)
{
    char *owner = memory_alloc(table->key_offset + key.size + 1);
    if (!owner) {
        return NULL;
    }
    memset(owner, 0, table->key_offset);
    memcpy(owner + table->key_offset, key.data, key.size);
    owner[table->key_offset + key.size] = '\0';

    struct table_entry *entry = (void *)owner;
    entry->hash = hash_of(table, key);
    entry->key_size = (uint32_t)key.size;
    link_entry(table, entry);
    /* Each entry that a search passes is a wait for memory, so chains are kept short. */
    table->count++;
    for (int i = 0; i < 2 && table->bucket_count < 2 * table->count; i++) {
        split_bucket(table);
    }
    return owner;
}

void table_remove(struct table *table, struct table_entry *entry)
{
    struct table_entry **link = bucket_of(table, entry->hash);
    while (*link != entry) {
        link = &(*link)->next;
    }
    *link = entry->next;
    table->count--;
}

void table_delete(struct table *table, struct table_entry *entry)
{
    table_remove(table, entry);
    memory_free(entry);
}

bool table_step(const struct table *table, size_t *cursor,
                void (*visit)(void *context, struct table_entry *entry), void *context)
{
    if (*cursor >= table->bucket_count) {
        return false;
    }
    struct table_entry *entry = table->buckets[(*cursor)++];
    while (entry) {
        struct table_entry *next = entry->next;
        visit(context, entry);
        entry = next;
    }
    return true;
}
