/* When a session goes live, each room may have more than the cluster, have sent frames of its
 * own, or have missed the cluster's. */
#include "cluster/node.h"

#include "rooms/contents.h"
#include "rooms/frames.h"
#include "rooms/presence.h"
#include "rooms/records.h"

/* A frame that is this near will do for one that was missed. */
#define SOON SECOND

/* The cluster may have deleted anything that we have, and forgotten that it did. */
static bool keep_only_unshared(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    if (!replica_compare(cluster, room,
                         room->unshared_since ? room->unshared_since - 1 : STAMP_LIMIT)) {
        return false;
    }
    struct tree *merged = tree_new();
    struct bytes replica = state_bytes(&room->shared->replica, &rooms->payload);
    struct state state = {.data = merged};
    bool done = merged && replica.size && join_apply(&rooms->join, merged, replica, true, NULL) &&
                join_apply(&rooms->join, merged, buffer_bytes(&cluster->difference), true, NULL) &&
                state_bytes(&state, &rooms->payload).size &&
                room_replace(rooms, room, buffer_bytes(&rooms->payload));
    tree_free(merged);
    return done;
}

static bool compare_with_cluster(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    if (room->shared->is_apart && cluster->was_away_long && !keep_only_unshared(cluster, room)) {
        return false;
    }
    if (room->rule && (room->unsettled || room->rule->presence_fields.count) &&
        !presence_settle(rooms, room, NULL)) {
        return false;
    }
    if (!room->shared->is_apart) {
        return true;
    }
    if (!replica_open(cluster, room)) {
        return false;
    }
    replica_purge(cluster, room);
    return replica_compare(cluster, room, 0);
}

/* A repeated frame keeps the cap, unless that would take long. */
static bool would_be_early(const struct cluster *cluster, const struct room *room)
{
    nanos wait = room->frame_hash ? room_free_at(room) - cluster->rooms->now : 0;
    return wait > 0 && wait <= SOON;
}

/* Sends the frame that the others sent last, under the same seq. */
static bool repeat_agreed_frame(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    const struct agreed *agreed = &room->shared->agreed;
    /* A broker that has just started owes its subscribers only what is retained. */
    if (room_is_retained(room) || cluster->live_count > 1) {
        const struct tree *tree = replica_open(cluster, room);
        uint64_t hash = tree ? frame_render(rooms, room, tree) : 0;
        if (!hash || !frame_publish(rooms, room, tree, agreed->seq, hash)) {
            return false;
        }
    }
    room->seq = agreed->seq;
    room->frame_hash = agreed->frame_hash;
    room->unsent = agreed->is_pending;
    room->restored = false;
    record_status(rooms, room);
    return true;
}

static nanos due_after_rejoining(const struct cluster *cluster, const struct room *room)
{
    const struct shared_room *shared = room->shared;
    nanos now = cluster->rooms->now;
    nanos due = shared->agreed.is_pending ? pacer_agreed_due(cluster, room) : NEVER;
    /* The others plan their offers by a deadline that is agreed, so it stands. */
    if (shared->needs_offer && (due == NEVER || shared->is_urgent)) {
        nanos own = room->due        ? room->due
                    : room->restored ? now
                                     : room_next_due(cluster->rooms, room);
        due = shared->is_urgent ? now : later(own, room_soonest_frame(cluster->rooms, room));
    }
    return due == NEVER ? 0 : due;
}

static bool settle_frames(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    struct shared_room *shared = room->shared;
    const struct agreed *agreed = &shared->agreed;
    /* A frame that we are past does not hold up one that is overdue. */
    bool is_overdue =
        agreed->seq < room->seq && !room->restored && room->due && room->due <= rooms->now;
    if (agreed->frame_time && !is_overdue) {
        room->last_frame =
            later(room->last_frame, earlier(agreed->frame_time - rooms->clock_offset, rooms->now));
    }
    /* A deletion took the cluster's seq back to 0, so ours is higher without being ahead. */
    bool missed_deletion =
        !room->exists && room->seq && !agreed->is_pending && !shared->is_apart && !shared->is_ahead;
    if (missed_deletion && !room_send_frame(rooms, room)) {
        return false;
    }
    bool sent_otherwise = room->seq && !room->restored && room->seq == agreed->seq &&
                          room->frame_hash != agreed->frame_hash;
    shared->is_ahead |=
        room->seq > agreed->seq || sent_otherwise || (shared->is_apart && room->seq);
    shared->needs_offer = shared->is_apart || shared->is_ahead;
    shared->has_demanded = false;

    nanos due = due_after_rejoining(cluster, room);
    shared->is_urgent &= due != 0;
    pacer_new_round(cluster, room, 0);

    shared->has_missed_frame = false;
    bool is_behind = agreed->seq > room->seq || (room->restored && room->seq);
    if (is_behind && (!due || due - rooms->now > SOON)) {
        if (shared->is_ahead) {
            room->seq = agreed->seq > room->seq ? agreed->seq : room->seq;
            pacer_send_alone(cluster, room);
            return true;
        }
        shared->has_missed_frame = would_be_early(cluster, room);
        if (!shared->has_missed_frame && !repeat_agreed_frame(cluster, room)) {
            return false;
        }
    }
    room_set_due(rooms, room, due);
    return true;
}

void rejoin_if_behind(struct cluster *cluster, struct room *room)
{
    if (room->shared->has_missed_frame && cluster->inbox.lag <= outbox_patience(cluster) &&
        !would_be_early(cluster, room)) {
        room->shared->session = 0;
    }
}

bool rejoin(struct cluster *cluster, struct room *room)
{
    struct shared_room *shared = room->shared;
    if (!replica_refresh(cluster, room)) {
        return false;
    }
    if (!cluster_is_live(cluster) || shared->session == cluster->session) {
        return true;
    }
    if (!compare_with_cluster(cluster, room)) {
        return false;
    }
    if (room->rule && !settle_frames(cluster, room)) {
        return false;
    }
    shared->session = cluster->session;
    if (room->rule) {
        ages_report(cluster, room);
    } else if (shared->is_apart) {
        pacer_offer(cluster, room);
    }
    return true;
}
