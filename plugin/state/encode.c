#include "state/encode.h"

struct encoder {
    const struct encoding *encoding;
    struct buffer *out; /* NULL: stop at the first difference */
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

/* The key that the cursor has come to. False at its end. */
static bool peek_key(struct cursor *cursor, struct bytes *key)
{
    const struct page *page = cursor_page(cursor);
    struct run_reader ahead = cursor->nodes;
    struct node node;
    if (!page && !run_read(&ahead, &node)) {
        return false;
    }
    *key = page ? page_first_key(page) : node.entry.key;
    return true;
}

/* Takes our next node, and the known one with its key, which is blank if there is none. It passes
 * over the pages that both have. False at our end. */
static bool next_pair(struct cursor *ours, struct cursor *theirs, struct node *node,
                      struct node *known)
{
    for (struct bytes key, known_key; peek_key(ours, &key);) {
        const struct page *page = cursor_page(ours);
        const struct page *known_page = cursor_page(theirs);
        int order = peek_key(theirs, &known_key) ? bytes_compare(known_key, key) : 1;
        if (page && page == known_page) {
            cursor_skip_page(ours);
            cursor_skip_page(theirs);
        } else if (page && order >= 0 &&
                   (order || !known_page || page->summary.nodes >= known_page->summary.nodes)) {
            /* Of two pages that start alike, only the larger can hold the other. */
            cursor_enter_page(ours);
        } else if (known_page && order <= 0) {
            cursor_enter_page(theirs);
        } else if (order < 0) {
            cursor_next(theirs, known);
        } else {
            *known = (struct node){0};
            return cursor_next(ours, node) && (order || cursor_next(theirs, known));
        }
    }
    return false;
}

static bool put_node(const struct encoder *encoder, const struct node *node,
                     const struct node *known);

static bool put_children(const struct encoder *encoder, const struct node *parent,
                         const struct node *known_parent)
{
    struct cursor ours;
    struct cursor theirs;
    cursor_open(&ours, parent->children);
    cursor_open(&theirs, known_parent->children);
    bool any = false;
    struct node node;
    struct node known = {0};
    while ((encoder->out || !any) &&
           (known_parent->children.size ? next_pair(&ours, &theirs, &node, &known)
                                        : cursor_next(&ours, &node))) {
        any |= put_node(encoder, &node, &known);
    }
    return any;
}

/* Below the top, it appends nothing for a node that has nothing new. */
static bool put_node(const struct encoder *encoder, const struct node *node,
                     const struct node *known)
{
    const struct encoding *encoding = encoder->encoding;
    const struct entry *own = &node->entry;
    const struct entry *had = &known->entry;
    struct entry entry = *own;
    entry.cleared = selected(encoding, own->cleared, had->cleared);
    entry.value_at = entry_value_wins(own, had) ? selected(encoding, own->value_at, 0) : 0;
    entry.object_at = selected(encoding, own->object_at, had->object_at);
    bool is_new = entry.cleared || entry.value_at || entry.object_at;
    char key[SHARE_KEY_SIZE];
    if (is_new && key_is_share(own->key)) {
        struct share_id id = share_id_of(own->key);
        /* A running total would bring back the old writes that it includes. */
        is_new = id.created > encoding->forget_until || had->value_at;
        id.created = shifted(encoding, id.created);
        id.run_id = id.run_id == encoding->old_run_id ? encoding->new_run_id : id.run_id;
        entry.key = share_key(id, key);
        /* A total that took over includes others, so it never travels without saying so. */
        entry.cleared = shifted(encoding, own->cleared);
        entry.value_at = shifted(encoding, own->value_at);
    }
    if (!encoder->out || (!is_new && !own->has_children)) {
        return is_new || (own->has_children && put_children(encoder, node, known));
    }
    size_t start = encoder->out->size;
    change_put_entry(encoder->out, encoder->newest, &entry);
    if (own->has_children) {
        is_new |= put_children(encoder, node, known);
        change_put_end(encoder->out);
    }
    encoder->out->size = is_new ? encoder->out->size : start;
    return is_new;
}

static bool put_top(const struct encoder *encoder, const struct state *state)
{
    const struct state *known = encoder->encoding->known;
    struct node top = state_top(state);
    struct node known_top = known ? state_top(known) : (struct node){0};
    return (!known || known->root != state->root) && put_node(encoder, &top, &known_top);
}

bool state_encode(const struct state *state, const struct encoding *encoding, struct buffer *out)
{
    struct change_header header = state->header;
    header.newest = shifted(encoding, header.newest);
    header.updated = selected(encoding, header.updated, 0);
    change_put_header(out, header);
    bool any = put_top(&(struct encoder){encoding, out, header.newest}, state);
    if (!any) {
        change_put_entry(out, header.newest, &(struct entry){0});
    }
    return any;
}

bool state_exceeds(const struct state *state, const struct state *known)
{
    return put_top(&(struct encoder){&(struct encoding){.known = known}, NULL, 0}, state);
}
