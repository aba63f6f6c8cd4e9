/* A room's round, from a change to its frame:
 *
 *   change          due - lead       due                due + patience
 *     | offer, if     | offer          | claim            | no answer:
 *     | it was quiet  | again          | (GETSET)         | send alone
 *
 * The frame itself is sent by items.c, when the winning claim comes by.
 */
#include "cluster/node.h"

#include "rooms/clients.h"
#include "rooms/expiry.h"
#include "rooms/frames.h"

/* The broker that offered first claims. The others wait this much longer, in case it has died. */
#define BYSTANDER_DELAY (15 * MILLISECOND)
#define LEAD_REVIEW (300 * MILLISECOND)
/* However busy Redis seems, no frame waits longer than this past its deadline. */
#define MAX_LATENESS (5 * SECOND)

void pacer_new_round(struct cluster *cluster, struct room *room, nanos due)
{
    room->shared->round = (struct round){0};
    room_set_due(cluster->rooms, room, due);
}

nanos pacer_agreed_due(const struct cluster *cluster, const struct room *room)
{
    const struct rooms *rooms = cluster->rooms;
    nanos due = earlier(room->shared->agreed.deadline - rooms->clock_offset,
                        rooms->now + room->rule->interval);
    /* An offer that crossed a winning claim names a deadline that has been served. */
    return later(due, room_soonest_frame(rooms, room));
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
    struct shared_room *shared = room->shared;
    if (!replica_compare(cluster, room, 0)) {
        session_out_of_memory(cluster);
        return;
    }
    shared->needs_offer = false;
    shared->round.has_offered = true;
    shared->round.has_offered_late |= rooms->now >= room->due - lead_time(cluster);
    shared->has_demanded = shared->is_ahead;
    struct item offer = {
        .kind = ITEM_OFFER,
        .topic = room_topic(room),
        .change = buffer_bytes(&cluster->difference),
        .deadline = later(room->due, rooms->now) + rooms->clock_offset,
        .demands_frame = shared->is_ahead || room_must_send(room),
        .sent_seq = shared->is_ahead ? room->seq : 0,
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
                              .deadline = rooms_clock(cluster->rooms) + room->rule->interval});
}

/* Step one of deciding a frame has been taken: by this broker's own copy of the last-frame time,
 * the room is due. The script takes the other two. */
static void claim(struct cluster *cluster, struct room *room)
{
    struct shared_room *shared = room->shared;
    if (shared->needs_offer) {
        pacer_offer(cluster, room);
    }
    /* A time that is long past cannot stand in the way, even if we never saw its frame. */
    stamp long_ago = rooms_clock(cluster->rooms) - room->rule->interval - MAX_LATENESS;
    stamp limit = shared->is_urgent ? STAMP_LIMIT : later(shared->agreed.frame_time, long_ago);
    struct item item = {.kind = ITEM_CLAIM,
                        .topic = room_topic(room),
                        .skips_unchanged = room->rule->skip_unchanged,
                        .is_urgent = shared->is_urgent};
    shared->round.has_claimed = true;
    shared->is_urgent = false;
    claims_add(&cluster->outbox.claims, cluster->prefix, room_topic(room), limit);
    outbox_add(cluster, &item);
}

void pacer_send_alone(struct cluster *cluster, struct room *room)
{
    struct shared_room *shared = room->shared;
    shared->is_urgent = false;
    if (room_send_frame(cluster->rooms, room)) {
        shared->is_ahead = shared->needs_offer = true;
        shared->has_demanded = false;
    }
    if (cluster_is_live(cluster)) {
        pacer_new_round(cluster, room, room->due ? room->due : room_next_due(cluster->rooms, room));
    }
}

static nanos offer_time(const struct cluster *cluster, const struct room *room)
{
    const struct shared_room *shared = room->shared;
    bool deadline_is_known =
        shared->agreed.is_pending || shared->round.has_offered || room->due == room_free_at(room);
    if (!shared->needs_offer) {
        return NEVER;
    }
    if (!deadline_is_known || (shared->is_ahead && !shared->has_demanded)) {
        return 0;
    }
    if (shared->round.has_offered_late || shared->round.has_claimed) {
        return NEVER;
    }
    /* The round trip may rise meanwhile, so a time that is far off is worked out again. */
    nanos at = room->due - lead_time(cluster);
    nanos review_at = room->due - LEAD_REVIEW;
    return review_at > cluster->rooms->now ? earlier(at, review_at) : at;
}

static nanos claim_time(const struct room *room)
{
    const struct shared_room *shared = room->shared;
    if (shared->is_urgent) {
        return 0;
    }
    bool is_first =
        !shared->round.is_bystander && (shared->round.has_offered || shared->needs_offer);
    return shared->round.has_claimed ? NEVER : room->due + (is_first ? 0 : BYSTANDER_DELAY);
}

/* A Redis that is merely working through a backlog is worth waiting for. */
static nanos give_up_time(const struct cluster *cluster, const struct room *room)
{
    nanos patience = outbox_patience(cluster);
    nanos stuck_since = earlier(outbox_stuck_since(cluster), cluster->rooms->now);
    return earlier(later(room->due, stuck_since) + patience, room->due + MAX_LATENESS);
}

static nanos play_round(struct cluster *cluster, struct room *room)
{
    nanos now = cluster->rooms->now;
    if (give_up_time(cluster, room) <= now) {
        if (room->unsent) {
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
    if (room->exists || room->due || room->unshared_since || room->shared->has_missed_frame) {
        return NEVER;
    }
    return state_is_blank(&room->state)
               ? 0
               : state_header(&room->state).newest - cluster->rooms->clock_offset + DELETION_MEMORY;
}

static void note_write(struct cluster *cluster, struct room *room, bool urgent)
{
    struct rooms *rooms = cluster->rooms;
    room->shared->needs_offer = true;
    room->shared->is_urgent |= urgent;
    if (urgent) {
        room_set_due(rooms, room, room->due ? earlier(room->due, rooms->now) : rooms->now);
    } else if (!room->due) {
        pacer_new_round(cluster, room, room_next_due(rooms, room));
    }
}

static nanos serve_live(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    if (!room->rule) {
        return forgetting_time(cluster, room);
    }
    if (expiry_time(cluster, room) <= rooms->now) {
        if (!room_expire(rooms, room)) {
            return rooms->now + RETRY_DELAY;
        }
        pacer_new_round(cluster, room, room->due);
        room->shared->needs_offer = true;
    }
    return room->due ? play_round(cluster, room)
                     : earlier(expiry_time(cluster, room), forgetting_time(cluster, room));
}

static nanos serve_alone(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    if (!room->rule || rooms->now < rooms->paused_until) {
        return room->rule ? rooms->now : NEVER;
    }
    /* While the rooms are being read from Redis, their republishing waits for the result. */
    if (room->restored && room_is_retained(room)) {
        if (cluster->phase != PHASE_WAITING && cluster->phase != PHASE_FULL && !room->due) {
            return rooms->now + SECOND;
        }
        room->unsent = true;
        room_set_due(rooms, room, room->due ? room->due : rooms->now);
    }
    if (room->shared->has_missed_frame && !room->due) {
        room_set_due(rooms, room, room_soonest_frame(rooms, room));
    }
    room->shared->has_missed_frame = false;
    if (room->due && room->due <= rooms->now) {
        if (room->unsent) {
            pacer_send_alone(cluster, room);
        } else {
            room_set_due(rooms, room, 0);
        }
    }
    return room->due                      ? room->due
           : state_is_blank(&room->state) ? forgetting_time(cluster, room)
                                          : NEVER;
}

static void serve(struct rooms *rooms, struct room *room)
{
    struct cluster *cluster = cluster_of(rooms);
    rejoin_if_behind(cluster, room);
    nanos next = !rejoin(cluster, room)     ? rooms->now + RETRY_DELAY
                 : cluster_is_live(cluster) ? serve_live(cluster, room)
                                            : serve_alone(cluster, room);
    if (room->shared->has_missed_frame && cluster_is_live(cluster)) {
        queue_set(&rooms->queue, room, earlier(next, rooms->now + RETRY_DELAY));
    } else if (next <= rooms->now && forgetting_time(cluster, room) <= rooms->now) {
        room_forget(rooms, room);
    } else {
        queue_set(&rooms->queue, room, next);
    }
}

static bool prepare(struct rooms *rooms, struct room *room, bool to_write)
{
    struct cluster *cluster = cluster_of(rooms);
    if (!replica_refresh(cluster, room) || (to_write && !replica_set_apart(cluster, room))) {
        return false;
    }
    room->shared->was_written |= to_write;
    room->shared->is_provisional |= to_write && !cluster->knows_time;
    return true;
}

static void changed(struct rooms *rooms, struct room *room, bool urgent)
{
    bool is_in_hand = room->shared->needs_offer && room->due && !urgent;
    if (!is_in_hand) {
        note_write(cluster_of(rooms), room, urgent);
        serve(rooms, room);
    }
}

/* An event is never retried: late is worse than never for a button press. */
static void sent_event(struct rooms *rooms, struct room *room, struct bytes event)
{
    struct cluster *cluster = cluster_of(rooms);
    if (cluster->phase != PHASE_FULL && !outbox_is_full(cluster)) {
        /* The others lay it over their state, so that should be ours. */
        if (room->unshared_since && room_is_in_step(cluster, room)) {
            note_write(cluster, room, false);
            pacer_offer(cluster, room);
            queue_set(&rooms->queue, room, rooms->now);
        }
        outbox_add(cluster,
                   &(struct item){.kind = ITEM_EVENT, .topic = room_topic(room), .change = event});
    }
}

static bool is_alive(struct rooms *rooms, uint64_t writer)
{
    return peers_include(cluster_of(rooms), writer);
}

static void release(struct rooms *rooms, struct room *room)
{
    tidy_unlist(cluster_of(rooms), room->shared);
    state_clear(&room->shared->replica);
    *room->shared = (struct shared_room){0};
}

const struct pacer cluster_pacer = {
    .shared_room_size = sizeof(struct shared_room),
    .prepare = prepare,
    .changed = changed,
    .sent_event = sent_event,
    .serve = serve,
    .is_alive = is_alive,
    .release = release,
};
