#include "room/nesting.h"

#include "config/template.h"

bool nesting_captures_own_value(const struct block *block, struct field field)
{
    size_t levels_after = block->field->count - block->field->rest - 1;
    struct reader keys = reader_of(field.keys);
    for (size_t i = 0; i + levels_after < field.depth; i++) {
        if (bytes_equal(read_sized(&keys), OWN_VALUE_KEY) && i >= block->field->rest) {
            return true;
        }
    }
    return false;
}

/* The writes keep their stamps, so every broker that makes this move makes the same one. */
static void put_move(struct node node, struct field field, struct buffer *out)
{
    stamp newest = later(node.entry.value_at, node.entry.cleared);
    struct cursor cursor;
    struct node share;
    for (cursor_open(&cursor, node.children); cursor_next_share(&cursor, node.kind, &share);) {
        newest = later(newest, share.entry.value_at);
    }
    struct entry parent = {.key =
                               field_open(out, field, (struct change_header){.newest = newest}, 0),
                           .object_at = newest,
                           .has_children = true};
    change_put_entry(out, newest, &parent);
    node.entry.key = OWN_VALUE_KEY;
    node.entry.object_at = 0;
    node.entry.has_children = node.entry.is_own_value = true;
    change_put_entry(out, newest, &node.entry);
    for (cursor_open(&cursor, node.kind ? node.children : bytes_of(""));
         cursor_next_share(&cursor, node.kind, &share);) {
        share.entry.is_own_value = true;
        change_put_entry(out, newest, &share.entry);
    }
    change_put_end(out);
    change_put_end(out);
    field_close(out, field);
}

void nesting_put_move(const struct block *block, struct field field, const struct state *state,
                      struct buffer *out)
{
    if (field.depth <= block->field->rest || field.depth < 2) {
        return;
    }
    struct reader keys = reader_of(field.keys);
    struct node node = state_top(state);
    for (size_t depth = 1; depth < field.depth && node_is_object(&node); depth++) {
        node_find(&node, read_sized(&keys), &node);
        if ((node.entry.value_at || node.kind) && depth >= block->field->rest) {
            put_move(node, (struct field){bytes_between(field.keys.data, keys.at), depth}, out);
        }
    }
}
