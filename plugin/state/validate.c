#include "state/validate.h"

#include "state/share.h"
#include "state/total.h"
#include "json/string.h"

static bool total_is_valid(struct bytes value)
{
    struct reader in = reader_of(value);
    for (size_t i = 0; i < MAX_SPANS && (i == 0 || in.left); i++) {
        if (span_read(&in).start >= (uint64_t)STAMP_LIMIT) {
            return false;
        }
    }
    return !in.failed && !in.left;
}

static bool share_is_valid(const struct entry *share)
{
    if (share->key.size != SHARE_KEY_SIZE || share->object_at || share->has_children) {
        return false;
    }
    struct share_id id = share_id_of(share->key);
    if (id.created <= 0 || id.created > share->value_at || share->cleared > share->value_at) {
        return false;
    }
    struct reader in = reader_of(share->value);
    read_varint(&in);
    switch (id.kind) {
    case SHARE_TOTAL:
        return total_is_valid(share->value);
    case SHARE_ITEM:
        return !share->cleared && json_is_compact_value(read_rest(&in));
    case SHARE_HEADCOUNT:
        return !in.failed && !in.left;
    default:
        return false;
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
    if (key_is_share(entry->key)) {
        return depth > 1 && share_is_valid(entry);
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
