#include "cluster/node.h"

/* Lua can pass on about 8,000 keys in one call, and a long script holds up other brokers. */
enum {
    MAX_BATCH_ITEMS = 500,
    MAX_BATCH_BYTES = 256 * 1024,
    MAX_UNSEEN_BYTES = 16 * 1024 * 1024
};

#define LEAST_PATIENCE (50 * MILLISECOND)

static void clear_batch(struct outbox *outbox)
{
    buffer_rewind(&outbox->items, 0);
    words_clear(&outbox->claims.keys);
    words_clear(&outbox->claims.limits);
    outbox->item_count = 0;
}

void outbox_reset(struct cluster *cluster)
{
    struct outbox *outbox = &cluster->outbox;
    clear_batch(outbox);
    outbox->answered = outbox->seen = outbox->sent;
}

void outbox_add(struct cluster *cluster, const struct item *item)
{
    struct outbox *outbox = &cluster->outbox;
    if (cluster->phase <= PHASE_TIMING) {
        clear_batch(outbox); /* the session ended a moment ago; rejoining will offer again */
        return;
    }
    wire_put_item(&outbox->items, item);
    if (++outbox->item_count >= MAX_BATCH_ITEMS || outbox->items.size >= MAX_BATCH_BYTES) {
        outbox_flush(cluster, 0);
    }
}

void outbox_flush(struct cluster *cluster, unsigned flags)
{
    struct rooms *rooms = cluster->rooms;
    struct outbox *outbox = &cluster->outbox;
    struct message *command = session_begin_command(cluster, COMMAND_APPEND);
    if (!command) {
        return;
    }
    struct batch_header header = {
        .writer = rooms->identity.author.run_id,
        .serial = ++outbox->sent,
        .clock = hlc_next(&rooms->clock),
        .flags =
            flags | BATCH_KNOWS_OWN_VALUES | (cluster->phase >= PHASE_FULL ? 0U : BATCH_LOADING),
    };
    buffer_rewind(&cluster->blob, 0);
    wire_put_batch(&cluster->blob, &header, buffer_bytes(&outbox->items));
    /* Without its heartbeats a broker could not get in step, and so not free any memory. */
    command_append(&command->body, cluster->prefix, buffer_bytes(&cluster->blob), header.clock,
                   &outbox->claims, !cluster_is_live(cluster) && !cluster->is_leaving);
    command->body.failed |= cluster->blob.failed || outbox->items.failed;

    outbox->unseen[header.serial % MAX_UNSEEN_BATCHES].sent_at = rooms->clock.now;
    outbox->unseen[header.serial % MAX_UNSEEN_BATCHES].bytes_before = outbox->bytes_sent;
    outbox->bytes_sent += command->body.size;
    outbox->flushed_at = rooms->clock.now;
    clear_batch(outbox);
    session_post(cluster, command);
}

/* After a quiet spell the first item goes at once. An empty batch is the heartbeat. */
nanos outbox_flush_time(const struct cluster *cluster)
{
    const struct outbox *outbox = &cluster->outbox;
    if (cluster->phase <= PHASE_TIMING) {
        return NEVER;
    }
    return outbox->flushed_at + (outbox->item_count ? BATCH_PERIOD : HEARTBEAT_PERIOD);
}

/* The longer of the last two samples: with too low an estimate offers miss their frame, and one
 * hiccup should not make us patient for long. */
void outbox_note_answer(struct cluster *cluster)
{
    struct outbox *outbox = &cluster->outbox;
    nanos sample =
        cluster->rooms->clock.now - outbox->unseen[++outbox->answered % MAX_UNSEEN_BATCHES].sent_at;
    outbox->round_trip = later(sample, outbox->last_sample);
    outbox->last_sample = sample;
}

void outbox_note_seen(struct cluster *cluster, uint64_t serial)
{
    struct outbox *outbox = &cluster->outbox;
    if (serial > outbox->seen && serial <= outbox->sent) {
        outbox->seen = serial;
    }
}

bool outbox_is_full(const struct cluster *cluster)
{
    const struct outbox *outbox = &cluster->outbox;
    uint64_t unseen = outbox->sent - outbox->seen;
    uint64_t bytes_seen = outbox->unseen[(outbox->seen + 1) % MAX_UNSEEN_BATCHES].bytes_before;
    return unseen >= MAX_UNSEEN_BATCHES * 3 / 4 ||
           (unseen > 0 && outbox->bytes_sent - bytes_seen > MAX_UNSEEN_BYTES);
}

nanos outbox_patience(const struct cluster *cluster)
{
    return LEAST_PATIENCE + 2 * cluster->outbox.round_trip;
}

nanos outbox_stuck_since(const struct cluster *cluster)
{
    const struct outbox *outbox = &cluster->outbox;
    if (outbox->seen == outbox->sent || cluster->inbox.reply) {
        return NEVER;
    }
    return later(outbox->unseen[(outbox->seen + 1) % MAX_UNSEEN_BATCHES].sent_at,
                 cluster->inbox.progress_at);
}
