#include "state/shortcuts.h"

#include "base/memory.h"

/* Below this the tree is as quick. */
enum {
    LEAST_MEMBERS = 4
};

static size_t slot_count(const struct node *parent)
{
    return parent->shortcuts ? (size_t)1 << (64 - parent->shortcuts->shift) : 0;
}

static void drop(struct node *parent)
{
    memory_free(parent->shortcuts);
    parent->shortcuts = NULL;
}

void shortcuts_add(struct node *parent, struct node *child)
{
    if (parent->shortcuts && child->label_size) {
        struct node **slot = shortcuts_slot(parent->shortcuts, child->prefix, node_key(child));
        for (int i = 1; i < SHORTCUT_PROBES && *slot; i++) {
            slot++;
        }
        *slot = child;
    }
}

static void start_anew(struct node *parent)
{
    size_t shift = (size_t)__builtin_clzll(2 * (uint64_t)parent->member_count - 1);
    size_t size = (((size_t)1 << (64 - shift)) + SHORTCUT_PROBES) * sizeof(void *);
    drop(parent);
    parent->shortcuts = memory_alloc(sizeof(struct shortcuts) + size);
    if (parent->shortcuts) {
        parent->shortcuts->shift = shift;
        memset(parent->shortcuts->slots, 0, size);
        for (struct node *child = node_first(parent); child; child = node_next(child)) {
            shortcuts_add(parent, child);
        }
    }
}

void shortcuts_note_miss(struct node *parent, struct node *child)
{
    if (parent->member_count >= LEAST_MEMBERS &&
        slot_count(parent) < 2 * (size_t)parent->member_count) {
        start_anew(parent);
    } else {
        shortcuts_add(parent, child);
    }
}

void shortcuts_remove(struct node *parent, const struct node *child)
{
    if (parent->shortcuts && slot_count(parent) / 16 >= parent->member_count) {
        drop(parent);
    }
    if (parent->shortcuts) {
        struct node **slot = shortcuts_slot(parent->shortcuts, child->prefix, node_key(child));
        for (int i = 0; i < SHORTCUT_PROBES; i++) {
            slot[i] = slot[i] == child ? NULL : slot[i];
        }
    }
}
