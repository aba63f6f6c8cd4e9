/* Who decides when a room's frames go out: this broker alone, or its cluster. The broker's thread.
 */
#pragma once

#include "cluster/cluster.h"
#include "output/solo.h"

struct schedule {
    struct frames frames;
    struct cluster *cluster; /* or NULL */
};

/* Call before the room's rule or its presence groups are used (output/rebind.h). False when out of
 * memory. */
static inline bool schedule_rebind(struct schedule *schedule, struct room *room)
{
    struct rooms *rooms = schedule->frames.rooms;
    return room_is_bound(rooms, room) ||
           (schedule->cluster ? cluster_rebind(schedule->cluster, room) : solo_rebind(rooms, room));
}

/* Call before the room's state is read or written. False when out of memory. */
static inline bool schedule_prepare(struct schedule *schedule, struct room *room)
{
    return !schedule->cluster || cluster_prepare(schedule->cluster, room);
}

/* This broker wrote to the room's state. It may free the room. */
static inline void schedule_changed(struct schedule *schedule, struct room *room, bool is_urgent)
{
    if (schedule->cluster) {
        cluster_changed(schedule->cluster, room, is_urgent);
    } else {
        solo_changed(&schedule->frames, room, is_urgent);
    }
}

/* The room's timer has come. It may free the room. */
static inline void schedule_serve(struct schedule *schedule, struct room *room)
{
    if (schedule->cluster) {
        cluster_serve(schedule->cluster, room);
    } else {
        solo_serve(&schedule->frames, room);
    }
}
