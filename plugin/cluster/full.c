/* While Redis is full, each broker serves its own updates as in an outage, but goes on reading the
 * Stream and tidying. That frees what the Stream took. If the rooms themselves are too much, only
 * deleting helps. So the writes that make a room smaller are still shared, and rooms still expire.
 */
#include "cluster/node.h"

#include "rooms/expiry.h"

/* Each walk reports ages, so by now any update that keeps the room has been heard of. */
static bool has_expired(const struct cluster *cluster, const struct room *room)
{
    return later(room_expires_at(room), cluster->full_since) <= cluster->rooms->now - EXPIRY_HOLD;
}

bool full_shrink(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    struct shared_room *shared = room->shared;
    if (!replica_refresh(cluster, room)) {
        return false;
    }
    if (!room->rule || !state_exists(shared->is_apart ? &shared->replica : &room->state)) {
        return true;
    }
    if (has_expired(cluster, room)) {
        if (!room_expire(rooms, room)) {
            return false;
        }
        queue_set(&rooms->queue, room, rooms->now);
    }
    if (room->unshared_since && shared->is_apart) {
        const struct tree *replica = replica_open(cluster, room);
        if (!replica) {
            return false;
        }
        if (node_size(&state_tree(&room->state)->top) < node_size(&replica->top)) {
            /* Older writes wait for the rejoin, which knows whether they are still wanted. */
            if (!replica_compare(cluster, room, room->exists ? room->unshared_since - 1 : 0)) {
                return false;
            }
            pacer_offer_aside(cluster, room);
        }
    }
    ages_report(cluster, room);
    return true;
}
