/* What brokers write to Redis, format 1. Redis never looks inside. Any thread.
 *
 *   batch    = 1, u64 run id, varint serial, u64 clock, flags, items, [rules], u64 checksum
 *   item     = kind, sized topic, then by kind:
 *              1 offer  varint deadline, varint sent seq + 1 or 0, sized change
 *              2 claim  byte: 1 to skip a frame that is unchanged, plus 2 if urgent
 *              3 event  sized change
 *   rules    = 2, 8, u64 hash of the sender's rules, 0. To 0.1.0 this is a claim that did not win,
 *              which it skips in silence.
 *   snapshot = 1, varint stream id (two), varint seq, varint frame time, u64 frame hash,
 *              varint deadline, flags, change, u64 checksum
 */
#pragma once

#include "state/change.h"

#define WIRE_FORMAT 1

/* A broker's clock follows what it reads. However wild that is, it must leave years of stamps that
 * the broker's store can read back. */
#define WIRE_STAMP_LIMIT (STAMP_LIMIT - STAMP_LIMIT / 16)

struct stream_id {
    uint64_t time;
    uint64_t count;
};

bool wire_parse_number(struct bytes text, uint64_t *number);
/* The next string of a reply. -1 if it is no number, or too large for a time in microseconds. */
int64_t wire_read_number(struct reader *reply);
bool stream_id_parse(struct bytes text, struct stream_id *id);

static inline int stream_id_compare(struct stream_id a, struct stream_id b)
{
    return a.time != b.time ? (a.time > b.time) - (a.time < b.time)
                            : (a.count > b.count) - (a.count < b.count);
}

enum batch_flag {
    BATCH_LOADING = 1,          /* the sender is reading the snapshots: do not trim */
    BATCH_LEAVING = 2,          /* its last batch */
    BATCH_KNOWS_OWN_VALUES = 4, /* the sender is newer than 0.1.0 (state/change.h) */
    BATCH_HAS_RULES = 8,        /* only on the wire, and never in a header */
};

struct batch_header {
    uint64_t run_id;
    uint64_t serial;
    stamp clock;
    unsigned flags;
    uint64_t rules_hash; /* 0: the sender does not say */
};

enum item_kind {
    ITEM_OFFER = 1,
    ITEM_CLAIM = 2,
    ITEM_EVENT = 3,
};

struct item {
    struct bytes topic;
    struct bytes change;
    stamp deadline;
    stamp limit;        /* of a claim; it goes beside the batch, to append.lua */
    uint64_t sent_seq;  /* of a frame that the sender sent by itself... */
    bool demands_frame; /* ...so that a shared one must follow, even if unchanged */
    bool skips_unchanged;
    bool is_urgent;
    enum item_kind kind;
};

/* What the Stream has decided about a room. It is the same on every broker. */
struct agreed {
    uint64_t seq;
    stamp frame_time;
    uint64_t frame_hash;
    stamp deadline;  /* the earliest that a waiting offer named */
    bool is_pending; /* offers wait for a frame */
    bool must_send;  /* even if unchanged */
};

struct snapshot {
    struct stream_id position; /* it includes every entry up to this one */
    struct agreed agreed;
    struct bytes state;
};

enum wire_result {
    WIRE_OK,
    WIRE_DAMAGED,
    WIRE_UNKNOWN_FORMAT,
};

void wire_put_item(struct buffer *out, const struct item *item);
void wire_put_batch(struct buffer *out, const struct batch_header *header, struct bytes items);
void wire_put_snapshot(struct buffer *out, const struct snapshot *snapshot);

/* What these read borrows from the bytes given, and has been checked whole, but for a batch's
 * items, which wire_read_item checks one by one. */
enum wire_result wire_read_batch(struct bytes blob, struct batch_header *header,
                                 struct reader *items);
bool wire_read_item(struct reader *items, struct item *item);
enum wire_result wire_read_snapshot(struct bytes blob, struct snapshot *snapshot);
