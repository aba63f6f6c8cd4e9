#include "room/lists.h"

#include "state/render.h"
#include "json/scan.h"

static bool has_items(const struct summary *summary)
{
    return summary->kinds & 1U << SHARE_ITEM;
}

/* Appends the array that a list goes on from, less the items that `keep` hides, if there are any.
 */
static void put_shown_array(const struct node *list, size_t shares, uint64_t keep,
                            struct buffer *out)
{
    struct reader array = reader_of(list->entry.value);
    size_t count = 0;
    if (read_byte(&array) != '[') {
        return;
    }
    for (struct reader ahead = array; ahead.left && json_next_item(&ahead).size;) {
        count++;
    }
    if (count && count + shares > keep) {
        for (; count && count + shares > keep; count--) {
            json_next_item(&array);
        }
        buffer_put_byte(out, '[');
        buffer_put(out, count ? read_rest(&array) : bytes_of("]"));
    }
}

/* Returns whether there is anything to delete at or under the node. */
static bool put_trim(const struct node *node, stamp before, stamp newest, struct buffer *out)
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
        struct buffer array = {0};
        if (node->entry.value_at && node->entry.value_at >= before) {
            while (cursor_next_share(&cursor, SHARE_ITEM, &child)) {
            }
            put_shown_array(node, run_summary(node->children).shares,
                            share_number(child.entry.value), &array);
        }
        if (array.size && !array.failed) {
            entry.value = buffer_bytes(&array);
            entry.value_at = node->entry.value_at + 1;
            entry.is_own_value = node->entry.is_own_value;
        }
        bool is_trimmed = entry.cleared || entry.value_at;
        if (is_trimmed) {
            change_put_entry(out, newest, &entry);
        }
        buffer_free(&array);
        return is_trimmed;
    }
    size_t start = out->size;
    entry.has_children = true;
    change_put_entry(out, newest, &entry);
    bool any = false;
    while (!node->kind && cursor_next_in(&cursor, has_items, &child)) {
        any |= child.entry.has_children && put_trim(&child, before, newest, out);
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
    change_put_header(out, (struct change_header){.newest = state->header.newest});
    if (!put_trim(&top, before, state->header.newest, out)) {
        out->size = start;
    }
    buffer_free(&frame);
}
