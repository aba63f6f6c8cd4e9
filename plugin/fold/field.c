#include "fold/field.h"

struct node field_find(const struct state *state, struct field field, stamp *floor)
{
    struct reader keys = reader_of(field.keys);
    struct node node = state_top(state);
    stamp cleared = node.entry.cleared;
    for (size_t i = 0; i < field.depth && node_find(&node, read_sized(&keys), &node); i++) {
        cleared = later(cleared, node.entry.cleared);
    }
    if (floor) {
        *floor = cleared;
    }
    return node;
}

struct bytes field_open(struct buffer *out, struct field field, struct change_header header,
                        stamp object_at)
{
    change_put_header(out, header);
    struct reader keys = reader_of(field.keys);
    struct entry entry = {.key = bytes_of(""), .has_children = true};
    for (size_t i = 0; i < field.depth; i++) {
        entry.object_at = i || header.updated ? object_at : 0;
        change_put_entry(out, header.newest, &entry);
        entry.key = read_sized(&keys);
    }
    return entry.key;
}

void field_close(struct buffer *out, struct field field)
{
    for (size_t i = 0; i < field.depth; i++) {
        change_put_end(out);
    }
}
