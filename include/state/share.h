/* Shares: children that add up to their member, where a value would overwrite it. Each broker
 * writes only its own, so brokers never conflict. A count has a running total per broker, a
 * presence a headcount per broker, and a list a share per item. A member shows the kind of its
 * newest share.
 *
 *   key = 0xFF, big-endian u64 stamp of creation, big-endian u64 run id, kind
 *
 * No UTF-8 has the byte 0xFF, so shares sort after all members, and oldest first.
 *
 * A run id names one run of a broker. Its upper half is the node id, which later runs keep. The
 * `cleared` of a share says when its run took over from the earlier runs of that node: the share
 * then includes theirs, which are dropped. Any thread.
 */
#pragma once

#include "state/change.h"

#define SHARE_KEY_SIZE 18

/* Stored, so never reuse a number. */
enum share_kind {
    SHARE_NONE = 0,
    SHARE_TOTAL = 1,     /* state/total.h */
    SHARE_ITEM = 2,      /* varint keep, then compact JSON */
    SHARE_HEADCOUNT = 3, /* a varint */
};

struct share_id {
    stamp created;
    uint64_t run_id;
    enum share_kind kind;
};

/* Who writes shares. */
struct author {
    uint64_t run_id;
    stamp took_over; /* 0: it has not */
};

static inline uint64_t node_id_of(uint64_t run_id)
{
    return run_id & ~(uint64_t)UINT32_MAX;
}

static inline uint64_t run_id_on_node(uint64_t run_id, uint64_t node_id)
{
    return node_id_of(node_id) | (run_id & UINT32_MAX);
}

static inline bool key_is_share(struct bytes key)
{
    return key.size && key.data[0] == '\xff';
}

static inline enum share_kind share_kind_of(struct bytes key)
{
    return key_is_share(key) ? (enum share_kind)key.data[SHARE_KEY_SIZE - 1] : SHARE_NONE;
}

/* What a member counts as in max_state, however it grows, so that it cannot crowd others out. */
static inline size_t share_budget(enum share_kind kind)
{
    return kind == SHARE_ITEM ? strlen("[]") : 32;
}

static inline struct bytes share_key(struct share_id id, char key[SHARE_KEY_SIZE])
{
    uint64_t numbers[] = {htobe64((uint64_t)id.created), htobe64(id.run_id)};
    key[0] = '\xff';
    memcpy(key + 1, numbers, sizeof numbers);
    key[SHARE_KEY_SIZE - 1] = (char)id.kind;
    return (struct bytes){key, SHARE_KEY_SIZE};
}

static inline struct share_id share_id_of(struct bytes key)
{
    uint64_t numbers[2];
    memcpy(numbers, key.data + 1, sizeof numbers);
    return (struct share_id){(stamp)be64toh(numbers[0]), be64toh(numbers[1]), share_kind_of(key)};
}

/* Whether the share is among those that the author has taken over. */
static inline bool share_is_taken_over(const struct entry *share, struct author by)
{
    struct share_id id = share_id_of(share->key);
    return share->cleared < by.took_over && id.created < by.took_over &&
           node_id_of(id.run_id) == node_id_of(by.run_id);
}

/* The value of a headcount, or the `keep` that an item starts with. */
static inline uint64_t share_number(struct bytes value)
{
    struct reader in = reader_of(value);
    return read_varint(&in);
}

static inline struct bytes item_of(struct bytes value)
{
    struct reader in = reader_of(value);
    read_varint(&in);
    return read_rest(&in);
}
