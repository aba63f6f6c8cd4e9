#include "cluster/replica.h"

#include "cluster/commands.h"
#include "room/flush.h"

#include <assert.h>
#include <stdlib.h>

/* Old tombstones are dropped so often, and not at each frame. */
#define PURGE_PERIOD MINUTE

void replicas_begin_history(struct replicas *replicas, uint64_t first_serial)
{
    replicas->history++;
    replicas->first_serial = first_serial;
    replicas->first_offset = replicas->rooms->clock.offset;
}

static bool encode(struct replicas *replicas, const struct room *room, struct encoding encoding)
{
    buffer_rewind(&replicas->difference, 0);
    return state_encode(&room->state, &encoding, &replicas->difference);
}

static bool move_to_cluster_time(struct replicas *replicas, struct room *room)
{
    struct encoding correction = replicas->identity->correction;
    if (!room_flush(replicas->rooms, room)) {
        return false;
    }
    if (room->state.header.newest <= correction.shift_after) {
        return true;
    }
    encode(replicas, room, correction);
    stamp since = room->unshared_since;
    room->unshared_since += since > correction.shift_after ? correction.shift : 0;
    if (replicas->difference.failed ||
        !room_replace(replicas->rooms, room, buffer_bytes(&replicas->difference))) {
        room->unshared_since = since;
        return false;
    }
    return true;
}

bool replica_enter_history(struct replicas *replicas, struct room *room)
{
    struct replica *replica = room->replica;
    assert(replica->history != replicas->history && replicas->identity->knows_time);
    if (!replica->history && !move_to_cluster_time(replicas, room)) {
        return false;
    }
    replica->history = replicas->history;
    replica->agreed = (struct agreed){0};
    replica->snapshot_position = (struct stream_id){0};
    replica->was_written |= room->unshared_since != 0;
    state_clear(&replica->state);
    return true;
}

bool replica_join(struct replicas *replicas, struct room *room, struct bytes change, bool *gained)
{
    struct rooms *rooms = replicas->rooms;
    struct state *replica = &room->replica->state;
    assert(room->replica->history == replicas->history);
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

bool replica_compare(struct replicas *replicas, struct room *room, stamp forget_until)
{
    struct replica *replica = room->replica;
    if (!room_flush(replicas->rooms, room)) {
        return false;
    }
    bool differs = encode(
        replicas, room, (struct encoding){.known = &replica->state, .forget_until = forget_until});
    if (!differs && !forget_until && !replicas->difference.failed) {
        /* An update that changed nothing here, being older, must not decide `retain follow`. */
        struct state same = state_copy(&replica->state);
        same.header.newest = later(same.header.newest, room->state.header.newest);
        replica->was_written |= room->state.header.updated > same.header.updated;
        room_set_state(replicas->rooms, room, same);
        room->unshared_since = 0;
    }
    return !replicas->difference.failed;
}

bool replica_load(struct replicas *replicas, struct room *room, const struct snapshot *snapshot)
{
    bool gained;
    room->replica->agreed = snapshot->agreed;
    room->replica->snapshot_position = snapshot->position;
    return replica_join(replicas, room, snapshot->state, &gained) &&
           replica_compare(replicas, room, 0);
}

bool replica_rebase(struct replicas *replicas, struct room *room, stamp forget_until)
{
    if (!replica_compare(replicas, room, forget_until)) {
        return false;
    }
    if (!room_is_apart(room)) {
        return true;
    }
    struct state rebased = state_copy(&room->replica->state);
    rebased.header = room->state.header;
    if (!state_join(&replicas->rooms->joiner, &rebased, buffer_bytes(&replicas->difference),
                    KEEP_TOMBSTONES)) {
        state_clear(&rebased);
        return false;
    }
    room_set_state(replicas->rooms, room, rebased);
    return true;
}

/* `time`, or that of the room's oldest write that the cluster may lack, whichever is earlier. */
static stamp spare_unshared(const struct room *room, stamp time)
{
    return room->unshared_since ? earlier(time, room->unshared_since) : time;
}

/* Something that we once shared and the cluster lacks was either lost by Redis, or deleted by a
 * tombstone that is gone. The second is assumed wherever a tombstone may be gone. A room that was
 * purged by count can have fewer than it kept, since a member that is set again replaces its own.
 */
bool replica_drop_stale(struct replicas *replicas, struct room *room)
{
    const struct summary *shared = state_summary(&room->replica->state);
    bool was_away_long = replicas->identity->was_away_long;
    if (!room_is_apart(room) || (!was_away_long && shared->tombstones < KEPT_TOMBSTONES / 2)) {
        return true;
    }
    stamp remembered_since = was_away_long ? STAMP_LIMIT : shared->oldest_tombstone;
    if (!replica_rebase(replicas, room, spare_unshared(room, remembered_since) - 1)) {
        return false;
    }
    encode(replicas, room, (struct encoding){0});
    if (replicas->difference.failed) {
        record_failure(&replicas->rooms->recorder, room);
    } else {
        record_state(&replicas->rooms->recorder, room, buffer_bytes(&replicas->difference));
    }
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
    struct buffer list = {0};
    stamp horizon = 0;
    if (state_summary(state)->tombstones > 2 * KEPT_TOMBSTONES) {
        struct node top = state_top(state);
        list_tombstones(&top, &list);
    }
    if (list.size >= KEPT_TOMBSTONES * sizeof(stamp) && !list.failed) {
        qsort(list.data, list.size / sizeof(stamp), sizeof(stamp), newest_first);
        horizon = ((stamp *)(void *)list.data)[KEPT_TOMBSTONES - 1];
    }
    buffer_free(&list);
    return horizon;
}

nanos replica_purge_time(const struct replicas *replicas, const struct room *room)
{
    stamp oldest = state_summary(&room->replica->state)->oldest_tombstone;
    return oldest == STAMP_LIMIT || !room_exists(room)
               ? NEVER
               : oldest - replicas->rooms->clock.offset + DELETION_MEMORY + 2 * PURGE_PERIOD;
}

/* A deleted room's own tombstone stays for as long as the room does. Without memory, all stay. */
static void purge(struct rooms *rooms, struct state *state, stamp horizon)
{
    if (state_summary(state)->oldest_tombstone < horizon) {
        state_join(&rooms->joiner, state, bytes_of(""), horizon);
    }
}

void replica_purge(struct replicas *replicas, struct room *room, bool at_frame)
{
    struct rooms *rooms = replicas->rooms;
    struct state *replica = &room->replica->state;
    stamp horizon = spare_unshared(room, rooms->identity.last_in_cluster - DELETION_MEMORY);
    if (at_frame) {
        bool is_due = state_summary(&room->state)->oldest_tombstone <= horizon - PURGE_PERIOD;
        /* By count only at a frame, where all brokers have the same replica and so drop the same.
         */
        horizon = later(is_due ? horizon : 0, horizon_by_count(replica));
    }
    bool is_apart = room_is_apart(room);
    purge(rooms, replica, horizon);
    if (is_apart) {
        purge(rooms, &room->state, spare_unshared(room, horizon));
    } else {
        state_replace(&room->state, (struct state){state_copy(replica).root, room->state.header});
    }
}
