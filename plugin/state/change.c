#include "state/change.h"

#include "state/json.h"
#include "state/parts.h"

#include <stdlib.h>

void change_put_header(struct buffer *out, struct change_header header)
{
    buffer_put_u64(out, (uint64_t)header.newest);
    uint64_t age = (uint64_t)(header.newest - header.updated);
    buffer_put_varint(out, header.updated ? 1 + header.retained + 2 * age : 0);
}

static inline unsigned tag_of(stamp at, stamp newest, enum entry_tag bit)
{
    return !at ? 0 : at == newest ? bit : bit | ENTRY_AGES;
}

static inline char *write_age(char *to, stamp at, stamp newest)
{
    return at ? varint_write(to, (uint64_t)(newest - at)) : to;
}

void change_put_entry(struct buffer *out, stamp newest, const struct entry *entry)
{
    if (!buffer_reserve(out, 1 + 5 * VARINT_MAX + entry->key.size + entry->value.size)) {
        return;
    }
    unsigned tag = ENTRY_PRESENT | (entry->has_children ? ENTRY_CHILDREN : 0) |
                   (entry->is_own_value && entry->value_at ? ENTRY_OWN_VALUE : 0) |
                   tag_of(entry->cleared, newest, ENTRY_CLEARED) |
                   tag_of(entry->value_at, newest, ENTRY_VALUE) |
                   tag_of(entry->object_at, newest, ENTRY_OBJECT);
    char *to = out->data + out->size;
    *to++ = (char)tag;
    to = varint_write_sized(to, entry->key);
    if (tag & ENTRY_AGES) {
        to = write_age(to, entry->cleared, newest);
        to = write_age(to, entry->value_at, newest);
        to = write_age(to, entry->object_at, newest);
    }
    if (entry->value_at) {
        to = varint_write_sized(to, entry->value);
    }
    out->size = (size_t)(to - out->data);
}

void change_skip_children(struct change_reader *reader, const struct entry *entry)
{
    struct entry child;
    for (size_t open = entry->has_children; open > 0;) {
        open = change_read_entry(reader, &child) ? open + child.has_children : open - 1;
    }
}

static bool stamp_fits(const struct change_reader *reader, stamp at)
{
    return at >= 0 && at <= reader->header.newest;
}

static bool entry_is_valid(struct change_reader *reader, const struct entry *entry, unsigned depth)
{
    if (depth >= MAX_CHANGE_DEPTH || !stamp_fits(reader, entry->cleared) ||
        !stamp_fits(reader, entry->value_at) || !stamp_fits(reader, entry->object_at)) {
        return false;
    }
    if (key_is_part(entry->key)) {
        return depth > 1 && part_is_valid(entry);
    }
    if (depth == 0 ? entry->key.size > 0
                   : !json_key_is_valid(entry->key) ||
                         (entry->value_at && !json_is_compact_value(entry->value))) {
        return false;
    }
    struct entry child;
    while (entry->has_children && change_read_entry(reader, &child)) {
        if (!entry_is_valid(reader, &child, depth + 1)) {
            return false;
        }
    }
    return true;
}

bool change_is_valid(struct bytes change)
{
    struct change_reader reader = change_open(change);
    struct entry top;
    return reader.header.newest < STAMP_LIMIT && stamp_fits(&reader, reader.header.updated) &&
           change_read_entry(&reader, &top) && entry_is_valid(&reader, &top, 0) &&
           !reader.in.failed && reader.in.left == 0;
}

struct sibling {
    struct bytes key;
    struct reader start;
};

static int by_key_then_place(const void *left, const void *right)
{
    const struct sibling *a = left;
    const struct sibling *b = right;
    int order = bytes_compare(a->key, b->key);
    return order ? order : (a->start.at > b->start.at) - (a->start.at < b->start.at);
}

static void copy_without_repeats(struct change_reader reader, struct buffer *out)
{
    struct entry entry;
    if (!change_read_entry(&reader, &entry)) {
        return;
    }
    change_put_entry(out, reader.header.newest, &entry);
    if (!entry.has_children) {
        return;
    }
    struct buffer list = {0};
    for (struct reader start = reader.in; change_read_entry(&reader, &entry); start = reader.in) {
        struct sibling sibling = {entry.key, start};
        buffer_put(&list, (struct bytes){(const char *)&sibling, sizeof sibling});
        change_skip_children(&reader, &entry);
    }
    struct sibling *siblings = (void *)list.data;
    size_t count = list.size / sizeof *siblings;
    if (count) {
        qsort(siblings, count, sizeof *siblings, by_key_then_place);
    }
    for (size_t i = 0; i < count; i++) {
        if (i + 1 == count || !bytes_equal(siblings[i].key, siblings[i + 1].key)) {
            reader.in = siblings[i].start;
            copy_without_repeats(reader, out);
        }
    }
    change_put_end(out);
    out->failed |= list.failed;
    buffer_free(&list);
}

void change_drop_repeats(struct bytes change, struct buffer *out)
{
    struct change_reader reader = change_open(change);
    change_put_header(out, reader.header);
    copy_without_repeats(reader, out);
}
