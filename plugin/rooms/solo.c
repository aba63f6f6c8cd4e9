#include "rooms/solo.h"

#include "rooms/expiry.h"
#include "rooms/frames.h"
#include "rooms/presence.h"

static void serve(struct rooms *rooms, struct room *room)
{
    if (!room->rule) {
        /* Its place is the store. Saving it brings it back here. */
        queue_set(&rooms->queue, room, NEVER);
        if (!room->unsaved) {
            room_free(rooms, room);
        }
        return;
    }
    if (room->restored && room_expires_at(room) > rooms->now) {
        room->restored = false;
        bool was_unsent = room->unsent;
        /* Not only before a frame: stored zeros could fill max_state, so that none ever comes. */
        if (room->exists && room->rule->presence_fields.count) {
            presence_settle(rooms, room, NULL);
            room->unsent = was_unsent;
        }
        if (room->unsent || room_is_retained(room)) {
            room_set_due(rooms, room, rooms->now);
        }
    }
    if (room_expires_at(room) <= rooms->now && !room_expire(rooms, room)) {
        queue_set(&rooms->queue, room, rooms->now + RETRY_DELAY);
        return;
    }
    if (room->due && room->due <= rooms->now) {
        room_send_frame(rooms, room);
    }

    if (room->due || room->exists) {
        queue_set(&rooms->queue, room, room->due ? room->due : room_expires_at(room));
    } else if (room_free_at(room) > rooms->now) {
        /* A deleted room stays for an interval, so that the cap holds if it comes back. */
        queue_set(&rooms->queue, room, room_free_at(room));
    } else {
        room_forget(rooms, room);
    }
}

static void changed(struct rooms *rooms, struct room *room, bool urgent)
{
    if (!room->rule || (room->due && !urgent)) {
        return;
    }
    room_set_due(rooms, room, urgent ? rooms->now : room_next_due(rooms, room));
    serve(rooms, room);
}

const struct pacer solo_pacer = {.changed = changed, .serve = serve};
