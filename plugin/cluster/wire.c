#include "cluster/wire.h"

#include "base/checksum.h"
#include "state/validate.h"

#define RULES_SIZE 11

enum claim_flag {
    CLAIM_SKIPS_UNCHANGED = 1,
    CLAIM_URGENT = 2,
};

enum snapshot_flag {
    SNAPSHOT_PENDING = 1,
    SNAPSHOT_MUST_SEND = 2,
};

static bool read_decimal(struct reader *in, uint64_t *number)
{
    size_t digits = 0;
    for (*number = 0; in->left && *in->at >= '0' && *in->at <= '9'; digits++) {
        *number = *number * 10 + (read_byte(in) - '0');
    }
    return digits > 0 && digits <= 20;
}

bool wire_parse_number(struct bytes text, uint64_t *number)
{
    struct reader in = reader_of(text);
    return read_decimal(&in, number) && !in.left;
}

int64_t wire_read_number(struct reader *reply)
{
    uint64_t number;
    bool is_number = wire_parse_number(read_sized(reply), &number);
    return is_number && number < WIRE_STAMP_LIMIT / MICROSECOND ? (int64_t)number : -1;
}

bool stream_id_parse(struct bytes text, struct stream_id *id)
{
    struct reader in = reader_of(text);
    return read_decimal(&in, &id->time) && read_byte(&in) == '-' && read_decimal(&in, &id->count) &&
           !in.left;
}

static void seal(struct buffer *out, size_t start)
{
    if (!out->failed) {
        buffer_put_u64(out, checksum((struct bytes){out->data + start, out->size - start}, 0));
    }
}

static enum wire_result unseal(struct bytes blob, struct reader *in)
{
    struct reader whole = reader_of(blob);
    struct bytes sealed = read_bytes(&whole, blob.size - sizeof(uint64_t));
    *in = reader_of(sealed);
    if (blob.size && blob.data[0] != WIRE_FORMAT) {
        return WIRE_UNKNOWN_FORMAT;
    }
    bool is_whole = read_byte(in) == WIRE_FORMAT && read_u64(&whole) == checksum(sealed, 0);
    return is_whole ? WIRE_OK : WIRE_DAMAGED;
}

static bool is_acceptable(struct bytes change)
{
    return change_is_valid(change) && change_open(change).header.newest < WIRE_STAMP_LIMIT;
}

static stamp as_stamp(struct reader *in, uint64_t number)
{
    in->failed |= number >= (uint64_t)WIRE_STAMP_LIMIT;
    return in->failed ? 0 : (stamp)number;
}

void wire_put_item(struct buffer *out, const struct item *item)
{
    buffer_put_byte(out, item->kind);
    buffer_put_sized(out, item->topic);
    if (item->kind == ITEM_OFFER) {
        buffer_put_varint(out, (uint64_t)item->deadline);
        buffer_put_varint(out, item->demands_frame ? item->sent_seq + 1 : 0);
    }
    if (item->kind == ITEM_CLAIM) {
        buffer_put_byte(out, (item->skips_unchanged ? CLAIM_SKIPS_UNCHANGED : 0U) |
                                 (item->is_urgent ? CLAIM_URGENT : 0U));
    } else {
        buffer_put_sized(out, item->change);
    }
}

bool wire_read_item(struct reader *items, struct item *item)
{
    *item = (struct item){.kind = read_byte(items)};
    item->topic = read_sized(items);
    if (item->kind == ITEM_CLAIM) {
        unsigned flags = read_byte(items);
        item->skips_unchanged = flags & CLAIM_SKIPS_UNCHANGED;
        item->is_urgent = flags & CLAIM_URGENT;
        return !items->failed;
    }
    if (item->kind == ITEM_OFFER) {
        item->deadline = as_stamp(items, read_varint(items));
        uint64_t sent = read_varint(items);
        item->demands_frame = sent > 0;
        item->sent_seq = sent - item->demands_frame;
    }
    item->change = read_sized(items);
    return (item->kind == ITEM_OFFER || item->kind == ITEM_EVENT) && !items->failed &&
           is_acceptable(item->change);
}

void wire_put_batch(struct buffer *out, const struct batch_header *header, struct bytes items)
{
    size_t start = out->size;
    buffer_put_byte(out, WIRE_FORMAT);
    buffer_put_u64(out, header->run_id);
    buffer_put_varint(out, header->serial);
    buffer_put_u64(out, (uint64_t)header->clock);
    buffer_put_byte(out, header->flags | (header->rules_hash ? BATCH_HAS_RULES : 0U));
    buffer_put(out, items);
    if (header->rules_hash) {
        uint64_t hash = htole64(header->rules_hash);
        wire_put_item(out,
                      &(struct item){.kind = ITEM_CLAIM, .topic = {(char *)&hash, sizeof hash}});
    }
    seal(out, start);
}

/* Takes it off the end of the items. */
static uint64_t take_rules_hash(struct reader *items)
{
    struct reader rules = *items;
    *items = reader_of(read_bytes(&rules, rules.left - RULES_SIZE));
    struct item claim;
    bool is_whole = wire_read_item(&rules, &claim) && claim.kind == ITEM_CLAIM && !rules.left;
    struct reader hash = reader_of(claim.topic);
    items->failed = !is_whole;
    return read_u64(&hash);
}

enum wire_result wire_read_batch(struct bytes blob, struct batch_header *header,
                                 struct reader *items)
{
    enum wire_result result = unseal(blob, items);
    header->run_id = read_u64(items);
    header->serial = read_varint(items);
    header->clock = as_stamp(items, read_u64(items));
    header->flags = read_byte(items);
    header->rules_hash = header->flags & BATCH_HAS_RULES ? take_rules_hash(items) : 0;
    header->flags &= ~(unsigned)BATCH_HAS_RULES;
    return result == WIRE_OK && items->failed ? WIRE_DAMAGED : result;
}

void wire_put_snapshot(struct buffer *out, const struct snapshot *snapshot)
{
    size_t start = out->size;
    const struct agreed *agreed = &snapshot->agreed;
    buffer_put_byte(out, WIRE_FORMAT);
    buffer_put_varint(out, snapshot->position.time);
    buffer_put_varint(out, snapshot->position.count);
    buffer_put_varint(out, agreed->seq);
    buffer_put_varint(out, (uint64_t)agreed->frame_time);
    buffer_put_u64(out, agreed->frame_hash);
    buffer_put_varint(out, (uint64_t)agreed->deadline);
    buffer_put_byte(out, (agreed->is_pending ? SNAPSHOT_PENDING : 0U) |
                             (agreed->must_send ? SNAPSHOT_MUST_SEND : 0U));
    buffer_put(out, snapshot->state);
    seal(out, start);
}

enum wire_result wire_read_snapshot(struct bytes blob, struct snapshot *snapshot)
{
    struct reader in;
    enum wire_result result = unseal(blob, &in);
    struct agreed *agreed = &snapshot->agreed;
    snapshot->position.time = read_varint(&in);
    snapshot->position.count = read_varint(&in);
    agreed->seq = read_varint(&in);
    agreed->frame_time = as_stamp(&in, read_varint(&in));
    agreed->frame_hash = read_u64(&in);
    agreed->deadline = as_stamp(&in, read_varint(&in));
    unsigned flags = read_byte(&in);
    agreed->is_pending = flags & SNAPSHOT_PENDING;
    agreed->must_send = flags & SNAPSHOT_MUST_SEND;
    snapshot->state = read_rest(&in);
    return result == WIRE_OK && (in.failed || !is_acceptable(snapshot->state)) ? WIRE_DAMAGED
                                                                               : result;
}
