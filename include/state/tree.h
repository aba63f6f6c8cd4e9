/* A state, open for changes: one node per member, with the stamps of state/change.h. Children
 * are in a red-black tree, so they render in key order and no choice of keys slows them down.
 *
 * A tree owns its nodes. Only state/ changes them. The broker's thread.
 */
#pragma once

#include "state/change.h"

#include <bsd/sys/tree.h>

RB_HEAD(children, node);

struct shortcuts;

/* The key follows the node, and after it room for a small value. What an update to a plain value
 * touches comes last, so that it shares cache lines with those. */
struct node {
    RB_ENTRY(node) link;
    struct shortcuts *shortcuts; /* to its members, or NULL */
    size_t members_size;         /* the sum of node_member_size over the children */
    uint32_t member_count;
    uint32_t parts_size;

    struct children children;
    uint64_t prefix; /* the key's first eight bytes, which settle most comparisons */
    stamp cleared;
    stamp value_at;
    stamp object_at;
    char *value;
    uint32_t value_size;
    uint32_t value_capacity;
    uint32_t key_size;
    uint32_t label_size; /* of `"key":` and a comma; 0 for a part and for the top */
    uint32_t part_count;
    bool value_is_apart;    /* allocated on its own */
    bool is_planned;        /* a prepared join points here */
    bool is_own_value;      /* see state/change.h */
    bool had_own_value_key; /* else node_own_value need not search */
};

struct tree {
    struct node top;
    struct change_header header;
};

/* NULL when out of memory. */
struct tree *tree_new(void);

/* Takes NULL. */
void tree_free(struct tree *tree);

static inline struct bytes node_key(const struct node *node)
{
    return (struct bytes){(const char *)(node + 1), node->key_size};
}

static inline struct bytes node_value(const struct node *node)
{
    return (struct bytes){node->value, node->value_size};
}

static inline bool node_is_object(const struct node *node)
{
    return node->object_at && !node->part_count;
}

/* Children in key order: members, then parts, oldest first. NULL at either end. */
struct node *node_first(const struct node *parent);
struct node *node_last(const struct node *parent);
struct node *node_next(const struct node *child);
struct node *node_previous(const struct node *child);
struct node *node_find(const struct node *parent, struct bytes key);
struct node *node_find_from(const struct node *parent, struct bytes key);

size_t node_size_of_parts(const struct node *node);

/* The member that is an object's own value (state/change.h), or NULL. */
const struct node *node_own_value(const struct node *node);

/* The same, but only while it shows in place of the node. */
const struct node *node_stand_in(const struct node *node);

/* Equal stamps from two brokers are settled by this, the same way on both. */
static inline bool value_wins_tie(struct bytes value, bool is_own_value, const struct node *node)
{
    int order = bytes_compare(value, node_value(node));
    return order ? order > 0 : is_own_value && !node->is_own_value;
}

/* The size as JSON, with what parts make counted at its budget. 0 if nothing shows. */
static inline size_t node_size(const struct node *node)
{
    if (node->part_count) {
        return node_size_of_parts(node);
    }
    const struct node *stand_in = node->had_own_value_key ? node_stand_in(node) : NULL;
    if (stand_in) {
        return node->members_size - stand_in->label_size;
    }
    return !node->object_at ? node->value_size : node->members_size ? node->members_size + 1 : 2;
}

static inline size_t node_member_size(const struct node *node)
{
    size_t size = node_size(node);
    return size ? size + node->label_size : 0;
}

/* Forgets deletions older than `horizon`. */
void tree_purge(struct tree *tree, stamp horizon);

/* The rest is for join.c. A node changes only between node_uncount and node_count. */

/* Finds the child, or adds a blank one with room for a value of this size and sets `*added`.
 * NULL when out of memory. */
struct node *node_obtain(struct node *parent, struct bytes key, size_t value_size, bool *added);
void node_remove(struct node *parent, struct node *child);
void node_drop_value(struct node *node);

/* Uncounts it, and removes it unless a prepared join points to it. */
void node_drop_part(struct node *parent, struct node *part);

/* Drops what lies below `node` and is older than `floor`, and parts older than its object_at. */
void node_prune_children(struct node *node, stamp floor);

static inline bool node_is_blank(const struct node *node)
{
    return !node->value_at && !node->object_at && RB_EMPTY(&node->children);
}

static inline void node_uncount(struct node *parent, const struct node *child)
{
    if (child->label_size) {
        parent->members_size -= node_member_size(child);
    } else if (child->value_at) {
        parent->part_count--;
        parent->parts_size -= child->value_size;
    }
}

static inline void node_count(struct node *parent, const struct node *child)
{
    if (child->label_size) {
        parent->members_size += node_member_size(child);
    } else if (child->value_at) {
        parent->part_count++;
        parent->parts_size += child->value_size;
    }
}
