/* When a session goes live, each room may have more than the cluster, have sent frames of its
 * own, or have missed the cluster's. */
#include "cluster/node.h"

#include "output/frame.h"
#include "room/flush.h"
#include "room/presence.h"
#include "state/encode.h"

/* A frame that is this near will do for one that was missed. */
#define SOON SECOND

/* The cluster may have deleted anything that we have, and forgotten that it did. */
static bool keep_only_unshared(struct cluster *cluster, struct room *room, stamp forgotten_until)
{
    struct rooms *rooms = cluster->rooms;
    stamp shared_until = room->unshared_since ? room->unshared_since - 1 : STAMP_LIMIT;
    if (!replica_compare(cluster, room, earlier(shared_until, forgotten_until)) ||
        !replica_rebase(cluster, room)) {
        return false;
    }
    buffer_rewind(&cluster->blob, 0);
    state_encode(&room->state, &(struct encoding){0}, &cluster->blob);
    if (cluster->blob.failed) {
        record_failure(&rooms->recorder, room);
    } else {
        record_state(&rooms->recorder, room, buffer_bytes(&cluster->blob));
    }
    return true;
}

/* Up to when the cluster may have forgotten deletions that this broker missed, or 0. */
static stamp forgotten_until(const struct cluster *cluster, const struct room *room)
{
    const struct summary *shared = state_summary(&room->replica->state);
    if (cluster->was_away_long) {
        return STAMP_LIMIT;
    }
    return shared->tombstones >= KEPT_TOMBSTONES ? shared->oldest_tombstone - 1 : 0;
}

static bool compare_with_cluster(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    stamp until = forgotten_until(cluster, room);
    if (room_is_apart(room) && until && !keep_only_unshared(cluster, room, until)) {
        return false;
    }
    if (room->rule && (room->has_stale_presence || room->rule->presence_fields.count) &&
        !presence_correct(rooms, room, NULL)) {
        return false;
    }
    if (!room_is_apart(room)) {
        return true;
    }
    replica_purge(cluster, room, false);
    return replica_compare(cluster, room, 0);
}

/* A repeated frame keeps the cap, unless that would take long. */
static bool would_be_early(const struct cluster *cluster, const struct room *room)
{
    nanos wait = room->output.frame_hash ? room_free_at(room) - cluster->rooms->clock.now : 0;
    return wait > 0 && wait <= SOON;
}

/* Sends the frame that the others sent last, under the same seq. */
static bool repeat_agreed_frame(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    const struct agreed *agreed = &room->replica->agreed;
    /* A broker that has just started owes its subscribers only what is retained. */
    if (room_is_retained(room) || cluster->live_count > 1) {
        const struct state *state = &room->replica->state;
        uint64_t hash = frame_render(cluster->frames, room, state);
        if (!hash || !frame_publish(cluster->frames, room, state, agreed->seq, hash)) {
            return false;
        }
    }
    room->output.seq = agreed->seq;
    room->output.frame_hash = agreed->frame_hash;
    room->output.unsent = agreed->is_pending;
    room->output.restored = false;
    record_status(&rooms->recorder, room);
    return true;
}

static nanos due_after_rejoining(const struct cluster *cluster, const struct room *room)
{
    const struct replica *replica = room->replica;
    nanos now = cluster->rooms->clock.now;
    nanos due = replica->agreed.is_pending ? pacer_agreed_due(cluster, room) : NEVER;
    /* The others plan their offers by a deadline that is agreed, so it stands. */
    if (replica->needs_offer && (due == NEVER || replica->is_urgent)) {
        nanos own = room->output.due        ? room->output.due
                    : room->output.restored ? now
                                            : room_next_due(room, cluster->rooms->clock.now);
        due = replica->is_urgent ? now
                                 : later(own, room_soonest_frame(room, cluster->rooms->clock.now));
    }
    return due == NEVER ? 0 : due;
}

static bool settle_frames(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    struct replica *replica = room->replica;
    const struct agreed *agreed = &replica->agreed;
    /* A frame that we are past does not hold up one that is overdue. */
    bool is_overdue = agreed->seq < room->output.seq && !room->output.restored &&
                      room->output.due && room->output.due <= rooms->clock.now;
    if (agreed->frame_time && !is_overdue) {
        room->output.last_frame =
            later(room->output.last_frame,
                  earlier(agreed->frame_time - rooms->clock.offset, rooms->clock.now));
    }
    /* A deletion took the cluster's seq back to 0, so ours is higher without being ahead. */
    bool missed_deletion = !room_exists(room) && room->output.seq && !agreed->is_pending &&
                           !room_is_apart(room) && !replica->is_ahead;
    if (missed_deletion && !frame_send(cluster->frames, room)) {
        return false;
    }
    bool sent_otherwise = room->output.seq && !room->output.restored &&
                          room->output.seq == agreed->seq &&
                          room->output.frame_hash != agreed->frame_hash;
    replica->is_ahead |= room->output.seq > agreed->seq || sent_otherwise ||
                         (room_is_apart(room) && room->output.seq);
    replica->needs_offer = room_is_apart(room) || replica->is_ahead;
    replica->has_demanded = false;

    nanos due = due_after_rejoining(cluster, room);
    replica->is_urgent &= due != 0;
    pacer_new_round(cluster, room, 0);

    replica->has_missed_frame = false;
    bool is_behind = agreed->seq > room->output.seq || (room->output.restored && room->output.seq);
    if (is_behind && (!due || due - rooms->clock.now > SOON)) {
        if (replica->is_ahead) {
            room->output.seq = agreed->seq > room->output.seq ? agreed->seq : room->output.seq;
            pacer_send_alone(cluster, room);
            return true;
        }
        replica->has_missed_frame = would_be_early(cluster, room);
        if (!replica->has_missed_frame && !repeat_agreed_frame(cluster, room)) {
            return false;
        }
    }
    room_set_due(rooms, room, due);
    return true;
}

void rejoin_if_behind(struct cluster *cluster, struct room *room)
{
    if (room->replica->has_missed_frame && cluster->inbox.lag <= outbox_patience(cluster) &&
        !would_be_early(cluster, room)) {
        room->replica->session = 0;
    }
}

bool rejoin(struct cluster *cluster, struct room *room)
{
    struct replica *replica = room->replica;
    if (!replica_refresh(cluster, room)) {
        return false;
    }
    if (!cluster_is_live(cluster) || replica->session == cluster->session) {
        return true;
    }
    if (!compare_with_cluster(cluster, room)) {
        return false;
    }
    if (room->rule && !settle_frames(cluster, room)) {
        return false;
    }
    replica->session = cluster->session;
    if (room->rule) {
        ages_report(cluster, room);
    } else if (room_is_apart(room)) {
        pacer_offer(cluster, room);
    }
    return true;
}
