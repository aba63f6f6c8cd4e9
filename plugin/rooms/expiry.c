#include "rooms/expiry.h"

#include "rooms/contents.h"
#include "rooms/frames.h"
#include "rooms/records.h"

void room_put_off_expiry(struct rooms *rooms, struct room *room, stamp event_at)
{
    if (room->exists && room->rule->expire) {
        tree_note_event(state_tree(&room->state), event_at);
        room->last_update = rooms->now;
        record_status(rooms, room);
    }
}

nanos room_expires_at(const struct room *room)
{
    return room->rule->expire && room->exists && !room->due
               ? later(room->last_update + room->rule->expire, room_free_at(room))
               : NEVER;
}

bool room_expire(struct rooms *rooms, struct room *room)
{
    const struct tree *tree = room_open(rooms, room, true);
    if (!tree) {
        return false;
    }
    /* This clears only what is known, so an update on its way from another broker survives. */
    struct entry top = {.cleared = tree->header.newest + 1};
    struct change_header header = {.newest = rooms_new_stamp(rooms)};
    buffer_rewind(&rooms->change, 0);
    change_put_header(&rooms->change, header);
    change_put_entry(&rooms->change, header.newest, &top);
    bool gained;
    if (rooms->change.failed ||
        !room_join(rooms, room, buffer_bytes(&rooms->change), true, &gained)) {
        return false;
    }
    room_set_due(rooms, room, rooms->now);
    return true;
}
