/* When a room's next frame is due, and sending it. All take rooms that have a rule.
 * The broker's thread. */
#pragma once

#include "rooms/rooms.h"

/* 0: no frame is due. Does not queue the room. */
static inline void room_set_due(struct rooms *rooms, struct room *room, nanos due)
{
    rooms->stats.pending += (size_t)((due != 0) - (room->due != 0));
    room->due = due;
}

/* The earliest time that keeps frames an interval apart. */
static inline nanos room_free_at(const struct room *room)
{
    return room->last_frame ? room->last_frame + room->rule->interval : 0;
}

/* The same, but not in the past. */
static inline nanos room_soonest_frame(const struct rooms *rooms, const struct room *room)
{
    return later(room_free_at(room), rooms->now);
}

/* The deadline for a change that comes now. */
static inline nanos room_next_due(const struct rooms *rooms, const struct room *room)
{
    return room_free_at(room) > rooms->now ? room_free_at(room) : rooms->now + room->rule->delay;
}

/* Whether the broker should hold a retained copy of the room. */
bool room_is_retained(const struct room *room);

/* Renders into `rooms->payload`. Returns a hash of the frame, or 0 when out of memory. */
uint64_t frame_render(struct rooms *rooms, const struct room *room, const struct tree *tree);

/* Publishes what frame_render just made of `tree`. False if the broker has no memory for it. */
bool frame_publish(struct rooms *rooms, struct room *room, const struct tree *tree, uint64_t seq,
                   uint64_t hash);

/* Sends the room's state on this broker's own authority, or skips it if unchanged, and clears the
 * deadline. Without memory it moves the deadline instead. Returns whether a frame went out. */
bool room_send_frame(struct rooms *rooms, struct room *room);

/* Sends the state with `event`, a change, laid over it. */
void room_send_event(struct rooms *rooms, struct room *room, struct bytes event);
