#include "state/join.h"

#include "base/memory.h"
#include "state/parts.h"

/* One per entry of the change, in the same order. */
struct step {
    struct entry entry;
    struct node *node;
    char *new_value; /* if the node's own room will not do */
    size_t extent;   /* this step and those below it */
};

static struct step *step_at(const struct join *join, size_t offset)
{
    return (void *)(join->steps.data + offset);
}

#define FOR_EACH_CHILD_STEP(child, step)                                                           \
    for (struct step * (child) = (step) + 1; (child) < (step) + (step)->extent;                    \
         (child) += (child)->extent)

static size_t capacity_for(size_t value_size)
{
    return value_size + value_size / 8;
}

static bool reserve_value(struct join *join, struct step *step)
{
    const struct node *node = step->node;
    size_t size = step->entry.value.size;
    if (size > node->value_capacity) {
        join->grew_values = true;
    } else if (!node->value_is_apart || size + 64 > node->value_capacity / 2) {
        return true;
    }
    step->new_value = memory_alloc(capacity_for(size));
    return step->new_value;
}

static enum join_result prepare_children(struct join *join, struct change_reader *reader,
                                         size_t offset);

/* Room for one more step has been reserved, and its entry read. */
static inline enum join_result add_step(struct join *join, struct change_reader *reader,
                                        struct node *node)
{
    size_t offset = join->steps.size;
    struct step *step = step_at(join, offset);
    join->steps.size += sizeof *step;
    step->node = node;
    step->new_value = NULL;
    step->extent = 1;
    node->is_planned = true;
    if (step->entry.value_at && !reserve_value(join, step)) {
        return JOIN_NO_MEMORY;
    }
    return step->entry.has_children ? prepare_children(join, reader, offset) : JOIN_READY;
}

/* Steps are known by their offset, since adding one can move them all. */
static enum join_result prepare_children(struct join *join, struct change_reader *reader,
                                         size_t offset)
{
    struct node *parent = step_at(join, offset)->node;
    enum join_result result = JOIN_READY;
    while (result == JOIN_READY) {
        if (!buffer_reserve(&join->steps, sizeof(struct step))) {
            result = JOIN_NO_MEMORY;
            break;
        }
        struct entry *entry = &step_at(join, join->steps.size)->entry;
        if (!change_read_entry(reader, entry)) {
            break;
        }
        struct node *node = node_obtain(parent, entry->key, entry->value.size, &join->added_nodes);
        result = !node              ? JOIN_NO_MEMORY
                 : node->is_planned ? JOIN_REPEATED_KEY
                                    : add_step(join, reader, node);
    }
    step_at(join, offset)->extent = (join->steps.size - offset) / sizeof(struct step);
    return result;
}

enum join_result join_prepare(struct join *join, struct tree *tree, struct bytes change)
{
    struct change_reader reader = change_open(change);
    join->tree = tree;
    join->header = reader.header;
    join->added_nodes = join->grew_values = false;
    buffer_rewind(&join->steps, 0);
    if (!buffer_reserve(&join->steps, sizeof(struct step))) {
        return JOIN_NO_MEMORY;
    }
    change_read_entry(&reader, &step_at(join, 0)->entry);
    enum join_result result = add_step(join, &reader, &tree->top);
    if (result != JOIN_READY) {
        join_abort(join);
    }
    return result;
}

static void abort_step(struct step *step)
{
    memory_free(step->new_value);
    step->node->is_planned = false;
    FOR_EACH_CHILD_STEP (child, step) {
        abort_step(child);
        if (node_is_blank(child->node) && !child->node->cleared) {
            node_remove(step->node, child->node);
        }
    }
}

void join_abort(struct join *join)
{
    abort_step(step_at(join, 0));
}

static size_t size_after(struct step *step, bool wiped)
{
    const struct entry *entry = &step->entry;
    const struct node *node = step->node;
    if (step->extent > 1 && key_is_part(step[1].entry.key)) {
        return part_id_of(step[1].entry.key).kind->budget;
    }
    wiped |= entry->cleared != 0;
    if (!entry->object_at && (wiped || !node_is_object(node))) {
        return entry->value_at ? entry->value.size : wiped ? 0 : node_size(node);
    }
    size_t members = wiped ? 0 : node->members_size;
    const struct node *own = wiped ? NULL : node_own_value(node);
    size_t own_size = own ? node_size(own) : 0;
    FOR_EACH_CHILD_STEP (child, step) {
        size_t size = size_after(child, wiped);
        members += size ? size + child->node->label_size : 0;
        members -= wiped ? 0 : node_member_size(child->node);
        if (child->entry.is_own_value ||
            (child->extent > 1 && key_is_part(child[1].entry.key) && child[1].entry.is_own_value)) {
            own = child->node;
            own_size = size;
        } else if (child->node == own && size != own_size) {
            own = NULL;
        }
    }
    if (own && members == own_size + own->label_size) {
        return own_size;
    }
    return members ? members + 1 : 2;
}

size_t join_size_after(const struct join *join)
{
    return size_after(step_at(join, 0), false);
}

struct commit {
    bool remember_deletions;
    bool gained;
};

static inline bool value_wins(const struct entry *entry, const struct node *node)
{
    return entry->value_at > node->value_at ||
           (entry->value_at == node->value_at &&
            value_wins_tie(entry->value, entry->is_own_value, node));
}

static inline void take_value(struct step *step)
{
    struct node *node = step->node;
    if (step->new_value) {
        node_drop_value(node);
        node->value = step->new_value;
        node->value_capacity = (uint32_t)capacity_for(step->entry.value.size);
        node->value_is_apart = true;
        step->new_value = NULL;
    }
    bytes_copy(node->value, step->entry.value);
    node->value_size = (uint32_t)step->entry.value.size;
    node->value_at = step->entry.value_at;
    node->is_own_value = step->entry.is_own_value;
}

static void commit_children(struct commit *commit, struct step *step, stamp floor);

/* `floor` is the newest `cleared` above the node, and at least 1. */
__attribute__((always_inline)) static inline void commit_step(struct commit *commit,
                                                              struct step *step, stamp floor)
{
    const struct entry *entry = &step->entry;
    struct node *node = step->node;
    node->is_planned = false;

    bool needs_pruning = entry->cleared > floor && entry->cleared > node->cleared;
    if (needs_pruning) {
        node->cleared = entry->cleared;
        commit->gained = true;
    }
    floor = node->cleared > floor ? node->cleared : floor;
    if (entry->object_at >= floor && entry->object_at > node->object_at) {
        node->object_at = entry->object_at;
        needs_pruning |= node->part_count > 0;
        commit->gained = true;
    } else if (node->object_at < floor) {
        node->object_at = 0;
    }
    if (entry->value_at >= floor && entry->value_at > node->object_at && value_wins(entry, node)) {
        take_value(step);
        commit->gained = true;
    } else if (node->value_at < floor || node->value_at <= node->object_at) {
        node_drop_value(node);
    }
    if (step->new_value) {
        memory_free(step->new_value);
    }
    if (!RB_EMPTY(&node->children)) {
        if (needs_pruning) {
            node_prune_children(node, floor);
        }
        commit_children(commit, step, floor);
    }
}

/* A part's `cleared` clears no child, and goes when its value does. */
static void commit_part(struct commit *commit, struct node *parent, struct step *step, stamp floor)
{
    const struct entry *entry = &step->entry;
    struct node *part = step->node;
    bool counts = entry->value_at >= floor && entry->value_at > parent->object_at;
    bool wins = counts && value_wins(entry, part);
    bool is_unsettled = counts && (!part->value_at || entry->cleared > part->cleared);
    part->is_planned = false;
    if (wins) {
        node_uncount(parent, part);
        take_value(step);
        node_count(parent, part);
    } else {
        memory_free(step->new_value);
    }
    if (is_unsettled) {
        part->cleared = entry->cleared;
        commit->gained |= node_settle_takeovers(parent, part);
    } else if (part->value_at) {
        commit->gained |= wins;
    } else {
        node_remove(parent, part);
    }
}

static void commit_children(struct commit *commit, struct step *step, stamp floor)
{
    struct node *parent = step->node;
    FOR_EACH_CHILD_STEP (child, step) {
        struct node *node = child->node;
        if (!node->label_size) {
            commit_part(commit, parent, child, floor);
            continue;
        }
        node_uncount(parent, node);
        commit_step(commit, child, floor);
        node_count(parent, node);
        if (node_is_blank(node) && !(node->cleared && commit->remember_deletions)) {
            node_remove(parent, node);
        }
    }
}

bool join_commit(struct join *join, bool remember_deletions)
{
    change_header_join(&join->tree->header, join->header);
    struct commit commit = {.remember_deletions = remember_deletions};
    commit_step(&commit, step_at(join, 0), 1);
    return commit.gained;
}

bool join_apply(struct join *join, struct tree *tree, struct bytes change, bool remember_deletions,
                bool *gained)
{
    struct buffer distinct = {0};
    enum join_result result = join_prepare(join, tree, change);
    if (result == JOIN_REPEATED_KEY) {
        change_drop_repeats(change, &distinct);
        result = distinct.failed ? result : join_prepare(join, tree, buffer_bytes(&distinct));
    }
    bool did_gain = result == JOIN_READY && join_commit(join, remember_deletions);
    if (gained) {
        *gained = did_gain;
    }
    buffer_free(&distinct);
    return result == JOIN_READY;
}

void join_fini(struct join *join)
{
    buffer_free(&join->steps);
}
