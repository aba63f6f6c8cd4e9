/* Reads from Redis, a piece at a time so that the broker never stalls: first the snapshots, then
 * the Stream. It ends the session if the chain of entries is broken. The broker's thread. */
#pragma once

#include "cluster/sync.h"

struct inbox {
    struct sync *sync;
    struct message *reply; /* that is being worked through, or NULL */
    struct bytes cursor;   /* the reply's first string, which for a scan is the next cursor */
    struct reader strings; /* the rest of the reply */
    size_t scan_count;

    struct batch_header batch; /* of the entry that was opened last */
    struct reader items, wins; /* what is left of that entry */
    nanos progress_at;
    nanos lag; /* how old that entry was when it was read */

    struct stream_id position;   /* the last entry of the chain that was acted on */
    uint64_t position_clock;     /* its batch's, in microseconds; 0 if unknown */
    struct stream_id read_until; /* the last entry read, even if no broker wrote it */
    struct stream_id gap_from, gap_to;
};

/* Takes over the reply to a scan or a read, or NULL, and frees the one before. */
void inbox_take(struct inbox *inbox, struct message *reply);

/* Takes the reply to COMMAND_FIRST and asks for snapshots. */
void inbox_begin_scan(struct inbox *inbox, struct reader reply);
/* Asks for more snapshots. False if there are none. */
bool inbox_scan_on(struct inbox *inbox);

/* Asks for the entries after `position`, and for those after the last one read. */
void inbox_begin_reading(struct inbox *inbox);
void inbox_read_on(struct inbox *inbox);
/* Each goes one further, and returns whether that gave something to act on. */
bool inbox_open_entry(struct inbox *inbox);
bool inbox_read_item(struct inbox *inbox, struct item *item);

static inline bool inbox_batch_is_ours(const struct inbox *inbox)
{
    return inbox->batch.run_id == inbox->sync->rooms->identity.author.run_id;
}
