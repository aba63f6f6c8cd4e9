#include "cluster/outbox.h"

#include <assert.h>

#define HEARTBEAT_PERIOD SECOND
#define LEAST_PATIENCE (50 * MILLISECOND)
/* Lua can pass on about 8,000 keys in one call, and a long script holds up other brokers. */
#define MAX_BATCH_ITEMS 500
#define MAX_BATCH_BYTES (256 << 10)
#define MAX_UNSEEN_BYTES (16 << 20)

void outbox_reset(struct outbox *outbox)
{
    buffer_free(&outbox->items);
    script_list_free(&outbox->claims);
    outbox->item_count = 0;
    outbox->answered = outbox->seen = outbox->sent;
}

void outbox_add(struct outbox *outbox, const struct item *item)
{
    if (outbox->sync->phase <= PHASE_TIMING) {
        return;
    }
    wire_put_item(&outbox->items, item);
    if (item->kind == ITEM_CLAIM) {
        script_list_add_claim(&outbox->claims, outbox->sync, item->topic, item->limit);
    }
    if (++outbox->item_count >= MAX_BATCH_ITEMS || outbox->items.size >= MAX_BATCH_BYTES) {
        outbox_flush(outbox, 0);
    }
}

void outbox_offer_aside(struct outbox *outbox, struct room *room, const struct buffer *change)
{
    stamp now = hlc_read(&outbox->sync->rooms->clock);
    sync_check_memory(outbox->sync, !change->failed);
    outbox_add(outbox, &(struct item){.kind = ITEM_OFFER,
                                      .topic = room_topic(room),
                                      .change = buffer_bytes(change),
                                      .deadline = now + room->rule->interval});
}

void outbox_flush(struct outbox *outbox, unsigned flags)
{
    struct sync *sync = outbox->sync;
    struct rooms *rooms = sync->rooms;
    assert(sync->phase > PHASE_TIMING);
    struct batch_header header = {
        .run_id = rooms->identity.author.run_id,
        .serial = ++outbox->sent,
        .clock = hlc_next(&rooms->clock),
        .flags = flags | BATCH_KNOWS_OWN_VALUES | (sync->phase < PHASE_FULL ? BATCH_LOADING : 0U),
        .rules_hash = rooms->config->rules_hash,
    };
    struct buffer batch = {0};
    wire_put_batch(&batch, &header, buffer_bytes(&outbox->items));
    sync_check_memory(sync, !batch.failed && !outbox->items.failed);
    outbox->unseen[header.serial % MAX_UNSEEN_BATCHES] =
        (struct unseen_batch){rooms->clock.now, outbox->bytes_sent};
    outbox->bytes_sent += batch.size + outbox->claims.keys.size;
    outbox->flushed_at = rooms->clock.now;
    /* Without its heartbeats a broker could not get in step, and so not free any memory. */
    command_append(sync, buffer_bytes(&batch), header.clock, &outbox->claims,
                   !sync_is_live(sync) && !outbox->is_leaving);
    buffer_free(&batch);
    buffer_rewind(&outbox->items, 0);
    outbox->item_count = 0;
}

/* After a quiet spell the first item goes at once. */
nanos outbox_flush_time(const struct outbox *outbox)
{
    nanos period = outbox->item_count ? BATCH_PERIOD : HEARTBEAT_PERIOD;
    return outbox->sync->phase <= PHASE_TIMING ? NEVER : outbox->flushed_at + period;
}

void outbox_hurry(struct outbox *outbox, nanos delay)
{
    nanos at = outbox->sync->rooms->clock.now + delay;
    outbox->flushed_at = earlier(outbox->flushed_at, at - HEARTBEAT_PERIOD);
}

/* The longer of the last two samples: with too low an estimate offers miss their frame, and one
 * hiccup should not make us patient for long. */
void outbox_note_answer(struct outbox *outbox)
{
    nanos sent_at = outbox->unseen[++outbox->answered % MAX_UNSEEN_BATCHES].sent_at;
    nanos sample = outbox->sync->rooms->clock.now - sent_at;
    outbox->round_trip = later(sample, outbox->last_sample);
    outbox->last_sample = sample;
}

void outbox_begin_replay(struct outbox *outbox)
{
    outbox_flush(outbox, 0);
    outbox->replay_ends = outbox->sent;
    outbox->replay_lag = NEVER;
}

bool outbox_note_seen(struct outbox *outbox)
{
    uint64_t serial = outbox->inbox->batch.serial;
    nanos lag = outbox->inbox->lag;
    if (serial > outbox->seen && serial <= outbox->sent) {
        outbox->seen = serial;
    }
    bool is_awaited = outbox->sync->phase == PHASE_REPLAYING && serial >= outbox->replay_ends;
    /* More has happened while we read. Go on for as long as that brings us nearer the present. */
    if (is_awaited && lag > BATCH_PERIOD && lag < outbox->replay_lag / 2) {
        outbox->replay_lag = lag;
        outbox->replay_ends = outbox->sent + 1;
        outbox_hurry(outbox, 0);
        return false;
    }
    return is_awaited;
}

bool outbox_is_full(const struct outbox *outbox)
{
    uint64_t unseen = outbox->sent - outbox->seen;
    uint64_t bytes_seen = outbox->unseen[(outbox->seen + 1) % MAX_UNSEEN_BATCHES].bytes_before;
    return unseen >= MAX_UNSEEN_BATCHES * 3 / 4 ||
           (unseen > 0 && outbox->bytes_sent - bytes_seen > MAX_UNSEEN_BYTES);
}

nanos outbox_patience(const struct outbox *outbox)
{
    return LEAST_PATIENCE + 2 * outbox->round_trip;
}

nanos outbox_stuck_since(const struct outbox *outbox)
{
    nanos sent_at = outbox->unseen[(outbox->seen + 1) % MAX_UNSEEN_BATCHES].sent_at;
    bool is_owed = outbox->seen < outbox->sent && !outbox->inbox->reply;
    return is_owed ? later(sent_at, outbox->inbox->progress_at) : NEVER;
}
