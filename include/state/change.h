/* A change: stamped writes to a state, as bytes. An update, a journal record, an offer to the
 * cluster and a whole stored state are all changes.
 *
 *   change = u64 stamp, varint update, entry        the stamp is the newest in the change
 *   update = 0, or 1 + retained + 2 * age           the newest update from a client in it
 *   entry  = tag, sized key, [varint ages], [sized value], [entries, 0]
 *
 * An age counts back from the change's stamp. An entry has up to three stamps:
 *
 *   cleared    whatever is older than this, here and below, is deleted
 *   value_at   the value was written; it holds while it is newer than object_at
 *   object_at  a member below was written, which makes this an object
 *
 * The last writer wins on each stamp. That makes a state a CRDT: changes can be joined in any order
 * and any number of times. The top entry has an empty key, and its value is any bytes. Other values
 * are compact JSON, or shares (state/share.h).
 *
 * A topic can have both a value and topics below it. Its own value is then the member `_value`,
 * with ENTRY_OWN_VALUE on the value or on the shares. While that is the only member, it shows in
 * place of its parent. Version 0.1.0 ignores the bit, and shows an ordinary member.
 *
 * Any thread.
 */
#pragma once

#include "base/buffer.h"
#include "base/hlc.h"

enum entry_tag {
    ENTRY_END = 0,
    ENTRY_CLEARED = 1,
    ENTRY_VALUE = 2,
    ENTRY_OBJECT = 4,
    ENTRY_CHILDREN = 8,
    ENTRY_AGES = 16, /* without it, every age is 0 */
    ENTRY_PRESENT = 32,
    ENTRY_OWN_VALUE = 64,
};

#define OWN_VALUE_KEY bytes_of("_value")

struct change_header {
    stamp newest;
    stamp updated;
    bool retained;
};

struct entry {
    struct bytes key;
    struct bytes value;
    stamp cleared;
    stamp value_at;
    stamp object_at;
    bool has_children;
    bool is_own_value;
};

/* Reads entries in order. Safe on any bytes; state/validate.h says whether they make sense. */
struct change_reader {
    struct reader in;
    struct change_header header;
};

/* Keeps the newer of each stamp. */
static inline void change_header_join(struct change_header *header, struct change_header other)
{
    header->newest = later(header->newest, other.newest);
    if (other.updated > header->updated || (other.updated == header->updated && other.retained)) {
        header->updated = other.updated;
        header->retained = other.retained;
    }
}

/* Equal stamps from two brokers are decided by the bytes, the same way on both. */
static inline bool entry_value_wins(const struct entry *entry, const struct entry *other)
{
    if (entry->value_at != other->value_at || !entry->value_at) {
        return entry->value_at > other->value_at;
    }
    int order = bytes_compare(entry->value, other->value);
    return order ? order > 0 : entry->is_own_value > other->is_own_value;
}

/* Keeps the newer of each stamp, and the value that goes with it. */
static inline void entry_join(struct entry *entry, const struct entry *other)
{
    entry->cleared = later(entry->cleared, other->cleared);
    entry->object_at = later(entry->object_at, other->object_at);
    if (entry_value_wins(other, entry)) {
        entry->value = other->value;
        entry->value_at = other->value_at;
        entry->is_own_value = other->is_own_value;
    }
}

void change_put_header(struct buffer *out, struct change_header header);
void change_put_entry(struct buffer *out, stamp newest, const struct entry *entry);

static inline void change_put_end(struct buffer *out)
{
    buffer_put_byte(out, ENTRY_END);
}

__attribute__((always_inline)) static inline struct change_reader change_open(struct bytes change)
{
    struct change_reader reader = {.in = reader_of(change)};
    uint64_t newest = read_u64(&reader.in);
    uint64_t update = read_varint(&reader.in);
    reader.header.newest = (stamp)newest;
    if (update) {
        reader.header.updated = (stamp)(newest - ((update - 1) >> 1));
        reader.header.retained = (update - 1) & 1;
    }
    return reader;
}

static inline stamp change_read_stamp(struct change_reader *reader, unsigned tag, unsigned which)
{
    if (!(tag & which)) {
        return 0;
    }
    uint64_t age = tag & ENTRY_AGES ? read_varint(&reader->in) : 0;
    return (stamp)((uint64_t)reader->header.newest - age);
}

/* False after the last of an entry's children. */
__attribute__((always_inline)) static inline bool change_read_entry(struct change_reader *reader,
                                                                    struct entry *entry)
{
    unsigned tag = read_byte(&reader->in);
    if (tag == ENTRY_END) {
        return false;
    }
    entry->key = read_sized(&reader->in);
    entry->cleared = change_read_stamp(reader, tag, ENTRY_CLEARED);
    entry->value_at = change_read_stamp(reader, tag, ENTRY_VALUE);
    entry->object_at = change_read_stamp(reader, tag, ENTRY_OBJECT);
    entry->value = tag & ENTRY_VALUE ? read_sized(&reader->in) : (struct bytes){"", 0};
    entry->has_children = tag & ENTRY_CHILDREN;
    entry->is_own_value = tag & ENTRY_OWN_VALUE;
    return true;
}

/* Moves past the children of the entry just read. */
void change_skip_children(struct change_reader *reader, const struct entry *entry);
