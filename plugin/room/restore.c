#include "room/restore.h"

#include "room/flush.h"
#include "state/encode.h"
#include "state/validate.h"

nanos rooms_store_clock(const struct rooms *rooms)
{
    return rooms->clock.now + rooms->recorder.clock_offset;
}

void rooms_set_store_clock(struct rooms *rooms, nanos clock)
{
    rooms->recorder.clock_offset = clock - rooms->clock.now;
}

/* Gives a monotonic time that is not in the future, or 0. */
static nanos read_time(const struct rooms *rooms, struct reader *in)
{
    nanos time = (nanos)read_u64(in);
    nanos clock = rooms_store_clock(rooms);
    return time ? later(earlier(time, clock), -STAMP_LIMIT / 2) - rooms->recorder.clock_offset : 0;
}

/* Returns the time of the last update. */
static nanos read_status(struct rooms *rooms, struct reader *in, struct room *room)
{
    room->output.seq = read_varint(in);
    room->unshared_since = (stamp)(read_varint(in) % (uint64_t)STAMP_LIMIT);
    room->unshared_since = rooms->has_peers ? room->unshared_since : 0;
    unsigned flags = read_byte(in);
    room->output.unsent = flags & STATUS_UNSENT;
    if (flags & STATUS_HAS_TIME) {
        return read_time(rooms, in);
    }
    recorder_list_unsaved(&rooms->recorder,
                          room); /* so that the next start does not renew it again */
    return rooms->clock.now;
}

bool rooms_save_next(struct rooms *rooms, struct buffer *out)
{
    struct room *room = rooms->recorder.first_unsaved;
    if (!room_flush(rooms, room)) {
        return false;
    }
    struct buffer *saved = &rooms->scratch.changes;
    buffer_rewind(saved, 0);
    if (room->state.root) {
        recorder_put_status(&rooms->recorder, room, saved);
        state_encode(&room->state, &(struct encoding){0}, saved);
    }
    size_t start = out->size;
    buffer_put_sized(out, room_topic(room));
    buffer_put_sized(out, buffer_bytes(saved));
    if (out->failed || saved->failed) {
        buffer_rewind(out, start);
        return false;
    }
    recorder_unlist_first(&rooms->recorder);
    if ((!room->state.root || !room->rule) && !room->output.timer) {
        /* It may have stayed only for this. */
        room_wake_at(rooms, room, rooms->clock.now);
    }
    return true;
}

uint64_t rooms_saved_identity(const struct rooms *rooms)
{
    return rooms->has_peers ? rooms->identity.node_id : rooms->identity.author.run_id;
}

/* Only a lone broker goes on under the same run id: in a cluster, a restored backup would undo its
 * own later totals. One that gains or loses its cluster starts anew, as a copy may go on as before.
 */
void rooms_restore_identity(struct rooms *rooms, uint64_t saved)
{
    bool was_alone = saved != node_id_of(saved);
    if (was_alone && !rooms->has_peers) {
        rooms->identity.author.run_id = saved;
    } else if (saved && !was_alone) {
        rooms->identity.node_id = saved;
    }
}

static enum restore_result restore_state(struct rooms *rooms, struct room *room, struct bytes state)
{
    if (state.size && !change_is_valid(state)) {
        return RESTORE_DAMAGED;
    }
    return room_replace(rooms, room, state) ? RESTORE_OK : RESTORE_NO_MEMORY;
}

static enum restore_result restore_change(struct rooms *rooms, struct room *room,
                                          struct bytes change, bool is_own)
{
    if (!change_is_valid(change)) {
        return RESTORE_DAMAGED;
    }
    return room_join(rooms, room, change, is_own, NULL) ? RESTORE_OK : RESTORE_NO_MEMORY;
}

static enum restore_result obtain(struct rooms *rooms, struct bytes topic, struct room **room)
{
    if (!rooms_topic_is_valid(topic)) {
        return RESTORE_DAMAGED;
    }
    *room = rooms_obtain(rooms, topic);
    return *room ? RESTORE_OK : RESTORE_NO_MEMORY;
}

enum restore_result rooms_restore(struct rooms *rooms, struct bytes topic, struct bytes saved)
{
    struct room *room;
    enum restore_result result = obtain(rooms, topic, &room);
    if (result != RESTORE_OK) {
        return result;
    }
    struct reader in = reader_of(saved);
    nanos last_update = read_status(rooms, &in, room);
    result = in.left ? restore_state(rooms, room, read_rest(&in)) : RESTORE_DAMAGED;
    room->last_update = last_update;
    return result;
}

bool rooms_unsave(struct rooms *rooms, struct bytes topic, struct bytes saved)
{
    struct room *room = rooms_find(rooms, topic);
    if (!room) {
        /* It was deleted or has no rule, and so was freed. */
        room = rooms_obtain(rooms, topic);
        if (!room) {
            return false;
        }
        if (saved.size && rooms_restore(rooms, topic, saved) != RESTORE_OK) {
            room_free(rooms, room);
            return false;
        }
    }
    recorder_list_unsaved(&rooms->recorder, room);
    return true;
}

static enum restore_result replay_one(struct rooms *rooms, struct reader *in)
{
    unsigned kind = read_byte(in);
    struct room *room;
    enum restore_result result = obtain(rooms, read_sized(in), &room);
    if (result != RESTORE_OK) {
        return result;
    }
    recorder_list_unsaved(&rooms->recorder, room);
    nanos known = room->last_update;
    nanos recorded = rooms->clock.now;
    switch (kind) {
    case RECORD_OWN_CHANGE:
    case RECORD_OTHER_CHANGE:
    case RECORD_OWN_CHANGE | RECORD_HAS_TIME:
    case RECORD_OTHER_CHANGE | RECORD_HAS_TIME:
        result = restore_change(rooms, room, read_sized(in), kind & RECORD_OWN_CHANGE);
        recorded = kind & RECORD_HAS_TIME ? read_time(rooms, in) : recorded;
        break;
    case RECORD_STATE:
        recorded = read_status(rooms, in, room);
        result = restore_state(rooms, room, read_sized(in));
        break;
    case RECORD_STATUS:
        recorded = read_status(rooms, in, room);
        break;
    default:
        return RESTORE_DAMAGED;
    }
    /* This overrides what joining made of the stamps, which follow a wall clock. The saved room
     * may be newer than the record. */
    room->last_update = known && (!recorded || known > recorded) ? known : recorded;
    return result;
}

enum restore_result rooms_replay(struct rooms *rooms, struct bytes records)
{
    struct reader in = reader_of(records);
    enum restore_result result = RESTORE_OK;
    while (in.left && result == RESTORE_OK) {
        result = replay_one(rooms, &in);
    }
    return in.failed ? RESTORE_DAMAGED : result;
}

static void resume_room(void *context, struct table_entry *entry)
{
    struct rooms *rooms = context;
    struct room *room = (struct room *)entry;
    /* Only now: stamps in the journal may have been moved back by a later record. */
    hlc_observe(&rooms->clock, room->state.header.newest);
    room->output.restored = true;
    room->has_stale_presence = true;
    if (room->output.unsent && room->rule) {
        room_set_due(rooms, room, rooms->clock.now);
    }
    room_wake_at(rooms, room, rooms->clock.now);
}

size_t rooms_resume(struct rooms *rooms)
{
    for (size_t cursor = 0; table_step(&rooms->table, &cursor, resume_room, rooms);) {
    }
    rooms->recorder.is_on = true;
    return rooms->unserved_count;
}
