#include "output/solo.h"

#include "output/expiry.h"
#include "output/rebind.h"
#include "room/presence.h"

static void resume(struct rooms *rooms, struct room *room)
{
    struct output *output = &room->output;
    bool was_unsent = output->unsent;
    /* Not only before a frame: stored zeros could fill max_state, so that none ever comes. */
    presence_correct(rooms, room, NULL);
    output->unsent = was_unsent;
    output->restored = false;
    if (output->unsent || room_is_retained(room)) {
        room_set_due(rooms, room, rooms->clock.now);
    }
}

bool solo_rebind(struct rooms *rooms, struct room *room)
{
    return room_is_bound(rooms, room) || room_rebind(rooms, room) != REBINDING_FAILED;
}

/* For a room without a rule. Only a reload can bring one back before the next start. */
static void set_aside(struct rooms *rooms, struct room *room)
{
    room_wake_at(rooms, room, NEVER);
    if (!rooms->config->rules_path) {
        /* Its place is the store. Saving it brings it back here. */
        if (!room->unsaved) {
            room_free(rooms, room);
        }
    } else if (!room_exists(room) && !room->output.unsent) {
        room_forget(rooms, room);
    }
}

void solo_serve(struct frames *frames, struct room *room)
{
    struct rooms *rooms = frames->rooms;
    const struct output *output = &room->output;
    nanos now = rooms->clock.now;
    if (!solo_rebind(rooms, room)) {
        room_wake_at(rooms, room, now + RETRY_DELAY);
        return;
    }
    if (!room->rule) {
        set_aside(rooms, room);
        return;
    }
    if (output->restored && room_expires_at(room) > now) {
        resume(rooms, room);
    }
    if (room_expires_at(room) <= now && !room_expire(rooms, room)) {
        room_wake_at(rooms, room, now + RETRY_DELAY);
        return;
    }
    if (output->due && output->due <= now) {
        frame_send(frames, room);
    }

    if (output->due || room_exists(room)) {
        room_wake_at(rooms, room, output->due ? output->due : room_expires_at(room));
    } else if (room_free_at(room) > now) {
        /* A deleted room stays for an interval, so that the cap holds if it comes back. */
        room_wake_at(rooms, room, room_free_at(room));
    } else {
        room_forget(rooms, room);
    }
}

void solo_changed(struct frames *frames, struct room *room, bool is_urgent)
{
    nanos now = frames->rooms->clock.now;
    if (room->rule && (!room->output.due || is_urgent)) {
        room_set_due(frames->rooms, room, is_urgent ? now : room_next_due(room, now));
        solo_serve(frames, room);
    }
}
