#include "rooms/contents.h"

#include "rooms/backlog.h"
#include "rooms/records.h"

/* A larger room stays open, so that no update pays for unpacking more than this. */
enum {
    MAX_PACKED_SIZE = 1024
};

static void note_existence(struct rooms *rooms, struct room *room)
{
    bool exists = state_exists(&room->state);
    if (room->rule) {
        rooms->stats.rooms += (size_t)(exists - room->exists);
    }
    room->exists = exists;
    if (exists && !room->last_update) {
        room->last_update = rooms->now;
    }
}

static void leave_open_ring(struct rooms *rooms, struct room *room)
{
    if (room->open_place) {
        rooms->open[room->open_place - 1] = NULL;
        room->open_place = 0;
    }
}

bool rooms_pack_oldest(struct rooms *rooms)
{
    if (rooms->open_first == rooms->open_end) {
        return false;
    }
    struct room *room = rooms->open[rooms->open_first++ % OPEN_ROOMS];
    if (room) {
        leave_open_ring(rooms, room);
        if (backlog_join(rooms, room) &&
            node_size(&state_tree(&room->state)->top) <= MAX_PACKED_SIZE) {
            struct bytes packed = state_bytes(&room->state, &rooms->payload);
            if (packed.size && packed.size <= 2 * MAX_PACKED_SIZE) {
                state_set(&room->state, packed);
            }
        }
    }
    return true;
}

struct tree *room_unpack(struct rooms *rooms, struct room *room)
{
    if (state_tree(&room->state)) {
        return backlog_join(rooms, room) ? state_tree(&room->state) : NULL;
    }
    if (rooms->open_end - rooms->open_first == OPEN_ROOMS) {
        rooms_pack_oldest(rooms);
    }
    struct tree *tree = state_unpack(&room->state, &rooms->join);
    if (tree) {
        size_t place = rooms->open_end++ % OPEN_ROOMS;
        rooms->open[place] = room;
        room->open_place = (uint16_t)(place + 1);
    }
    return tree;
}

static bool prepare(struct rooms *rooms, struct room *room, bool to_write)
{
    return !rooms->pacer->prepare || rooms->pacer->prepare(rooms, room, to_write);
}

struct tree *room_open(struct rooms *rooms, struct room *room, bool to_write)
{
    return prepare(rooms, room, to_write) ? room_unpack(rooms, room) : NULL;
}

struct tree *room_open_top(struct rooms *rooms, struct room *room)
{
    if (!prepare(rooms, room, true)) {
        return NULL;
    }
    return state_tree(&room->state) ? state_tree(&room->state) : room_unpack(rooms, room);
}

void room_note_change(struct rooms *rooms, struct room *room, struct bytes change, bool is_own)
{
    struct change_header header = change_open(change).header;
    if (is_own && header.updated) {
        room->last_update = rooms->now;
    }
    note_existence(rooms, room);
    room_note_write(room, header, is_own);
    record_change(rooms, room, change, is_own);
}

bool room_join(struct rooms *rooms, struct room *room, struct bytes change, bool is_own,
               bool *gained)
{
    if (!join_apply(&rooms->join, state_tree(&room->state), change, rooms_have_peers(rooms),
                    gained)) {
        return false;
    }
    if (*gained) {
        room_note_change(rooms, room, change, is_own);
    }
    return true;
}

bool room_replace(struct rooms *rooms, struct room *room, struct bytes state)
{
    if (!state_set(&room->state, state)) {
        return false;
    }
    leave_open_ring(rooms, room);
    backlog_discard(rooms, room);
    note_existence(rooms, room);
    record_state(rooms, room, state);
    return true;
}

void room_drop_state(struct rooms *rooms, struct room *room)
{
    leave_open_ring(rooms, room);
    backlog_discard(rooms, room);
    state_clear(&room->state);
    note_existence(rooms, room);
}
