#include "rooms/watch.h"

#include "base/checksum.h"
#include "base/word.h"
#include "state/json.h"
#include "state/parts.h"
#include "state/render.h"

enum match {
    MATCH_NONE,
    MATCH_ABOVE,
    MATCH_MEMBER,
};

struct walk {
    const struct pointer_list *pointers;
    struct change_reader reader;
    struct bytes path[MAX_CHANGE_DEPTH];
};

static bool step_matches(const struct pointer_step *step, struct bytes key)
{
    if (step->is_prefix && key.size > step->key.size) {
        key.size = step->key.size;
    }
    return bytes_equal(step->key, key);
}

/* Of the entry at `depth`, whose key is the path's last. */
static enum match match_of(const struct walk *walk, size_t depth)
{
    enum match best = MATCH_NONE;
    for (size_t i = 0; i < walk->pointers->count; i++) {
        const struct pointer *pointer = &walk->pointers->items[i];
        size_t same = 0;
        while (same < depth && same < pointer->count &&
               step_matches(&pointer->steps[same], walk->path[same])) {
            same++;
        }
        if (same == pointer->count) {
            return MATCH_MEMBER;
        }
        best = same == depth ? MATCH_ABOVE : best;
    }
    return best;
}

static bool children_touch(struct walk *walk, size_t depth)
{
    struct entry entry;
    while (change_read_entry(&walk->reader, &entry)) {
        walk->path[depth] = entry.key;
        enum match match = key_is_part(entry.key) ? MATCH_NONE : match_of(walk, depth + 1);
        if (match == MATCH_NONE) {
            change_skip_children(&walk->reader, &entry);
        } else if (match == MATCH_MEMBER || entry.cleared ||
                   (entry.has_children && children_touch(walk, depth + 1))) {
            return true;
        }
    }
    return false;
}

static bool start_walk(struct walk *walk, const struct pointer_list *pointers, struct bytes change,
                       struct entry *top)
{
    walk->pointers = pointers;
    walk->reader = change_open(change);
    return change_read_entry(&walk->reader, top);
}

bool watch_is_touched(const struct pointer_list *pointers, struct bytes change, bool with_top)
{
    if (pointers->count == 0) {
        return false;
    }
    struct walk walk;
    struct entry top;
    return start_walk(&walk, pointers, change, &top) &&
           ((with_top && top.cleared) || (top.has_children && children_touch(&walk, 0)));
}

bool watch_is_captured(const struct pointer_list *fields, struct field field)
{
    bool is_captured = false;
    for (const struct pointer *pointer = fields->items; pointer < fields->items + fields->count;
         pointer++) {
        struct reader keys = reader_of(field.keys);
        bool matches = pointer->count <= field.depth;
        bool has_capture = false;
        for (size_t i = 0; matches && i < pointer->count; i++) {
            matches = step_matches(&pointer->steps[i], read_sized(&keys));
            has_capture |= pointer->steps[i].is_prefix;
        }
        if (matches && !has_capture) {
            return false;
        }
        is_captured |= matches;
    }
    return is_captured;
}

/* Appends what the members at the pointer's steps from `depth` on show, after their keys. */
static void put_matches(const struct pointer *pointer, size_t depth, const struct node *node,
                        stamp floor, struct buffer *out)
{
    /* An array is stored whole, so it stands for its items. */
    if (depth == pointer->count || (depth && node->value_size && node->value[0] == '[')) {
        node_render(&(struct render){.out = out}, node, floor);
        return;
    }
    const struct pointer_step *step = &pointer->steps[depth];
    for (const struct node *member = node_is_object(node) ? node_find_from(node, step->key) : NULL;
         member && member->label_size && step_matches(step, node_key(member));
         member = node_next(member)) {
        size_t start = out->size;
        buffer_put_sized(out, node_key(member));
        size_t inside = out->size;
        put_matches(pointer, depth + 1, member, later(floor, node->cleared), out);
        out->size = out->size > inside ? out->size : start;
    }
}

uint64_t watch_hash(const struct pointer_list *pointers, const struct tree *tree,
                    struct buffer *scratch)
{
    buffer_rewind(scratch, 0);
    for (size_t i = 0; i < pointers->count; i++) {
        put_matches(&pointers->items[i], 0, &tree->top, 0, scratch);
    }
    return scratch->size ? checksum(buffer_bytes(scratch), 0) | 1 : 0;
}

static bool is_boolean_or_word(struct bytes value)
{
    char text[LONGEST_WORD * sizeof "\\u0041"];
    if (value.size < 2 || value.size > sizeof text || value.data[0] != '"') {
        return bytes_equal(value, bytes_of("true")) || bytes_equal(value, bytes_of("false"));
    }
    struct bytes inside = {value.data + 1, value.size - 2};
    return is_word(bytes_between(text, json_unescape(text, inside)));
}

/* `parent` is NULL if the tree has nothing there. */
static bool children_change_a_word(struct change_reader *reader, const struct node *parent)
{
    for (struct entry entry; change_read_entry(reader, &entry);) {
        const struct node *node =
            parent && node_is_object(parent) ? node_find(parent, entry.key) : NULL;
        bool is_same = node && !node->part_count && bytes_equal(node_value(node), entry.value);
        if (entry.has_children ? children_change_a_word(reader, node)
                               : !is_same && is_boolean_or_word(entry.value)) {
            return true;
        }
    }
    return false;
}

bool watch_changes_a_word(struct bytes change, const struct tree *tree)
{
    struct change_reader reader = change_open(change);
    struct entry top;
    return change_read_entry(&reader, &top) && top.has_children &&
           children_change_a_word(&reader, &tree->top);
}

static void copy_entry(struct walk *walk, const struct entry *entry, struct buffer *out)
{
    const char *children = walk->reader.in.at;
    change_skip_children(&walk->reader, entry);
    change_put_entry(out, walk->reader.header.newest, entry);
    buffer_put(out, bytes_between(children, walk->reader.in.at));
}

/* `children` is a copy of the reader, just after the entry. */
static bool is_empty_event(const struct entry *entry, struct change_reader children)
{
    struct entry own;
    if (entry->has_children && change_read_entry(&children, &own) && own.is_own_value) {
        entry = &own;
    }
    return !entry->object_at && (!entry->value_at || bytes_equal(entry->value, bytes_of("null")) ||
                                 bytes_equal(entry->value, bytes_of("\"\"")));
}

/* What a copy of a change keeps. */
enum selection {
    SELECT_EVENTS, /* those that are not empty, and the objects above them */
    SELECT_REST,   /* the others, without objects that held only events */
    SELECT_STATE,  /* the others, and every object */
};

/* Returns whether the entry is an event member, or has one below it. */
static bool select_entry(struct walk *walk, struct entry entry, size_t depth,
                         enum selection selection, struct buffer *out)
{
    enum match match =
        key_is_part(entry.key) || entry.is_own_value ? MATCH_NONE : match_of(walk, depth);
    bool is_event = match == MATCH_MEMBER;
    if (match != MATCH_ABOVE || !entry.has_children) {
        if (selection == SELECT_EVENTS ? is_event && !is_empty_event(&entry, walk->reader)
                                       : !is_event) {
            copy_entry(walk, &entry, out);
        } else {
            change_skip_children(&walk->reader, &entry);
        }
        return is_event;
    }
    /* An event is laid over the state, also where `last` replaces a field. */
    entry.cleared = selection == SELECT_EVENTS ? 0 : entry.cleared;
    size_t start = out->size;
    change_put_entry(out, walk->reader.header.newest, &entry);
    size_t inside = out->size;
    bool has_events = false;
    for (struct entry child; change_read_entry(&walk->reader, &child);) {
        walk->path[depth] = child.key;
        has_events |= select_entry(walk, child, depth + 1, selection, out);
    }
    if (out->size > inside || selection == SELECT_STATE ||
        (selection == SELECT_REST && !has_events)) {
        change_put_end(out);
    } else {
        out->size = start;
    }
    return has_events;
}

static bool put_selection(const struct pointer_list *events, struct bytes change,
                          enum selection selection, struct buffer *out)
{
    struct walk walk;
    struct entry top = {0};
    start_walk(&walk, events, change, &top);
    change_put_header(out, walk.reader.header);
    size_t header_size = out->size;
    bool has_events = select_entry(&walk, top, 0, selection, out);
    out->size = out->size > header_size ? out->size : 0;
    return has_events;
}

void watch_put_events(const struct pointer_list *events, struct bytes change, struct buffer *out)
{
    put_selection(events, change, SELECT_EVENTS, out);
}

bool watch_put_rest(const struct pointer_list *events, struct bytes change, struct buffer *out)
{
    return put_selection(events, change, SELECT_REST, out);
}

bool watch_put_state(const struct pointer_list *events, struct bytes state, struct buffer *out)
{
    return put_selection(events, state, SELECT_STATE, out);
}
