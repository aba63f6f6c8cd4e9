/* Updates go into the room's own state only, so they cost the same as on a lone broker. Before the
 * first of them the state is copied, and the copy follows only the Stream. Frames are rendered
 * from the copy, which is why they are the same everywhere. Once the Stream has caught up, the
 * copy is dropped. */
#include "cluster/node.h"

#include "rooms/contents.h"
#include "state/encode.h"

static bool shift_to_cluster_time(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    const struct tree *tree = room_unpack(rooms, room);
    if (!tree) {
        return false;
    }
    struct encoding encoding = {.shift_after = cluster->provisional_after,
                                .shift = cluster->provisional_shift,
                                .old_writer = cluster->provisional_writer,
                                .new_writer = rooms->writer};
    buffer_rewind(&cluster->difference, 0);
    tree_encode(tree, &encoding, &cluster->difference);
    stamp since = room->unshared_since;
    room->unshared_since += since > encoding.shift_after ? encoding.shift : 0;
    if (cluster->difference.failed ||
        !room_replace(rooms, room, buffer_bytes(&cluster->difference))) {
        room->unshared_since = since;
        return false;
    }
    room->shared->is_provisional = false;
    return true;
}

bool replica_refresh(struct cluster *cluster, struct room *room)
{
    struct shared_room *shared = room->shared;
    if (shared->history != cluster->history) {
        shared->history = cluster->history;
        shared->room = room;
        shared->agreed = (struct agreed){0};
        shared->snapshot_position = (struct stream_id){0};
        shared->is_apart = !state_is_blank(&room->state);
        shared->was_written |= room->unshared_since != 0;
        state_clear(&shared->replica);
        tidy_unlist(cluster, shared);
    }
    return !shared->is_provisional || !cluster->knows_time || shift_to_cluster_time(cluster, room);
}

bool replica_set_apart(struct cluster *cluster, struct room *room)
{
    struct shared_room *shared = room->shared;
    if (!shared->is_apart) {
        struct bytes state = state_bytes(&room->state, &cluster->difference);
        shared->is_apart = !cluster->difference.failed && state_set(&shared->replica, state);
    }
    return shared->is_apart;
}

struct tree *replica_open(struct cluster *cluster, struct room *room)
{
    struct tree *own = room_unpack(cluster->rooms, room);
    return own && room->shared->is_apart
               ? state_unpack(&room->shared->replica, &cluster->rooms->join)
               : own;
}

bool replica_join(struct cluster *cluster, struct room *room, struct bytes change, bool *gained)
{
    rooms_see_stamp(cluster->rooms, change_open(change).header.newest);
    struct tree *replica = replica_open(cluster, room);
    return replica && room_join(cluster->rooms, room, change, false, gained) &&
           (!room->shared->is_apart ||
            join_apply(&cluster->rooms->join, replica, change, true, gained));
}

bool replica_compare(struct cluster *cluster, struct room *room, stamp forget_until)
{
    struct shared_room *shared = room->shared;
    struct encoding encoding = {.known = replica_open(cluster, room), .forget_until = forget_until};
    if (!encoding.known) {
        return false;
    }
    struct tree *own = state_tree(&room->state);
    buffer_rewind(&cluster->difference, 0);
    bool differs = false;
    if (shared->is_apart) {
        differs = tree_encode(own, &encoding, &cluster->difference);
    } else {
        change_put_header(&cluster->difference, own->header);
        change_put_entry(&cluster->difference, 0, &(struct entry){0});
    }
    if (cluster->difference.failed) {
        return false;
    }
    if (!differs && !forget_until) {
        shared->was_written |= own->header.updated > encoding.known->header.updated;
        /* An update that changed nothing here, being older, must not decide `retain follow`. */
        own->header.updated = encoding.known->header.updated;
        own->header.retained = encoding.known->header.retained;
        state_clear(&shared->replica);
        shared->is_apart = false;
        room->unshared_since = 0;
    }
    return true;
}

void replica_purge(struct cluster *cluster, struct room *room)
{
    stamp horizon = cluster->rooms->last_in_cluster - DELETION_MEMORY;
    horizon = room->unshared_since ? earlier(horizon, room->unshared_since) : horizon;
    tree_purge(state_tree(&room->state), horizon);
    if (room->shared->is_apart) {
        tree_purge(state_tree(&room->shared->replica), horizon);
    }
}
