#include "state/backlog.h"

#include "base/memory.h"
#include "state/shortcuts.h"

struct backlog {
    uint16_t size;
    uint16_t last; /* where the last change starts */
    bool remember_deletions;
    char changes[BACKLOG_SIZE]; /* each sized */
};

/* The changes in a backlog mostly meet the same ones of so few. */
enum {
    FEW_MEMBERS = 64
};

static size_t count;

size_t backlog_count(void)
{
    return count;
}

/* Whether the two write the same members in the same way. Stamps in them have no ages. */
static bool have_one_shape(struct bytes older, struct bytes newer)
{
    struct reader a = change_open(older).in;
    struct reader b = change_open(newer).in;
    while (a.left && b.left) {
        unsigned tag = read_byte(&a);
        if (tag != read_byte(&b) ||
            (tag != ENTRY_END && !bytes_equal(read_sized(&a), read_sized(&b)))) {
            return false;
        }
        if (tag & ENTRY_VALUE) {
            read_sized(&a);
            read_sized(&b);
        }
    }
    return a.left == b.left;
}

bool backlog_add(struct state *state, struct bytes change, bool remember_deletions)
{
    if (change.size + VARINT_MAX > BACKLOG_SIZE) {
        return false;
    }
    if (!state->backlog) {
        state->backlog = memory_alloc(sizeof *state->backlog);
        if (!state->backlog) {
            return false;
        }
        state->backlog->size = state->backlog->last = 0;
        state->backlog->remember_deletions = remember_deletions;
        count++;
    }
    struct backlog *backlog = state->backlog;
    struct reader last = reader_of(
        bytes_between(backlog->changes + backlog->last, backlog->changes + backlog->size));
    size_t start = have_one_shape(read_sized(&last), change) ? backlog->last : backlog->size;
    if (start + change.size + VARINT_MAX > BACKLOG_SIZE) {
        return false;
    }
    backlog->last = (uint16_t)start;
    backlog->size =
        (uint16_t)(varint_write_sized(backlog->changes + start, change) - backlog->changes);
    tree_take_header(state->data, change_open(change).header);
    return true;
}

/* Waits for memory overlap only if they begin together. So first all the shortcuts are asked for,
 * then all the members that they lead to. */
static void prefetch_members(const struct node *top, struct reader changes)
{
    struct node **slots[BACKLOG_SIZE / 4];
    size_t found = 0;
    while (changes.left) {
        struct change_reader reader = change_open(read_sized(&changes));
        struct entry entry;
        change_read_entry(&reader, &entry);
        while (found < BACKLOG_SIZE / 4 && change_read_entry(&reader, &entry)) {
            slots[found] = shortcuts_slot(top->shortcuts, key_prefix(entry.key), entry.key);
            __builtin_prefetch(slots[found++]);
            change_skip_children(&reader, &entry);
        }
    }
    for (size_t i = 0; i < 2 * found; i++) {
        const struct node *member = slots[i / 2][i % 2];
        if (member) {
            __builtin_prefetch(&member->children);
            __builtin_prefetch(&member->key_size);
            __builtin_prefetch((const char *)(member + 1) + 24);
        }
    }
}

bool backlog_join(struct state *state, struct join *join)
{
    const struct backlog *backlog = state->backlog;
    if (!backlog) {
        return true;
    }
    struct tree *tree = state->data;
    struct reader changes = reader_of((struct bytes){backlog->changes, backlog->size});
    if (tree->top.shortcuts && tree->top.member_count > FEW_MEMBERS) {
        prefetch_members(&tree->top, changes);
    }
    while (changes.left) {
        if (!join_apply(join, tree, read_sized(&changes), backlog->remember_deletions, NULL)) {
            return false;
        }
    }
    backlog_free(state);
    return true;
}

void backlog_free(struct state *state)
{
    count -= state->backlog != NULL;
    memory_free(state->backlog);
    state->backlog = NULL;
}
