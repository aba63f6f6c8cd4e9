#include "room/event.h"

#include "room/match.h"
#include "state/object.h"
#include "state/validate.h"

/* What a copy of a change keeps. */
enum selection {
    SELECT_EVENTS, /* those that are not empty, and the objects above them */
    SELECT_REST,   /* the others, without objects that held only events */
    SELECT_STATE,  /* the others, and every object */
};

struct selector {
    const struct pointer_list *events;
    enum selection selection;
    struct change_reader reader;
    struct buffer *out;
    struct bytes keys[MAX_CHANGE_DEPTH];
};

/* `children` is a copy of the reader, just after the entry. */
static bool is_empty_event(struct entry entry, struct change_reader children)
{
    struct entry own;
    if (entry.has_children && change_read_entry(&children, &own) && own.is_own_value) {
        entry = own;
    }
    return !entry.object_at && (!entry.value_at || bytes_equal(entry.value, bytes_of("null")) ||
                                bytes_equal(entry.value, bytes_of("\"\"")));
}

/* Returns whether the entry is an event member, or has one below it. */
static bool select_entry(struct selector *selector, struct entry entry, size_t depth)
{
    struct change_reader *reader = &selector->reader;
    struct buffer *out = selector->out;
    enum selection selection = selector->selection;
    enum match match =
        entry.is_own_value ? MATCH_NONE : match_path(selector->events, selector->keys, depth);
    if (match != MATCH_ABOVE || !entry.has_children) {
        bool is_event = match == MATCH_MEMBER;
        struct change_reader children = *reader;
        change_skip_children(reader, &entry);
        if (selection == SELECT_EVENTS ? is_event && !is_empty_event(entry, children) : !is_event) {
            change_put_entry(out, reader->header.newest, &entry);
            buffer_put(out, bytes_between(children.in.at, reader->in.at));
        }
        return is_event;
    }
    /* An event is laid over the state, also where `last` replaces a field. */
    entry.cleared = selection == SELECT_EVENTS ? 0 : entry.cleared;
    size_t start = out->size;
    change_put_entry(out, reader->header.newest, &entry);
    size_t inside = out->size;
    bool has_events = false;
    for (struct entry child; change_read_entry(reader, &child);) {
        selector->keys[depth] = child.key;
        has_events |= select_entry(selector, child, depth + 1);
    }
    if (out->size > inside || selection == SELECT_STATE ||
        (selection == SELECT_REST && !has_events)) {
        change_put_end(out);
    } else {
        out->size = start;
    }
    return has_events;
}

/* Writes a change over `out`, or nothing if it would be empty. Returns whether there were events.
 */
static bool put_selection(const struct pointer_list *events, struct bytes change,
                          enum selection selection, struct buffer *out)
{
    struct selector selector;
    selector.events = events;
    selector.selection = selection;
    selector.reader = change_open(change);
    selector.out = out;
    struct entry top = {0};
    change_read_entry(&selector.reader, &top);
    out->size = 0;
    change_put_header(out, selector.reader.header);
    size_t header_size = out->size;
    bool has_events = select_entry(&selector, top, 0);
    out->size = out->size > header_size ? out->size : 0;
    return has_events;
}

/* Writes over `change`, whose top has an object as bytes, with that object less its event members.
 * `members` gets it as it was. False, leaving `change` alone, if there are none. */
static bool strip_bytes(const struct pointer_list *events, enum selection selection,
                        struct buffer *change, struct buffer *members)
{
    struct change_reader reader = change_open(buffer_bytes(change));
    struct entry top = {0};
    change_read_entry(&reader, &top);
    struct buffer rest = {0};
    struct buffer text = {0};
    bool has_events = object_open(top.value, reader.header, members) &&
                      put_selection(events, buffer_bytes(members), selection, &rest);
    if (has_events && !rest.failed) {
        object_close(buffer_bytes(&rest), &text);
        top.value = buffer_bytes(&text);
        change->size = 0;
        if (text.size) {
            change_put_header(change, reader.header);
            change_put_entry(change, reader.header.newest, &top);
        }
    }
    change->failed |= members->failed || rest.failed || text.failed;
    buffer_free(&rest);
    buffer_free(&text);
    return has_events;
}

void event_split(struct joiner *joiner, const struct pointer_list *events, struct buffer *change,
                 struct buffer *event)
{
    struct buffer members = {0};
    bool is_patch = match_change(events, buffer_bytes(change));
    if (is_patch || strip_bytes(events, SELECT_REST, change, &members)) {
        /* Of a key that is given twice, only the last may count. */
        struct bytes whole =
            changes_combine(&joiner->combiner, buffer_bytes(is_patch ? change : &members));
        change->failed |= whole.size == 0;
        put_selection(events, whole, SELECT_EVENTS, event);
        if (is_patch) {
            put_selection(events, whole, SELECT_REST, change);
        }
    }
    buffer_free(&members);
}

bool event_hide(struct joiner *joiner, const struct pointer_list *events, struct state *copy)
{
    struct buffer change = {0};
    struct buffer members = {0};
    struct entry top = state_top(copy).entry;
    stamp after = copy->header.newest + 1;
    if (top.value.size && !top.object_at) {
        change_put_header(&change, (struct change_header){.newest = after});
        change_put_entry(&change, after, &(struct entry){.value = top.value, .value_at = after});
        if (!change.failed && !strip_bytes(events, SELECT_STATE, &change, &members)) {
            change.size = 0;
        }
    } else {
        match_put_deletions(events, copy, after, &change);
    }
    bool done = !change.failed &&
                (!change.size || state_join(joiner, copy, buffer_bytes(&change), KEEP_TOMBSTONES));
    buffer_free(&change);
    buffer_free(&members);
    return done;
}
