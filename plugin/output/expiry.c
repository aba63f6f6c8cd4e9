#include "output/expiry.h"

#include "output/frame.h"
#include "room/flush.h"

void room_note_update(struct rooms *rooms, struct room *room, nanos at)
{
    if (!room->last_update || at > room->last_update) {
        room->last_update = at;
        if (room->rule && room->rule->expire) {
            record_status(&rooms->recorder, room);
        }
    }
}

void room_put_off_expiry(struct rooms *rooms, struct room *room, stamp event_at)
{
    if (room_exists(room) && room->rule->expire) {
        state_note_event(&room->state, event_at);
    }
    /* Without `expire` too, since a reload may bring one. */
    if (room_exists(room)) {
        room_note_update(rooms, room, rooms->clock.now);
    }
}

nanos room_expires_at(const struct room *room)
{
    return room->rule->expire && room_exists(room) && !room->output.due
               ? later(room->last_update + room->rule->expire, room_free_at(room))
               : NEVER;
}

bool room_expire(struct rooms *rooms, struct room *room)
{
    if (!room_flush(rooms, room)) {
        return false;
    }
    /* This clears only what is known, so an update on its way from another broker survives. */
    struct entry top = {.cleared = room->state.header.newest + 1};
    struct change_header header = {.newest = hlc_next(&rooms->clock)};
    struct buffer change = {0};
    change_put_header(&change, header);
    change_put_entry(&change, header.newest, &top);
    bool done = !change.failed && room_join(rooms, room, buffer_bytes(&change), true, NULL);
    buffer_free(&change);
    if (done) {
        room_set_due(rooms, room, rooms->clock.now);
    }
    return done;
}
