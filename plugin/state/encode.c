#include "state/encode.h"

#include "state/parts.h"

struct encoder {
    const struct encoding *encoding;
    struct buffer *out;
    stamp newest;
};

static stamp shifted(const struct encoding *encoding, stamp at)
{
    return at > encoding->shift_after ? at + encoding->shift : at;
}

static stamp selected(const struct encoding *encoding, stamp at, stamp known_at)
{
    return at > known_at && at > encoding->forget_until ? shifted(encoding, at) : 0;
}

static bool put_node(const struct encoder *encoder, const struct node *node,
                     const struct node *known);

static bool put_children(const struct encoder *encoder, const struct node *node,
                         const struct node *known_parent)
{
    bool any = false;
    const struct node *known = known_parent ? node_first(known_parent) : NULL;
    for (const struct node *child = node_first(node); child; child = node_next(child)) {
        int order = 1;
        while (known && (order = bytes_compare(node_key(known), node_key(child))) < 0) {
            known = node_next(known);
        }
        size_t start = encoder->out->size;
        if (put_node(encoder, child, order == 0 ? known : NULL)) {
            any = true;
        } else {
            encoder->out->size = start;
        }
        known = order == 0 ? node_next(known) : known;
    }
    change_put_end(encoder->out);
    return any;
}

static bool put_node(const struct encoder *encoder, const struct node *node,
                     const struct node *known)
{
    static const struct node NOTHING;
    const struct encoding *encoding = encoder->encoding;
    const struct node *had = known ? known : &NOTHING;
    bool won_a_tie = node->value_at == had->value_at && node->value_at &&
                     value_wins_tie(node_value(node), node->is_own_value, had);
    struct entry entry = {
        .key = node_key(node),
        .value = node_value(node),
        .cleared = selected(encoding, node->cleared, had->cleared),
        .value_at = selected(encoding, node->value_at, won_a_tie ? 0 : had->value_at),
        .object_at = selected(encoding, node->object_at, had->object_at),
        .has_children = !RB_EMPTY(&node->children),
        .is_own_value = node->is_own_value,
    };
    char key[PART_KEY_SIZE];
    if (key_is_part(entry.key)) {
        struct part_id id = part_id_of(entry.key);
        /* A running total would bring back the old writes that it includes. */
        if (id.created <= encoding->forget_until && !known) {
            return false;
        }
        id.created = shifted(encoding, id.created);
        id.writer = id.writer == encoding->old_writer ? encoding->new_writer : id.writer;
        entry.key = part_key(id, key);
        /* A total that was taken over includes others, so it never travels without saying so. */
        if (entry.cleared || entry.value_at) {
            entry.cleared = shifted(encoding, node->cleared);
            entry.value_at = shifted(encoding, node->value_at);
        }
    }
    change_put_entry(encoder->out, encoder->newest, &entry);
    bool any_below = entry.has_children && put_children(encoder, node, known);
    return any_below || entry.cleared || entry.value_at || entry.object_at;
}

bool tree_encode(const struct tree *tree, const struct encoding *encoding, struct buffer *out)
{
    struct change_header header = tree->header;
    header.newest = shifted(encoding, header.newest);
    header.updated = selected(encoding, header.updated, 0);
    change_put_header(out, header);
    struct encoder encoder = {encoding, out, header.newest};
    return put_node(&encoder, &tree->top, encoding->known ? &encoding->known->top : NULL);
}
