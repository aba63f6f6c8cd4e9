/* When a room's next frame is due, and sending it. All take rooms that have a rule.
 * The broker's thread. */
#pragma once

#include "output/lateness.h"
#include "room/rooms.h"

/* Borrowed for the one call. */
struct frame {
    const char *topic;
    struct bytes payload;
    uint64_t seq; /* 0 for an event */
    int qos;
    bool retain;
};

struct publisher {
    /* False if the broker has no memory for it now. */
    bool (*publish)(void *context, const struct frame *frame);
    void *context;
};

/* Zero it, then set the first two, which it borrows. */
struct frames {
    struct rooms *rooms;
    struct publisher publisher;
    uint64_t sent; /* events included */
    struct lateness lateness;
    struct buffer payload; /* what was rendered last */
};

void frames_fini(struct frames *frames);

/* The earliest time that keeps frames an interval apart. */
static inline nanos room_free_at(const struct room *room)
{
    return room->output.last_frame ? room->output.last_frame + room->rule->interval : 0;
}

/* The same, but not in the past. */
static inline nanos room_soonest_frame(const struct room *room, nanos now)
{
    return later(room_free_at(room), now);
}

/* The deadline for a change that comes now. */
static inline nanos room_next_due(const struct room *room, nanos now)
{
    return room_free_at(room) > now ? room_free_at(room) : now + room->rule->delay;
}

/* Whether the broker should hold a retained copy of the room. */
bool room_is_retained(const struct room *room);

/* Renders one of the room's states into `frames->payload`. It takes a room without a rule too.
 * Returns a hash of the frame, or 0 when out of memory. */
uint64_t frame_render(struct frames *frames, const struct room *room, const struct state *state);

/* Publishes what frame_render just made of `state`. False if the broker has no memory for it. */
bool frame_publish(struct frames *frames, struct room *room, const struct state *state,
                   uint64_t seq, uint64_t hash);

/* Sends the room's state on this broker's own authority, or skips it if unchanged, and clears the
 * deadline. Without memory it moves the deadline instead. Returns whether a frame went out. */
bool frame_send(struct frames *frames, struct room *room);

/* Sends the state with `event`, a change, laid over it. */
void frame_send_event(struct frames *frames, struct room *room, struct bytes event);
