#include "state/tree.h"

#include "base/memory.h"
#include "state/json.h"
#include "state/parts.h"
#include "state/shortcuts.h"

/* Values up to this size live in their node, with some slack for a number that gains digits. */
enum {
    SMALL_VALUE = 64,
    SLACK = 4
};

static int by_key(const struct node *a, const struct node *b)
{
    return bytes_compare(node_key(a), node_key(b));
}

/* The library balances and walks. Searching is done below, where a key needs no node. */
// cppcheck-suppress unknownMacro
RB_GENERATE_INTERNAL(children, node, link, by_key, __attribute__((unused)) static) // NOLINT: theirs

/* The child with this key, or else the one that it would hang from, on the side of `*order`. */
static inline struct node *search(const struct node *parent, struct bytes key, int *order)
{
    uint64_t prefix = key_prefix(key);
    struct node *last = NULL;
    *order = 1;
    for (struct node *node = RB_ROOT(&parent->children); node && *order;) {
        last = node;
        *order = key_compare(prefix, key, node);
        node = *order < 0 ? RB_LEFT(node, link) : RB_RIGHT(node, link);
    }
    return last;
}

struct node *node_find(const struct node *parent, struct bytes key)
{
    int order;
    struct node *node = search(parent, key, &order);
    return order ? NULL : node;
}

struct node *node_find_from(const struct node *parent, struct bytes key)
{
    int order;
    struct node *node = search(parent, key, &order);
    return node && order > 0 ? node_next(node) : node;
}

struct node *node_first(const struct node *parent)
{
    return RB_MIN(children, (struct children *)&parent->children);
}

struct node *node_last(const struct node *parent)
{
    return RB_MAX(children, (struct children *)&parent->children);
}

struct node *node_next(const struct node *child)
{
    return RB_NEXT(children, NULL, (struct node *)child);
}

struct node *node_previous(const struct node *child)
{
    return RB_PREV(children, NULL, (struct node *)child);
}

const struct node *node_own_value(const struct node *node)
{
    const struct node *own = node->had_own_value_key && node->label_size && node_is_object(node)
                                 ? node_find(node, OWN_VALUE_KEY)
                                 : NULL;
    const struct node *marked = own && own->part_count ? node_last(own) : own;
    /* A part without a value is the placeholder of a prepared join. */
    while (marked != own && !marked->value_at) {
        marked = node_previous(marked);
    }
    return marked && marked->value_at && marked->is_own_value ? own : NULL;
}

const struct node *node_stand_in(const struct node *node)
{
    const struct node *own = node_own_value(node);
    return own && node_member_size(own) == node->members_size ? own : NULL;
}

static struct node *node_new(struct bytes key, size_t value_size)
{
    bool is_part = key_is_part(key);
    size_t capacity = is_part || value_size <= SMALL_VALUE ? value_size + SLACK : 0;
    /* The allocator rounds up anyway. */
    size_t size = (sizeof(struct node) + key.size + capacity + 7) / 16 * 16 + 8;
    struct node *node = memory_alloc(size);
    if (node) {
        *node = (struct node){
            .prefix = key_prefix(key),
            .key_size = (uint32_t)key.size,
            .label_size = is_part ? 0 : (uint32_t)json_string_size(key) + 2,
            .value = (char *)memcpy(node + 1, key.data, key.size) + key.size,
            .value_capacity = (uint32_t)(size - sizeof *node - key.size),
        };
    }
    return node;
}

static struct node *search_or_add(struct node *parent, struct bytes key, size_t value_size,
                                  bool *added)
{
    int order;
    struct node *above = search(parent, key, &order);
    if (order == 0) {
        shortcuts_note_miss(parent, above);
        return above;
    }
    struct node *node = node_new(key, value_size);
    if (node) {
        RB_SET(node, above, link);
        *(!above      ? &RB_ROOT(&parent->children)
          : order < 0 ? &RB_LEFT(above, link)
                      : &RB_RIGHT(above, link)) = node;
        children_RB_INSERT_COLOR(&parent->children, node);
        parent->member_count += node->label_size > 0;
        parent->had_own_value_key |= bytes_equal(key, OWN_VALUE_KEY);
        shortcuts_add(parent, node);
        *added = true;
    }
    return node;
}

struct node *node_obtain(struct node *parent, struct bytes key, size_t value_size, bool *added)
{
    struct node *node = parent->shortcuts ? shortcuts_find(parent->shortcuts, key) : NULL;
    return node ? node : search_or_add(parent, key, value_size, added);
}

void node_drop_value(struct node *node)
{
    if (node->value_is_apart && !node->is_planned) {
        memory_free(node->value);
        node->value = (char *)(node + 1);
        node->value_capacity = 0;
        node->value_is_apart = false;
    }
    node->value_at = 0;
    node->value_size = 0;
}

static void free_with_siblings(struct node *node)
{
    while (node) {
        struct node *right = RB_RIGHT(node, link);
        free_with_siblings(RB_LEFT(node, link));
        free_with_siblings(RB_ROOT(&node->children));
        node_drop_value(node);
        memory_free(node->shortcuts);
        memory_free(node);
        node = right;
    }
}

void node_remove(struct node *parent, struct node *child)
{
    parent->member_count -= child->label_size > 0;
    shortcuts_remove(parent, child);
    RB_REMOVE(children, &parent->children, child);
    node_drop_value(child);
    memory_free(child);
}

static void prune_member(struct node *node, stamp floor)
{
    if (node->cleared <= floor) {
        node->cleared = 0;
    }
    if (node->object_at < floor) {
        node->object_at = 0;
    }
    if (node->value_at < floor) {
        node_drop_value(node);
    }
    node_prune_children(node, floor);
}

void node_drop_part(struct node *parent, struct node *part)
{
    node_uncount(parent, part);
    node_drop_value(part);
    part->cleared = 0;
    if (!part->is_planned) {
        node_remove(parent, part);
    }
}

void node_prune_children(struct node *node, stamp floor)
{
    struct node *next;
    for (struct node *child = node_first(node); child; child = next) {
        next = node_next(child);
        if (child->label_size) {
            node_uncount(node, child);
            prune_member(child, floor);
            node_count(node, child);
            if (node_is_blank(child) && !child->cleared && !child->is_planned) {
                node_remove(node, child);
            }
        } else if (child->value_at < floor || child->value_at <= node->object_at) {
            node_drop_part(node, child);
        } else if (part_id_of(node_key(child)).created == child->value_at) {
            /* Later parts were created later still, so trimming a list costs only what goes. */
            return;
        }
    }
}

static void purge(struct node *node, stamp horizon)
{
    struct node *next;
    for (struct node *child = node_first(node); child && child->label_size; child = next) {
        next = node_next(child);
        purge(child, horizon);
        if (node_is_blank(child) && child->cleared < horizon) {
            node_remove(node, child);
        }
    }
}

void tree_purge(struct tree *tree, stamp horizon)
{
    purge(&tree->top, horizon);
}

struct tree *tree_new(void)
{
    struct tree *tree = memory_alloc(sizeof *tree);
    if (tree) {
        *tree = (struct tree){.top.value = (char *)(tree + 1)};
    }
    return tree;
}

void tree_free(struct tree *tree)
{
    if (tree) {
        free_with_siblings(RB_ROOT(&tree->top.children));
        node_drop_value(&tree->top);
        memory_free(tree->top.shortcuts);
        memory_free(tree);
    }
}
