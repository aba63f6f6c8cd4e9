/* Counts each room's updates and frames by the second, and ranks the rooms with most updates in the
 * last ten whole seconds. The counts are exact, yet no step walks all rooms.
 *
 * A room has one word for this, which holds up to 3 of each kind for each of ten seconds. A room
 * gets a tally, a record of its own, only if it needs more or if it may be among the busiest. Only
 * tallies are ranked, and a room that has stopped needing one gives it up.
 *
 * Ten windows of ten seconds are open at any time, and within a window a count only rises. So once
 * ten rooms with tallies have reached some count in a window, a further room that reaches the same
 * count there is not needed for that window's ranking. The broker's thread. */
#pragma once

#include "room/room.h"

enum {
    ACTIVITY_SECONDS = 10,
    MOST_IN_A_WORD = 3, /* of one kind in one second */
    BUSIEST_COUNT = 10,
};

enum activity_kind {
    ACTIVITY_UPDATE,
    ACTIVITY_FRAME,
};

struct busy_room {
    struct bytes topic; /* valid until the next ranking begins */
    uint64_t updates;
    uint64_t frames;
};

/* A zeroed one is off, and counts nothing. */
struct activity {
    bool is_on;
    uint32_t second; /* of monotonic time */
    nanos second_ends;
    /* For the window that began so many seconds ago, how many rooms have reached each count. */
    uint8_t reached[ACTIVITY_SECONDS][ACTIVITY_SECONDS * MOST_IN_A_WORD + 1];
    struct table tallies;
    size_t orphan_count; /* of tallies whose room has been freed */

    uint32_t ranked_until; /* the second at which the ranking's window ends */
    size_t cursor;
    struct busy_room busiest[BUSIEST_COUNT]; /* most updates first */
    size_t busiest_count;
};

/* False when out of memory. */
bool activity_start(struct activity *activity, uint64_t secret);
/* After all rooms have been freed. */
void activity_fini(struct activity *activity);

/* Asks for the memory that counting will write to. */
void activity_prefetch(const struct room *room);
/* Without memory for a tally, the room's counts may stay too low. */
void activity_count(struct activity *activity, struct room *room, enum activity_kind kind,
                    nanos now);
/* Call before the room is freed. Its counts stay in a tally, unless there are very many such. */
void activity_release(struct activity *activity, struct room *room);

/* Goes on with the ranking, or begins one, by so many of the table's buckets. Returns whether it is
 * finished, and `busiest` can be read. Tallies are only freed here, so rank once a second. */
bool activity_rank(struct activity *activity, nanos now, size_t buckets);
