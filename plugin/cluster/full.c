/* While Redis is full, each broker serves its own updates as in an outage, but goes on reading the
 * Stream and tidying. That frees what the Stream took. If the rooms themselves are too much, only
 * deleting helps. So the writes that make a room smaller are still shared, and rooms still expire.
 */
#include "cluster/node.h"

#include "output/expiry.h"
#include "room/flush.h"

/* Each walk reports ages, so by now any update that keeps the room has been heard of. */
static bool has_expired(const struct cluster *cluster, const struct room *room)
{
    return later(room_expires_at(room), cluster->full_since) <=
           cluster->rooms->clock.now - EXPIRY_HOLD;
}

bool full_shrink(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    struct replica *replica = room->replica;
    if (!replica_refresh(cluster, room)) {
        return false;
    }
    if (!room->rule || !state_size(&replica->state)) {
        return true;
    }
    if (has_expired(cluster, room)) {
        if (!room_expire(rooms, room)) {
            return false;
        }
        room_wake_at(rooms, room, rooms->clock.now);
    }
    if (room->unshared_since && room_is_apart(room)) {
        if (!room_flush(rooms, room)) {
            return false;
        }
        if (state_size(&room->state) < state_size(&replica->state)) {
            /* Older writes wait for the rejoin, which knows whether they are still wanted. */
            if (!replica_compare(cluster, room, room_exists(room) ? room->unshared_since - 1 : 0)) {
                return false;
            }
            pacer_offer_aside(cluster, room);
        }
    }
    ages_report(cluster, room);
    return true;
}
