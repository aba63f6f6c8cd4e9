#include "room/match.h"

#include "state/render.h"
#include "state/validate.h"

static bool step_matches(const struct pointer_step *step, struct bytes key)
{
    if (step->is_prefix && key.size > step->key.size) {
        key.size = step->key.size;
    }
    return bytes_equal(step->key, key);
}

/* How many of the first keys match the pointer's. */
static size_t common_depth(const struct pointer *pointer, const struct bytes *keys, size_t depth)
{
    size_t same = 0;
    while (same < depth && same < pointer->count &&
           step_matches(&pointer->steps[same], keys[same])) {
        same++;
    }
    return same;
}

enum match match_path(const struct pointer_list *pointers, const struct bytes *keys, size_t depth)
{
    enum match best = MATCH_NONE;
    for (size_t i = 0; i < pointers->count; i++) {
        size_t same = common_depth(&pointers->items[i], keys, depth);
        if (same == pointers->items[i].count) {
            return MATCH_MEMBER;
        }
        best = same == depth ? MATCH_ABOVE : best;
    }
    return best;
}

static void split_keys(struct field field, struct bytes keys[MAX_CHANGE_DEPTH])
{
    struct reader in = reader_of(field.keys);
    for (size_t i = 0; i < field.depth; i++) {
        keys[i] = read_sized(&in);
    }
}

enum match match_field(const struct pointer_list *pointers, struct field field)
{
    struct bytes keys[MAX_CHANGE_DEPTH];
    split_keys(field, keys);
    return match_path(pointers, keys, field.depth);
}

bool match_is_captured(const struct pointer_list *fields, struct field field)
{
    struct bytes keys[MAX_CHANGE_DEPTH];
    split_keys(field, keys);
    bool is_captured = false;
    for (const struct pointer *pointer = fields->items; pointer < fields->items + fields->count;
         pointer++) {
        bool has_capture = false;
        for (size_t i = 0; i < pointer->count; i++) {
            has_capture |= pointer->steps[i].is_prefix;
        }
        bool matches = common_depth(pointer, keys, field.depth) == pointer->count;
        if (matches && !has_capture) {
            return false;
        }
        is_captured |= matches;
    }
    return is_captured;
}

static bool children_match(const struct pointer_list *pointers, struct change_reader *reader,
                           struct bytes *keys, size_t depth)
{
    for (struct entry entry; change_read_entry(reader, &entry);) {
        keys[depth] = entry.key;
        enum match match = match_path(pointers, keys, depth + 1);
        if (match == MATCH_NONE) {
            change_skip_children(reader, &entry);
        } else if (match == MATCH_MEMBER || entry.cleared ||
                   (entry.has_children && children_match(pointers, reader, keys, depth + 1))) {
            return true;
        }
    }
    return false;
}

bool match_change(const struct pointer_list *pointers, struct bytes change)
{
    if (pointers->count == 0) {
        return false;
    }
    struct bytes keys[MAX_CHANGE_DEPTH];
    struct change_reader reader = change_open(change);
    struct entry top;
    return change_read_entry(&reader, &top) && top.has_children &&
           children_match(pointers, &reader, keys, 0);
}

struct search {
    const struct pointer *pointer;
    stamp deleted_at; /* 0: write what the members show instead */
    struct buffer *out;
};

/* Appends an entry for the node, which matches the pointer up to `depth`, if any member at or under
 * it matches all of it. */
static void put_matches(const struct search *search, const struct node *node, size_t depth,
                        stamp floor)
{
    struct buffer *out = search->out;
    struct entry entry = {.key = node->entry.key};
    /* An array is stored whole, so for `urgent` it stands for its items. */
    bool is_array = depth && node->entry.value.size && node->entry.value.data[0] == '[';
    if (depth == search->pointer->count || (is_array && !search->deleted_at)) {
        entry.cleared = search->deleted_at;
        change_put_entry(out, search->deleted_at, &entry);
        if (!search->deleted_at) {
            node_render(node, floor, out);
        }
        return;
    }
    size_t start = out->size;
    entry.has_children = true;
    change_put_entry(out, search->deleted_at, &entry);
    size_t inside = out->size;
    const struct pointer_step *step = &search->pointer->steps[depth];
    struct cursor cursor;
    cursor_open_at(&cursor, node_is_object(node) ? node->children : bytes_of(""), step->key);
    for (struct node member;
         cursor_next(&cursor, &member) && step_matches(step, member.entry.key);) {
        if (node_shows(&member) && !key_is_share(member.entry.key) &&
            !(search->deleted_at && node_is_own_value(&member))) {
            put_matches(search, &member, depth + 1, later(floor, node->entry.cleared));
        }
    }
    if (out->size > inside) {
        change_put_end(out);
    } else {
        out->size = start;
    }
}

void match_put_deletions(const struct pointer_list *pointers, const struct state *state, stamp at,
                         struct buffer *out)
{
    struct node top = state_top(state);
    for (size_t i = 0; i < pointers->count; i++) {
        size_t start = out->size;
        change_put_header(out, (struct change_header){.newest = at});
        size_t inside = out->size;
        put_matches(&(struct search){&pointers->items[i], at, out}, &top, 0, 0);
        out->size = out->size > inside ? out->size : start;
    }
}

void match_put_shown(const struct pointer_list *pointers, const struct state *state,
                     struct buffer *out)
{
    match_put_deletions(pointers, state, 0, out);
}
