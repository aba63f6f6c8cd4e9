#include "room/lists.h"

#include "state/render.h"

static bool has_items(const struct summary *summary)
{
    return summary->kinds & 1U << SHARE_ITEM;
}

/* Returns whether there is anything to delete at or under the node. */
static bool put_trim(const struct node *node, stamp before, struct buffer *out)
{
    struct cursor cursor;
    cursor_open(&cursor, node->children);
    struct entry entry = {.key = node->entry.key};
    struct node child = {0};
    if (node->kind == SHARE_ITEM) {
        while (cursor_next_share(&cursor, SHARE_ITEM, &child) && child.entry.value_at < before) {
        }
        /* A list that loses all its items stays, as an empty one. */
        entry.cleared = before;
        entry.value = bytes_of("[]");
        entry.value_at = child.entry.value_at < before ? before : 0;
        entry.is_own_value = child.entry.is_own_value;
        change_put_entry(out, before, &entry);
        return true;
    }
    size_t start = out->size;
    entry.has_children = true;
    change_put_entry(out, before, &entry);
    bool any = false;
    while (!node->kind && cursor_next_in(&cursor, has_items, &child)) {
        any |= child.entry.has_children && put_trim(&child, before, out);
    }
    change_put_end(out);
    out->size = any ? out->size : start;
    return any;
}

void lists_put_trim(const struct state *state, size_t max_state, struct buffer *out)
{
    if (state_summary(state)->list_bytes <= max_state + max_state / 4) {
        return;
    }
    struct buffer frame = {0};
    stamp before = state_render(state, max_state, &frame);
    struct node top = state_top(state);
    size_t start = out->size;
    change_put_header(out, (struct change_header){.newest = before});
    if (!before || !put_trim(&top, before, out)) {
        out->size = start;
    }
    buffer_free(&frame);
}
