/* Updates go into the room's own state only, so they cost the same as on a lone broker. The replica
 * follows only the Stream. Frames are rendered from it, which is why they are the same everywhere.
 * The two share all pages but those that have changed since the Stream caught up. */
#include "cluster/node.h"

#include "base/memory.h"
#include "room/flush.h"
#include "state/encode.h"

#include <stdlib.h>

/* Old tombstones are dropped so often, and not at each frame. */
#define PURGE_PERIOD MINUTE

static bool shift_to_cluster_time(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    if (!room_flush(rooms, room)) {
        return false;
    }
    if (room->state.header.newest <= cluster->provisional_after) {
        return true;
    }
    struct encoding encoding = {.shift_after = cluster->provisional_after,
                                .shift = cluster->provisional_shift,
                                .old_run_id = cluster->provisional_writer,
                                .new_run_id = rooms->identity.author.run_id};
    buffer_rewind(&cluster->difference, 0);
    state_encode(&room->state, &encoding, &cluster->difference);
    stamp since = room->unshared_since;
    room->unshared_since += since > encoding.shift_after ? encoding.shift : 0;
    if (cluster->difference.failed ||
        !room_replace(rooms, room, buffer_bytes(&cluster->difference))) {
        room->unshared_since = since;
        return false;
    }
    return true;
}

bool replica_refresh(struct cluster *cluster, struct room *room)
{
    if (!room->replica) {
        room->replica = memory_alloc(sizeof *room->replica);
        if (!room->replica) {
            return false;
        }
        *room->replica = (struct replica){.room = room};
    }
    struct replica *replica = room->replica;
    if (replica->history != cluster->history) {
        replica->history = cluster->history;
        replica->agreed = (struct agreed){0};
        replica->snapshot_position = (struct stream_id){0};
        replica->was_written |= room->unshared_since != 0;
        state_clear(&replica->state);
        tidy_unlist(cluster, replica);
    }
    if (cluster->knows_time && !replica->has_cluster_time) {
        replica->has_cluster_time = shift_to_cluster_time(cluster, room);
        return replica->has_cluster_time;
    }
    return true;
}

void replica_free(struct cluster *cluster, struct room *room)
{
    if (room->replica) {
        tidy_unlist(cluster, room->replica);
        state_clear(&room->replica->state);
        memory_free(room->replica);
        room->replica = NULL;
    }
}

bool replica_join(struct cluster *cluster, struct room *room, struct bytes change, bool *gained)
{
    struct rooms *rooms = cluster->rooms;
    struct state *replica = &room->replica->state;
    struct state before = state_copy(replica);
    bool is_apart = room_is_apart(room);
    hlc_observe(&rooms->clock, change_open(change).header.newest);
    bool done = room_join(rooms, room, change, false, gained) &&
                (!is_apart || state_join(&rooms->joiner, replica, change, KEEP_TOMBSTONES));
    if (done && is_apart) {
        *gained = state_exceeds(replica, &before);
    } else if (done) {
        state_replace(replica, state_copy(&room->state));
        replica->header = before.header;
        change_header_join(&replica->header, change_open(change).header);
    }
    state_clear(&before);
    return done;
}

bool replica_compare(struct cluster *cluster, struct room *room, stamp forget_until)
{
    struct replica *replica = room->replica;
    struct encoding encoding = {.known = &replica->state, .forget_until = forget_until};
    if (!room_flush(cluster->rooms, room)) {
        return false;
    }
    buffer_rewind(&cluster->difference, 0);
    bool differs = state_encode(&room->state, &encoding, &cluster->difference);
    if (cluster->difference.failed) {
        return false;
    }
    if (!differs && !forget_until) {
        /* An update that changed nothing here, being older, must not decide `retain follow`. */
        struct state same = state_copy(&replica->state);
        same.header.newest = later(same.header.newest, room->state.header.newest);
        replica->was_written |= room->state.header.updated > same.header.updated;
        room_set_state(cluster->rooms, room, same);
        room->unshared_since = 0;
    }
    return true;
}

bool replica_rebase(struct cluster *cluster, struct room *room)
{
    struct state rebased = state_copy(&room->replica->state);
    rebased.header = room->state.header;
    if (!state_join(&cluster->rooms->joiner, &rebased, buffer_bytes(&cluster->difference),
                    KEEP_TOMBSTONES)) {
        state_clear(&rebased);
        return false;
    }
    room_set_state(cluster->rooms, room, rebased);
    return true;
}

static bool has_tombstones(const struct summary *summary)
{
    return summary->tombstones;
}

static void list_tombstones(const struct node *parent, struct buffer *stamps)
{
    struct cursor cursor;
    cursor_open(&cursor, parent->children);
    for (struct node node; cursor_next_in(&cursor, has_tombstones, &node);) {
        if (node.entry.has_children) {
            list_tombstones(&node, stamps);
        } else if (!node.entry.value_at && !node.entry.object_at) {
            buffer_put(stamps, (struct bytes){(char *)&node.entry.cleared, sizeof(stamp)});
        }
    }
}

static int newest_first(const void *left, const void *right)
{
    return (*(const stamp *)left < *(const stamp *)right) -
           (*(const stamp *)left > *(const stamp *)right);
}

/* The horizon that leaves the state its newest KEPT_TOMBSTONES, once it has twice as many. Or 0. */
static stamp horizon_by_count(const struct state *state)
{
    if (state_summary(state)->tombstones <= 2 * KEPT_TOMBSTONES) {
        return 0;
    }
    struct buffer list = {0};
    struct node top = state_top(state);
    list_tombstones(&top, &list);
    stamp horizon = 0;
    if (!list.failed) {
        qsort(list.data, list.size / sizeof(stamp), sizeof(stamp), newest_first);
        horizon = ((stamp *)(void *)list.data)[KEPT_TOMBSTONES - 1];
    }
    buffer_free(&list);
    return horizon;
}

nanos replica_purge_time(const struct cluster *cluster, const struct room *room)
{
    stamp oldest = state_summary(&room->replica->state)->oldest_tombstone;
    return oldest == STAMP_LIMIT || !room_exists(room)
               ? NEVER
               : oldest - cluster->rooms->clock.offset + DELETION_MEMORY + 2 * PURGE_PERIOD;
}

/* A deleted room's own tombstone stays for as long as the room does. Without memory, all stay. */
static void purge(struct rooms *rooms, struct state *state, stamp horizon)
{
    if (state_summary(state)->oldest_tombstone < horizon) {
        state_join(&rooms->joiner, state, bytes_of(""), horizon);
    }
}

void replica_purge(struct cluster *cluster, struct room *room, bool at_frame)
{
    struct rooms *rooms = cluster->rooms;
    struct state *replica = &room->replica->state;
    stamp horizon = rooms->identity.last_in_cluster - DELETION_MEMORY;
    horizon = room->unshared_since ? earlier(horizon, room->unshared_since) : horizon;
    if (at_frame && state_summary(&room->state)->oldest_tombstone > horizon - PURGE_PERIOD) {
        horizon = 0;
    }
    /* By count only at a frame, where every broker has the same replica and so drops the same. */
    horizon = at_frame ? later(horizon, horizon_by_count(replica)) : horizon;
    bool is_apart = room_is_apart(room);
    purge(rooms, replica, horizon);
    if (is_apart) {
        purge(rooms, &room->state,
              room->unshared_since ? earlier(horizon, room->unshared_since) : horizon);
    } else if (room->state.root != replica->root) {
        struct state same = state_copy(replica);
        same.header = room->state.header;
        state_replace(&room->state, same);
    }
}
