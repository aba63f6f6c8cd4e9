#include "rooms/watch.h"

#include "base/checksum.h"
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

uint64_t watch_hash(const struct pointer_list *pointers, const struct tree *tree,
                    struct buffer *scratch)
{
    buffer_rewind(scratch, 0);
    for (size_t i = 0; i < pointers->count; i++) {
        const struct pointer *pointer = &pointers->items[i];
        const struct node *node = &tree->top;
        stamp floor = 0;
        for (size_t depth = 0; node && depth < pointer->count; depth++) {
            if (depth && node->value_size && node->value[0] == '[') {
                break; /* an array is stored whole, so it stands for its items */
            }
            floor = later(floor, node->cleared);
            node = node_is_object(node) ? node_find(node, pointer->steps[depth].key) : NULL;
        }
        if (node) {
            node_render(&(struct render){.out = scratch}, node, floor);
        }
        buffer_put_byte(scratch, '\n');
    }
    return checksum(buffer_bytes(scratch), 0);
}

static void copy_entry(struct walk *walk, const struct entry *entry, struct buffer *out)
{
    const char *children = walk->reader.in.at;
    change_skip_children(&walk->reader, entry);
    change_put_entry(out, walk->reader.header.newest, entry);
    buffer_put(out, bytes_between(children, walk->reader.in.at));
}

static bool is_empty_event(const struct entry *entry)
{
    return !entry->object_at && (!entry->value_at || bytes_equal(entry->value, bytes_of("null")) ||
                                 bytes_equal(entry->value, bytes_of("\"\"")));
}

/* Ends the children that began at `inside`, or takes back the entry at `start` if there are none.
 */
static void end_or_take_back(struct buffer *out, size_t start, size_t inside, bool keep_empty)
{
    if (out->size > inside || keep_empty) {
        change_put_end(out);
    } else {
        out->size = start;
    }
}

static void split_entry(struct walk *walk, const struct entry *entry, size_t depth,
                        struct buffer *event, struct buffer *rest)
{
    enum match match = match_of(walk, depth);
    if (match == MATCH_MEMBER) {
        if (!is_empty_event(entry)) {
            copy_entry(walk, entry, event);
        } else {
            change_skip_children(&walk->reader, entry);
        }
        return;
    }
    if (match == MATCH_NONE || !entry->has_children) {
        copy_entry(walk, entry, rest);
        return;
    }
    size_t starts[] = {event->size, rest->size};
    change_put_entry(event, walk->reader.header.newest, entry);
    change_put_entry(rest, walk->reader.header.newest, entry);
    size_t insides[] = {event->size, rest->size};
    bool was_empty = true;
    for (struct entry child; change_read_entry(&walk->reader, &child); was_empty = false) {
        walk->path[depth] = child.key;
        split_entry(walk, &child, depth + 1, event, rest);
    }
    end_or_take_back(event, starts[0], insides[0], false);
    end_or_take_back(rest, starts[1], insides[1], was_empty);
}

void watch_split(const struct pointer_list *events, struct bytes change, struct buffer *event,
                 struct buffer *rest)
{
    struct walk walk;
    struct entry top = {0};
    start_walk(&walk, events, change, &top);
    change_put_header(event, walk.reader.header);
    change_put_header(rest, walk.reader.header);
    size_t header_size = rest->size;
    split_entry(&walk, &top, 0, event, rest);
    event->size = event->size > header_size ? event->size : 0;
    rest->size = rest->size > header_size ? rest->size : 0;
}
