#include "rooms/records.h"

#include "rooms/backlog.h"
#include "rooms/contents.h"
#include "rooms/frames.h"
#include "state/parts.h"

enum record_kind {
    RECORD_OWN_CHANGE = 1,
    RECORD_OTHER_CHANGE = 2,
    RECORD_STATE = 3,
    RECORD_STATUS = 4,
    RECORD_HAS_TIME = 128, /* added to a change's kind */
};

enum status_flag {
    STATUS_UNSENT = 1,
    STATUS_HAS_TIME = 2,
};

nanos records_clock(const struct rooms *rooms)
{
    return rooms->now + rooms->store_offset;
}

void records_set_clock(struct rooms *rooms, nanos clock)
{
    rooms->store_offset = clock - rooms->now;
}

static void list_unsaved(struct rooms *rooms, struct room *room)
{
    if (room->unsaved) {
        return;
    }
    room->unsaved = true;
    room->next_unsaved = NULL;
    *(rooms->unsaved_count++ ? &rooms->last_unsaved->next_unsaved : &rooms->first_unsaved) = room;
    rooms->last_unsaved = room;
}

static bool begin_record(struct rooms *rooms, struct room *room, unsigned kind)
{
    if (rooms->recording) {
        list_unsaved(rooms, room);
        buffer_put_byte(&rooms->records, kind);
        buffer_put_sized(&rooms->records, room_topic(room));
    }
    return rooms->recording;
}

static void put_time(const struct rooms *rooms, struct buffer *out, const struct room *room)
{
    buffer_put_u64(out,
                   room->last_update ? (uint64_t)(room->last_update + rooms->store_offset) : 0);
}

/* Gives a monotonic time that is not in the future, or 0. */
static nanos read_time(const struct rooms *rooms, struct reader *in)
{
    nanos time = (nanos)read_u64(in);
    nanos clock = records_clock(rooms);
    return time ? later(earlier(time, clock), -STAMP_LIMIT / 2) - rooms->store_offset : 0;
}

static void put_status(const struct rooms *rooms, struct buffer *out, const struct room *room)
{
    buffer_put_varint(out, room->seq);
    buffer_put_varint(out, room->shared ? (uint64_t)room->unshared_since : 0);
    buffer_put_byte(out, STATUS_HAS_TIME | (room->unsent ? STATUS_UNSENT : 0));
    put_time(rooms, out, room);
}

/* Returns the time of the last update. */
static nanos read_status(struct rooms *rooms, struct reader *in, struct room *room)
{
    room->seq = read_varint(in);
    room->unshared_since = (stamp)(read_varint(in) % (uint64_t)STAMP_LIMIT);
    unsigned flags = read_byte(in);
    room->unsent = flags & STATUS_UNSENT;
    if (flags & STATUS_HAS_TIME) {
        return read_time(rooms, in);
    }
    list_unsaved(rooms, room); /* so that the next start does not renew it again */
    return rooms->now;
}

void record_change(struct rooms *rooms, struct room *room, struct bytes change, bool is_own)
{
    unsigned kind = is_own ? RECORD_OWN_CHANGE : RECORD_OTHER_CHANGE;
    if (begin_record(rooms, room, kind | RECORD_HAS_TIME)) {
        buffer_put_sized(&rooms->records, change);
        put_time(rooms, &rooms->records, room);
    }
}

void record_state(struct rooms *rooms, struct room *room, struct bytes state)
{
    if (begin_record(rooms, room, RECORD_STATE)) {
        put_status(rooms, &rooms->records, room);
        buffer_put_sized(&rooms->records, state);
    }
}

void record_status(struct rooms *rooms, struct room *room)
{
    if (begin_record(rooms, room, RECORD_STATUS)) {
        put_status(rooms, &rooms->records, room);
    }
}

void record_failure(struct rooms *rooms, struct room *room)
{
    if (rooms->recording) {
        list_unsaved(rooms, room);
        rooms->records.failed = true;
    }
}

bool records_save_next(struct rooms *rooms, struct buffer *out)
{
    struct room *room = rooms->first_unsaved;
    if (!backlog_join(rooms, room)) {
        return false;
    }
    bool is_gone = state_is_blank(&room->state);
    struct buffer *saved = &rooms->scratch;
    buffer_rewind(saved, 0);
    if (!is_gone) {
        put_status(rooms, saved, room);
        buffer_put(saved, state_bytes(&room->state, &rooms->payload));
    }
    size_t start = out->size;
    buffer_put_sized(out, room_topic(room));
    buffer_put_sized(out, buffer_bytes(saved));
    if (out->failed || saved->failed || (!is_gone && rooms->payload.failed)) {
        buffer_rewind(out, start);
        return false;
    }
    rooms->first_unsaved = room->next_unsaved;
    rooms->unsaved_count--;
    room->unsaved = false;
    if ((is_gone || !room->rule) && !room->queue_place) {
        /* It may have stayed only for this. */
        queue_set(&rooms->queue, room, rooms->now);
    }
    return true;
}

uint64_t records_next_writer(const struct rooms *rooms)
{
    return rooms_have_peers(rooms) ? rooms->lineage : rooms->writer;
}

/* Only a lone broker goes on as the same writer: in a cluster, a restored backup would undo its own
 * later totals. One that gains or loses its cluster starts anew, as a copy may go on as before. */
void records_restore_writer(struct rooms *rooms, uint64_t saved)
{
    bool was_alone = saved != lineage_of(saved);
    if (was_alone && !rooms_have_peers(rooms)) {
        rooms->writer = saved;
    } else if (saved && !was_alone) {
        rooms->lineage = saved;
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
    struct tree *tree = room_unpack(rooms, room);
    if (!tree || !join_apply(&rooms->join, tree, change, rooms_have_peers(rooms), NULL)) {
        return RESTORE_NO_MEMORY;
    }
    room_note_change(rooms, room, change, is_own);
    return RESTORE_OK;
}

static enum restore_result obtain(struct rooms *rooms, struct bytes topic, struct room **room)
{
    if (!rooms_topic_is_valid(topic)) {
        return RESTORE_DAMAGED;
    }
    *room = rooms_obtain(rooms, topic);
    return *room ? RESTORE_OK : RESTORE_NO_MEMORY;
}

enum restore_result records_restore(struct rooms *rooms, struct bytes topic, struct bytes saved)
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

bool records_unsave(struct rooms *rooms, struct bytes topic, struct bytes saved)
{
    struct room *room = rooms_find(rooms, topic);
    if (!room) {
        /* It was deleted or has no rule, and so was freed. */
        room = rooms_obtain(rooms, topic);
        if (!room) {
            return false;
        }
        if (saved.size && records_restore(rooms, topic, saved) != RESTORE_OK) {
            room_free(rooms, room);
            return false;
        }
    }
    list_unsaved(rooms, room);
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
    list_unsaved(rooms, room);
    nanos known = room->last_update;
    nanos recorded = rooms->now;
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

enum restore_result records_replay(struct rooms *rooms, struct bytes records)
{
    struct reader in = reader_of(records);
    enum restore_result result = RESTORE_OK;
    while (in.left && result == RESTORE_OK) {
        result = replay_one(rooms, &in);
    }
    return in.failed ? RESTORE_DAMAGED : result;
}

struct resuming {
    struct rooms *rooms;
    size_t unserved;
};

static void resume_room(void *context, struct table_entry *entry)
{
    struct resuming *resuming = context;
    struct room *room = (struct room *)entry;
    /* Only now: stamps in the journal may have been moved back by a later record. */
    rooms_see_stamp(resuming->rooms, state_header(&room->state).newest);
    room->restored = true;
    room->unsettled = true;
    if (room->unsent && room->rule) {
        room_set_due(resuming->rooms, room, resuming->rooms->now);
    }
    resuming->unserved += room->exists && !room->rule;
    queue_set(&resuming->rooms->queue, room, resuming->rooms->now);
}

size_t records_resume(struct rooms *rooms)
{
    struct resuming resuming = {.rooms = rooms};
    for (size_t cursor = 0; table_step(&rooms->table, &cursor, resume_room, &resuming);) {
    }
    rooms->recording = true;
    return resuming.unserved;
}
