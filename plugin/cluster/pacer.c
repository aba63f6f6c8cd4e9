/* A room's round, from a change to its frame:
 *
 *   change          due - lead       due                due + patience
 *     | offer, if     | offer          | claim            | no answer:
 *     | it was quiet  | again          | (GETSET)         | send alone
 *
 * The frame itself is sent by items.c, when the winning claim comes by.
 */
#include "cluster/node.h"

#include "output/expiry.h"
#include "output/frame.h"
#include "room/clients.h"

/* The broker that offered first claims. The others wait this much longer, in case it has died. */
#define BYSTANDER_DELAY (15 * MILLISECOND)
#define LEAD_REVIEW (300 * MILLISECOND)
/* However busy Redis seems, no frame waits longer than this past its deadline. */
#define MAX_LATENESS (5 * SECOND)

void pacer_new_round(struct cluster *cluster, struct room *room, nanos due)
{
    room->replica->round = (struct round){0};
    room_set_due(cluster->rooms, room, due);
}

nanos pacer_agreed_due(const struct cluster *cluster, const struct room *room)
{
    const struct rooms *rooms = cluster->rooms;
    nanos due = earlier(room->replica->agreed.deadline - rooms->clock.offset,
                        rooms->clock.now + room->rule->interval);
    /* An offer that crossed a winning claim names a deadline that has been served. */
    return later(due, room_soonest_frame(room, rooms->clock.now));
}

/* Updates that come after the last offer wait for the next frame, so the margin stays small. */
static nanos lead_time(const struct cluster *cluster)
{
    nanos round_trip = cluster->outbox.round_trip;
    return BATCH_PERIOD + 3 * MILLISECOND + round_trip + earlier(round_trip, 2 * BATCH_PERIOD);
}

void pacer_offer(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    struct replica *replica = room->replica;
    if (!replica_compare(cluster, room, 0)) {
        session_out_of_memory(cluster);
        return;
    }
    replica->needs_offer = false;
    replica->round.has_offered = true;
    replica->round.has_offered_late |= rooms->clock.now >= room->output.due - lead_time(cluster);
    replica->has_demanded = replica->is_ahead;
    struct item offer = {
        .kind = ITEM_OFFER,
        .topic = room_topic(room),
        .change = buffer_bytes(&cluster->difference),
        .deadline = later(room->output.due, rooms->clock.now) + rooms->clock.offset,
        .demands_frame = replica->is_ahead || room_must_send(room),
        .sent_seq = replica->is_ahead ? room->output.seq : 0,
    };
    room_clear_must_send(room);
    outbox_add(cluster, &offer);
}

void pacer_offer_aside(struct cluster *cluster, struct room *room)
{
    if (cluster->difference.failed) {
        session_out_of_memory(cluster);
        return;
    }
    outbox_add(cluster,
               &(struct item){.kind = ITEM_OFFER,
                              .topic = room_topic(room),
                              .change = buffer_bytes(&cluster->difference),
                              .deadline = hlc_read(&cluster->rooms->clock) + room->rule->interval});
}

/* Step one of deciding a frame has been taken: by this broker's own copy of the last-frame time,
 * the room is due. The script takes the other two. */
static void claim(struct cluster *cluster, struct room *room)
{
    struct replica *replica = room->replica;
    if (replica->needs_offer) {
        pacer_offer(cluster, room);
    }
    /* A time that is long past cannot stand in the way, even if we never saw its frame. */
    stamp long_ago = hlc_read(&cluster->rooms->clock) - room->rule->interval - MAX_LATENESS;
    stamp limit = replica->is_urgent ? STAMP_LIMIT : later(replica->agreed.frame_time, long_ago);
    struct item item = {.kind = ITEM_CLAIM,
                        .topic = room_topic(room),
                        .skips_unchanged = room->rule->skip_unchanged,
                        .is_urgent = replica->is_urgent};
    replica->round.has_claimed = true;
    replica->is_urgent = false;
    claims_add(&cluster->outbox.claims, cluster->prefix, room_topic(room), limit);
    outbox_add(cluster, &item);
}

void pacer_send_alone(struct cluster *cluster, struct room *room)
{
    struct replica *replica = room->replica;
    replica->is_urgent = false;
    if (frame_send(cluster->frames, room)) {
        replica->is_ahead = replica->needs_offer = true;
        replica->has_demanded = false;
    }
    if (cluster_is_live(cluster)) {
        pacer_new_round(cluster, room,
                        room->output.due ? room->output.due
                                         : room_next_due(room, cluster->rooms->clock.now));
    }
}

static nanos offer_time(const struct cluster *cluster, const struct room *room)
{
    const struct replica *replica = room->replica;
    bool deadline_is_known = replica->agreed.is_pending || replica->round.has_offered ||
                             room->output.due == room_free_at(room);
    if (!replica->needs_offer) {
        return NEVER;
    }
    if (!deadline_is_known || (replica->is_ahead && !replica->has_demanded)) {
        return 0;
    }
    if (replica->round.has_offered_late || replica->round.has_claimed) {
        return NEVER;
    }
    /* The round trip may rise meanwhile, so a time that is far off is worked out again. */
    nanos at = room->output.due - lead_time(cluster);
    nanos review_at = room->output.due - LEAD_REVIEW;
    return review_at > cluster->rooms->clock.now ? earlier(at, review_at) : at;
}

static nanos claim_time(const struct room *room)
{
    const struct replica *replica = room->replica;
    if (replica->is_urgent) {
        return 0;
    }
    bool is_first =
        !replica->round.is_bystander && (replica->round.has_offered || replica->needs_offer);
    return replica->round.has_claimed ? NEVER : room->output.due + (is_first ? 0 : BYSTANDER_DELAY);
}

/* A Redis that is merely working through a backlog is worth waiting for. */
static nanos give_up_time(const struct cluster *cluster, const struct room *room)
{
    nanos patience = outbox_patience(cluster);
    nanos stuck_since = earlier(outbox_stuck_since(cluster), cluster->rooms->clock.now);
    return earlier(later(room->output.due, stuck_since) + patience,
                   room->output.due + MAX_LATENESS);
}

static nanos play_round(struct cluster *cluster, struct room *room)
{
    nanos now = cluster->rooms->clock.now;
    if (give_up_time(cluster, room) <= now) {
        if (room->output.unsent) {
            pacer_send_alone(cluster, room);
        } else {
            pacer_new_round(cluster, room, now + earlier(room->rule->interval, SECOND));
        }
    }
    bool may_send = !outbox_is_full(cluster);
    if (may_send && claim_time(room) <= now) {
        claim(cluster, room);
    } else if (may_send && offer_time(cluster, room) <= now) {
        pacer_offer(cluster, room);
    }
    nanos next = earlier(claim_time(room), offer_time(cluster, room));
    return earlier(may_send ? next : later(next, now + outbox_patience(cluster)),
                   give_up_time(cluster, room));
}

static nanos expiry_time(const struct cluster *cluster, const struct room *room)
{
    nanos at = room_expires_at(room);
    return at == NEVER ? at
                       : later(at + outbox_patience(cluster), cluster->live_since + EXPIRY_HOLD);
}

static nanos forgetting_time(const struct cluster *cluster, const struct room *room)
{
    if (room_exists(room) || room->output.due || room->unshared_since ||
        room->replica->has_missed_frame) {
        return NEVER;
    }
    return !room->state.root
               ? 0
               : room->state.header.newest - cluster->rooms->clock.offset + DELETION_MEMORY;
}

static void note_write(struct cluster *cluster, struct room *room, bool urgent)
{
    struct rooms *rooms = cluster->rooms;
    room->replica->needs_offer = true;
    room->replica->is_urgent |= urgent;
    if (urgent) {
        room_set_due(rooms, room,
                     room->output.due ? earlier(room->output.due, rooms->clock.now)
                                      : rooms->clock.now);
    } else if (!room->output.due) {
        pacer_new_round(cluster, room, room_next_due(room, rooms->clock.now));
    }
}

static nanos serve_live(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    if (!room->rule) {
        return forgetting_time(cluster, room);
    }
    if (expiry_time(cluster, room) <= rooms->clock.now) {
        if (!room_expire(rooms, room)) {
            return rooms->clock.now + RETRY_DELAY;
        }
        pacer_new_round(cluster, room, room->output.due);
        room->replica->needs_offer = true;
    }
    if (room->output.due) {
        return play_round(cluster, room);
    }
    nanos purge_at = replica_purge_time(cluster, room);
    if (purge_at <= rooms->clock.now) {
        replica_purge(cluster, room, false);
        tidy_note_change(cluster, room);
        record_status(&rooms->recorder, room);
        purge_at = later(replica_purge_time(cluster, room), rooms->clock.now + MINUTE);
    }
    return earlier(purge_at, earlier(expiry_time(cluster, room), forgetting_time(cluster, room)));
}

static nanos serve_alone(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    if (!room->rule || rooms->clock.now < cluster->paused_until) {
        return room->rule ? rooms->clock.now : NEVER;
    }
    /* While the rooms are being read from Redis, their republishing waits for the result. */
    if (room->output.restored && room_is_retained(room)) {
        if (cluster->phase != PHASE_WAITING && cluster->phase != PHASE_FULL && !room->output.due) {
            return rooms->clock.now + SECOND;
        }
        room->output.unsent = true;
        room_set_due(rooms, room, room->output.due ? room->output.due : rooms->clock.now);
    }
    if (room->replica->has_missed_frame && !room->output.due) {
        room_set_due(rooms, room, room_soonest_frame(room, rooms->clock.now));
    }
    room->replica->has_missed_frame = false;
    if (room->output.due && room->output.due <= rooms->clock.now) {
        if (room->output.unsent) {
            pacer_send_alone(cluster, room);
        } else {
            room_set_due(rooms, room, 0);
        }
    }
    return room->output.due    ? room->output.due
           : !room->state.root ? forgetting_time(cluster, room)
                               : NEVER;
}

void cluster_serve(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    if (!replica_refresh(cluster, room)) {
        room_wake_at(rooms, room, rooms->clock.now + RETRY_DELAY);
        return;
    }
    rejoin_if_behind(cluster, room);
    nanos next = !rejoin(cluster, room)     ? rooms->clock.now + RETRY_DELAY
                 : cluster_is_live(cluster) ? serve_live(cluster, room)
                                            : serve_alone(cluster, room);
    if (room->replica->has_missed_frame && cluster_is_live(cluster)) {
        room_wake_at(rooms, room, earlier(next, rooms->clock.now + RETRY_DELAY));
    } else if (next <= rooms->clock.now && forgetting_time(cluster, room) <= rooms->clock.now) {
        replica_free(cluster, room);
        room_forget(rooms, room);
    } else {
        room_wake_at(rooms, room, next);
    }
}

bool cluster_prepare(struct cluster *cluster, struct room *room)
{
    if (!replica_refresh(cluster, room)) {
        return false;
    }
    room->replica->was_written = true;
    return true;
}

void cluster_changed(struct cluster *cluster, struct room *room, bool is_urgent)
{
    if (!room->replica) {
        room_wake_at(cluster->rooms, room, cluster->rooms->clock.now); /* memory ran out */
    } else if (is_urgent || !room->replica->needs_offer || !room->output.due) {
        note_write(cluster, room, is_urgent);
        cluster_serve(cluster, room);
    }
}

/* An event is never retried: late is worse than never for a button press. */
void cluster_share_event(struct cluster *cluster, struct room *room, struct bytes event)
{
    struct rooms *rooms = cluster->rooms;
    if (cluster->phase != PHASE_FULL && !outbox_is_full(cluster)) {
        /* The others lay it over their state, so that should be ours. */
        if (room->unshared_since && room_is_in_step(cluster, room)) {
            note_write(cluster, room, false);
            pacer_offer(cluster, room);
            room_wake_at(rooms, room, rooms->clock.now);
        }
        outbox_add(cluster,
                   &(struct item){.kind = ITEM_EVENT, .topic = room_topic(room), .change = event});
    }
}
