/* How tree.c finds a key. In front of an object's red-black tree stands a hash table, from the
 * first time that one of its members is written again. It is only a cache: keys made to collide in
 * it fall back on the tree, so its hash can be a cheap one. The broker's thread. */
#pragma once

#include "base/checksum.h"
#include "state/tree.h"

#define SHORTCUT_PROBES 4

struct shortcuts {
    size_t shift; /* there are 2^(64 - shift) slots, and spare ones for the last to probe */
    struct node *slots[];
};

/* The first eight bytes, big-endian and padded with zeroes. */
static inline uint64_t key_prefix(struct bytes key)
{
    const unsigned char *data = (const unsigned char *)key.data;
    if (key.size >= 4) {
        size_t rest = key.size < 8 ? key.size - 4 : 4;
        uint32_t first;
        uint32_t last;
        memcpy(&first, data, 4);
        memcpy(&last, data + rest, 4);
        return (uint64_t)be32toh(first) << 32 | (uint64_t)be32toh(last) << (32 - 8 * rest);
    }
    uint64_t prefix = 0;
    for (size_t i = 0; i < key.size; i++) {
        prefix |= (uint64_t)data[i] << (56 - 8 * i);
    }
    return prefix;
}

static inline int key_compare(uint64_t prefix, struct bytes key, const struct node *node)
{
    if (prefix != node->prefix) {
        return prefix < node->prefix ? -1 : 1;
    }
    if (key.size <= sizeof prefix || node->key_size <= sizeof prefix) {
        return (key.size > node->key_size) - (key.size < node->key_size);
    }
    return bytes_compare(key, node_key(node));
}

static inline struct node **shortcuts_slot(struct shortcuts *shortcuts, uint64_t prefix,
                                           struct bytes key)
{
    uint64_t hash = key.size <= sizeof prefix ? prefix ^ prefix >> 32 : checksum(key, 0);
    return &shortcuts->slots[hash * 0x9e3779b97f4a7c15 >> shortcuts->shift];
}

/* NULL says nothing: the member may still be in the tree. */
static inline struct node *shortcuts_find(struct shortcuts *shortcuts, struct bytes key)
{
    uint64_t prefix = key_prefix(key);
    struct node **slot = shortcuts_slot(shortcuts, prefix, key);
    for (int i = 0; i < SHORTCUT_PROBES && slot[i]; i++) {
        if (key_compare(prefix, key, slot[i]) == 0) {
            return slot[i];
        }
    }
    return NULL;
}

/* The child was found in the tree only. Without memory this does nothing. */
void shortcuts_note_miss(struct node *parent, struct node *child);
void shortcuts_add(struct node *parent, struct node *child);
void shortcuts_remove(struct node *parent, const struct node *child);
