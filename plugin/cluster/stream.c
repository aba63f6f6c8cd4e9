/* Reads the Stream's entries in order, and notices when their chain is broken. */
#include "cluster/node.h"

struct stream_entry {
    struct stream_id id;
    struct stream_id previous;
    bool has_previous;
    uint64_t previous_clock;
    struct bytes batch;
    struct bytes wins;
};

/* The link flattens replies, so an entry ends where an id stands in place of a field's name. */
static bool read_entry(struct reader *strings, struct stream_entry *entry)
{
    *entry = (struct stream_entry){0};
    bool has_id = stream_id_parse(read_sized(strings), &entry->id);
    for (struct reader ahead = *strings; ahead.left; *strings = ahead) {
        struct stream_id next;
        struct bytes name = read_sized(&ahead);
        if (stream_id_parse(name, &next)) {
            break;
        }
        struct bytes value = read_sized(&ahead);
        if (bytes_equal(name, bytes_of("prev"))) {
            entry->has_previous = stream_id_parse(value, &entry->previous);
        } else if (bytes_equal(name, bytes_of("prev_clock"))) {
            wire_parse_number(value, &entry->previous_clock);
        } else if (bytes_equal(name, bytes_of("batch"))) {
            entry->batch = value;
        } else if (bytes_equal(name, bytes_of("wins"))) {
            entry->wins = value;
        }
    }
    return has_id;
}

static void note_batch(struct cluster *cluster)
{
    const struct batch_header *batch = &cluster->inbox.batch;
    hlc_observe(&cluster->rooms->clock, batch->clock);
    cluster->inbox.lag = hlc_read(&cluster->rooms->clock) - batch->clock;
    if (batch->writer != cluster->rooms->identity.author.run_id) {
        peers_note(cluster, batch);
        lineage_note_peer(cluster, batch->writer);
        return;
    }
    outbox_note_seen(cluster, batch->serial);
    if (cluster->phase == PHASE_REPLAYING && batch->serial >= cluster->replay_ends) {
        session_end_replay(cluster);
    } else if (cluster->phase == PHASE_FULL && cluster->walk_cursor == SIZE_MAX &&
               !cluster->inbox.items.left) {
        cluster->walk_cursor = 0; /* each heartbeat starts a walk through the rooms (full.c) */
    }
}

static void move_to(struct cluster *cluster, struct stream_id id, stamp clock)
{
    cluster->position = id;
    cluster->position_clock = (uint64_t)(clock / MICROSECOND);
}

static void open_entry(struct cluster *cluster)
{
    struct inbox *inbox = &cluster->inbox;
    struct stream_entry entry;
    struct reader items = {0};
    if (!read_entry(&inbox->strings, &entry)) {
        session_restart(cluster, "it gave a reply that makes no sense", true, SECOND);
        return;
    }
    cluster->read_until = entry.id;
    bool is_marker = entry.has_previous && !entry.batch.data;
    enum wire_result result =
        is_marker ? WIRE_OK : wire_read_batch(entry.batch, &inbox->batch, &items);
    /* A replica that took over can hand out the same ids again, but not with the same clocks. */
    bool follows = entry.has_previous &&
                   stream_id_compare(entry.previous, cluster->position) == 0 &&
                   (!cluster->position_clock || cluster->position_clock == entry.previous_clock);
    if (result != WIRE_OK || !entry.has_previous) {
        session_complain(cluster, "an entry", result == WIRE_OK ? WIRE_DAMAGED : result);
        if (follows) {
            move_to(cluster, entry.id, 0);
        }
        return;
    }
    /* A gap that is still there after reloading was cut into the Stream, and will not heal. */
    if (!follows && (stream_id_compare(entry.id, cluster->last_gap) != 0 ||
                     stream_id_compare(cluster->position, cluster->last_gap_after) != 0)) {
        cluster->last_gap = entry.id;
        cluster->last_gap_after = cluster->position;
        session_restart(cluster, "it lacks entries that this broker needs; reading all rooms again",
                        true, 0);
        return;
    }
    move_to(cluster, entry.id, is_marker ? 0 : inbox->batch.clock);
    if (!is_marker) {
        inbox->items = items;
        inbox->wins = reader_of(entry.wins);
        note_batch(cluster);
    }
}

void stream_step(struct cluster *cluster)
{
    struct inbox *inbox = &cluster->inbox;
    if (!inbox->items.left && !inbox->strings.left) {
        session_read_on(cluster);
        return;
    }
    inbox->progress_at = cluster->rooms->clock.now;
    if (!inbox->items.left) {
        open_entry(cluster);
    }
    for (int i = 0; i < 4 && inbox->items.left; i++) {
        items_take_next(cluster);
    }
}
