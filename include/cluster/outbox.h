/* Gathers offers, claims and events into batches, and follows each batch until it has come back in
 * the Stream. The broker's thread. */
#pragma once

#include "cluster/commands.h"
#include "cluster/inbox.h"

/* Being woken for a batch costs Redis more than many rooms in it do. */
#define BATCH_PERIOD (10 * MILLISECOND)
#define MAX_UNSEEN_BATCHES 128

struct outbox {
    struct sync *sync;
    const struct inbox *inbox;
    struct buffer items;
    struct script_list claims;
    size_t item_count;
    bool is_leaving; /* set it when the broker stops */
    nanos flushed_at;
    uint64_t sent;        /* serials: of the last batch sent, */
    uint64_t answered;    /* of the last that Redis answered, */
    uint64_t seen;        /* of the last that came back in the Stream, */
    uint64_t replay_ends; /* and of the one whose return ends the replay */
    nanos replay_lag;     /* how long the last such batch took */
    uint64_t bytes_sent;
    struct unseen_batch {
        nanos sent_at;
        uint64_t bytes_before;
    } unseen[MAX_UNSEEN_BATCHES];
    nanos round_trip, last_sample;
};

/* Frees what waits, and expects no answer to what was sent. */
void outbox_reset(struct outbox *outbox);
/* Outside a session the item is dropped, as rejoining will offer again. */
void outbox_add(struct outbox *outbox, const struct item *item);
/* Offers a change outside the room's round. */
void outbox_offer_aside(struct outbox *outbox, struct room *room, const struct buffer *change);
/* `flags` are of enum batch_flag. An empty batch is the heartbeat. */
void outbox_flush(struct outbox *outbox, unsigned flags);
nanos outbox_flush_time(const struct outbox *outbox);
/* Has the next batch go within `delay`, even if it is empty. */
void outbox_hurry(struct outbox *outbox, nanos delay);
void outbox_note_answer(struct outbox *outbox);

/* Sends the batch whose return shows that the Stream has been read up to the present. */
void outbox_begin_replay(struct outbox *outbox);
/* The inbox has opened a batch of ours. Returns whether that ends the replay. */
bool outbox_note_seen(struct outbox *outbox);

bool outbox_is_full(const struct outbox *outbox);
/* How long past a deadline to wait for Redis. */
nanos outbox_patience(const struct outbox *outbox);
/* Since when Redis has owed us a batch and sent nothing, or NEVER. */
nanos outbox_stuck_since(const struct outbox *outbox);
