#include "state/backlog.h"

#include "base/memory.h"

struct backlog {
    uint16_t size;
    uint16_t last; /* where the last change starts */
    bool remember_deletions;
    char changes[BACKLOG_SIZE]; /* each sized */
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

bool backlog_add(struct tree *tree, struct bytes change, bool remember_deletions)
{
    if (change.size + VARINT_MAX > BACKLOG_SIZE) {
        return false;
    }
    if (!tree->backlog) {
        tree->backlog = memory_alloc(sizeof *tree->backlog);
        if (!tree->backlog) {
            return false;
        }
        tree->backlog->size = tree->backlog->last = 0;
        tree->backlog->remember_deletions = remember_deletions;
        count++;
    }
    struct backlog *backlog = tree->backlog;
    struct reader last = reader_of(
        bytes_between(backlog->changes + backlog->last, backlog->changes + backlog->size));
    size_t start = have_one_shape(read_sized(&last), change) ? backlog->last : backlog->size;
    if (start + change.size + VARINT_MAX > BACKLOG_SIZE) {
        return false;
    }
    backlog->last = (uint16_t)start;
    backlog->size =
        (uint16_t)(varint_write_sized(backlog->changes + start, change) - backlog->changes);
    tree_take_header(tree, change_open(change).header);
    return true;
}

bool backlog_join(struct tree *tree, struct join *join)
{
    const struct backlog *backlog = tree->backlog;
    if (backlog) {
        for (struct reader in = reader_of((struct bytes){backlog->changes, backlog->size});
             in.left;) {
            if (!join_apply(join, tree, read_sized(&in), backlog->remember_deletions, NULL)) {
                return false;
            }
        }
        backlog_free(tree);
    }
    return true;
}

void backlog_free(struct tree *tree)
{
    count -= tree->backlog != NULL;
    memory_free(tree->backlog);
    tree->backlog = NULL;
}
