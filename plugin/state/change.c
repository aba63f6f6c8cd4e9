#include "state/change.h"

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
