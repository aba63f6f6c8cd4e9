/* In a flood, updates at QoS 0 stand here for a few milliseconds at most, and are then applied
 * together.
 *
 * An update waits for memory four times in a row: for its bucket, its room, the room's backlog and
 * the end of that. Many updates can wait for each of these at once. Each is then applied as of the
 * time it came, so intake_apply must come before every other call into the rooms.
 * The broker's thread.
 */
#pragma once

#include "rooms/update.h"

#define INTAKE_UPDATES 128
#define INTAKE_BYTES (32 * 1024)

/* Borrowed for the one call. */
struct sender {
    const char *topic;
    const char *client_id;
};

/* Zero it, then set the first three. */
struct intake {
    struct rooms *rooms;
    void (*refused)(void *context, struct sender sender, const char *cause);
    void *context;

    nanos open_until; /* 0: there is no flood, and nothing is taken in */
    nanos last_seen;
    size_t streak; /* of updates in quick succession */

    size_t count;
    size_t size;
    struct waiting {
        nanos came_at;
        struct update update;
        struct place place;
        struct sender sender;
    } updates[INTAKE_UPDATES];
    char bytes[INTAKE_BYTES];
};

/* Takes a copy of the update if it may wait. */
bool intake_take(struct intake *intake, const struct update *update, struct sender sender,
                 nanos now);

/* Applies what waits, and sets `rooms->now`. */
void intake_apply(struct intake *intake, nanos now);

/* The latest time for intake_apply. */
static inline nanos intake_wake_time(const struct intake *intake)
{
    return intake->open_until ? intake->open_until : NEVER;
}
