/* A round has three parts, which change independently.
 *
 * Its step. A frame, shared or sent alone, begins the next round at OPEN.
 *
 *        a quiet room wakes         just before the deadline            the deadline
 *   OPEN ----- offer -----> OFFERED -------- offer -------> LAST_OFFERED -- claim --> CLAIMED
 *
 * This broker's writes. An offer takes them back to NO_WRITES.
 *
 *   NO_WRITES -- update --> WRITES_WAIT -- urgent update --> WRITES_URGENT
 *
 * Its standing: how this broker's frames compare with the shared ones.
 *
 *          misses a frame       Redis is late: sends alone       offers, demanding a frame
 *   BEHIND <------------- LEVEL -------------------------> AHEAD -------------------> DEMANDED
 *          ------------->       <----------------------------------------------------
 *            repeats it                  the demand comes back in the Stream
 *
 * Every broker acts on the same offers and winning claims in the same order, and never on the
 * replies to its own commands. That is what makes their frames the same.
 */
#include "cluster/round.h"

#include "base/memory.h"
#include "cluster/ages.h"
#include "room/presence.h"

#include <assert.h>

/* The broker that offered first claims. The others wait this much longer, in case it has died. */
#define BYSTANDER_DELAY (15 * MILLISECOND)
/* The round trip may rise, so the time for the last offer is worked out again this near it. */
#define LEAD_REVIEW (300 * MILLISECOND)
/* However busy Redis seems, no frame waits longer than this past its deadline. */
#define MAX_LATENESS (5 * SECOND)
/* A frame that is this near will do for one that was missed. */
#define SOON SECOND

enum step {
    OPEN,
    OFFERED,
    LAST_OFFERED,
    CLAIMED,
};

enum writes {
    NO_WRITES,
    WRITES_WAIT,
    WRITES_URGENT,
};

enum standing {
    LEVEL,
    BEHIND,
    AHEAD,
    DEMANDED,
};

struct round {
    struct replica replica; /* first, so that `room->replica` points to both */
    nanos sent_at;          /* when this broker last sent a frame that was won */
    uint32_t session;       /* in which the room last rejoined */
    enum step step : 8;
    enum writes writes : 8;
    enum standing standing : 8;
    bool is_bystander; /* another broker offered first in this round */
};

static struct round *round_of(const struct room *room)
{
    return (struct round *)room->replica;
}

bool round_create(struct room *room)
{
    struct round *round = memory_alloc(sizeof *round);
    if (round) {
        *round = (struct round){.replica.room = room};
        room->replica = &round->replica;
    }
    return round;
}

void round_destroy(struct room *room)
{
    state_clear(&room->replica->state);
    memory_free(room->replica);
    room->replica = NULL;
}

bool round_is_in_step(const struct rounds *rounds, const struct room *room)
{
    return sync_is_live(rounds->sync) && round_of(room)->session == rounds->sync->session;
}

bool round_is_behind(const struct room *room)
{
    return round_of(room)->standing == BEHIND;
}

static bool is_ahead(const struct round *round)
{
    return round->standing >= AHEAD;
}

/* `due` may be 0, for a room that is quiet. */
static void begin(struct rounds *rounds, struct room *room, nanos due)
{
    round_of(room)->step = OPEN;
    round_of(room)->is_bystander = false;
    room_set_due(rounds->rooms, room, due);
}

static void need_offer(struct round *round)
{
    if (round->writes == NO_WRITES) {
        round->writes = WRITES_WAIT;
    }
}

static void get_ahead(struct round *round)
{
    round->standing = AHEAD;
    need_offer(round);
}

bool round_note_write(struct rounds *rounds, struct room *room, bool is_urgent)
{
    struct round *round = round_of(room);
    nanos now = rounds->rooms->clock.now;
    nanos due = room->output.due;
    bool is_news = is_urgent || !due || round->writes == NO_WRITES;
    need_offer(round);
    if (is_urgent) {
        round->writes = WRITES_URGENT;
        room_set_due(rounds->rooms, room, due ? earlier(due, now) : now);
    } else if (!due) {
        begin(rounds, room, room_next_due(room, now));
    }
    return is_news;
}

void round_note_expiry(struct rounds *rounds, struct room *room)
{
    begin(rounds, room, room->output.due);
    need_offer(round_of(room));
}

void round_note_new_rule(struct room *room)
{
    struct round *round = round_of(room);
    round->session = 0;
    round->standing = round->standing == BEHIND ? LEVEL : round->standing;
}

/* Updates that come after the last offer wait for the next frame, so the margin stays small. */
static nanos last_offer_time(const struct rounds *rounds, const struct room *room)
{
    nanos trip = rounds->outbox->round_trip;
    return room->output.due - BATCH_PERIOD - 3 * MILLISECOND - trip -
           earlier(trip, 2 * BATCH_PERIOD);
}

void round_offer(struct rounds *rounds, struct room *room)
{
    struct round *round = round_of(room);
    const struct hlc *clock = &rounds->rooms->clock;
    if (!sync_check_memory(rounds->sync, replica_compare(rounds->replicas, room, 0))) {
        return;
    }
    round->writes = NO_WRITES;
    round->standing = is_ahead(round) ? DEMANDED : round->standing;
    if (round->step < LAST_OFFERED) {
        round->step = clock->now >= last_offer_time(rounds, room) ? LAST_OFFERED : OFFERED;
    }
    outbox_add(rounds->outbox,
               &(struct item){.kind = ITEM_OFFER,
                              .topic = room_topic(room),
                              .change = buffer_bytes(&rounds->replicas->difference),
                              .deadline = later(room->output.due, clock->now) + clock->offset,
                              .demands_frame = is_ahead(round) || room_must_send(room),
                              .sent_seq = is_ahead(round) ? room->output.seq : 0});
    room_clear_must_send(room);
}

/* By this broker's own copy of the last-frame time, the room is due. append.lua checks the shared
 * one. A time that is long past cannot stand in the way, even if we never saw its frame. */
static void claim(struct rounds *rounds, struct room *room)
{
    struct round *round = round_of(room);
    bool is_urgent = round->writes == WRITES_URGENT;
    if (round->writes != NO_WRITES) {
        round_offer(rounds, room);
    }
    round->step = CLAIMED;
    stamp long_ago = hlc_read(&rounds->rooms->clock) - room->rule->interval - MAX_LATENESS;
    stamp limit = is_urgent ? STAMP_LIMIT : later(room->replica->agreed.frame_time, long_ago);
    outbox_add(rounds->outbox, &(struct item){.kind = ITEM_CLAIM,
                                              .topic = room_topic(room),
                                              .limit = limit,
                                              .skips_unchanged = room->rule->skip_unchanged,
                                              .is_urgent = is_urgent});
}

static void send_alone(struct rounds *rounds, struct room *room)
{
    struct round *round = round_of(room);
    round->writes = round->writes == WRITES_URGENT ? WRITES_WAIT : round->writes;
    if (frame_send(rounds->frames, room)) {
        get_ahead(round);
    }
    if (sync_is_live(rounds->sync)) {
        nanos due = room->output.due;
        begin(rounds, room, due ? due : room_next_due(room, rounds->rooms->clock.now));
    }
}

static nanos offer_time(const struct rounds *rounds, const struct room *room)
{
    const struct round *round = round_of(room);
    bool deadline_is_known = room->replica->agreed.is_pending || round->step != OPEN ||
                             room->output.due == room_free_at(room);
    if (round->writes != NO_WRITES && (!deadline_is_known || round->standing == AHEAD)) {
        return 0;
    }
    if (round->writes == NO_WRITES || round->step >= LAST_OFFERED) {
        return NEVER;
    }
    nanos review_at = room->output.due - LEAD_REVIEW;
    return earlier(last_offer_time(rounds, room),
                   review_at > rounds->rooms->clock.now ? review_at : NEVER);
}

static nanos claim_time(const struct room *room)
{
    const struct round *round = round_of(room);
    if (round->writes == WRITES_URGENT) {
        return 0;
    }
    bool is_first = !round->is_bystander && (round->step != OPEN || round->writes != NO_WRITES);
    return round->step == CLAIMED ? NEVER : room->output.due + (is_first ? 0 : BYSTANDER_DELAY);
}

/* A Redis that is merely working through a backlog is worth waiting for. */
static nanos give_up_time(const struct rounds *rounds, const struct room *room)
{
    nanos stuck_since = earlier(outbox_stuck_since(rounds->outbox), rounds->rooms->clock.now);
    return earlier(later(room->output.due, stuck_since) + outbox_patience(rounds->outbox),
                   room->output.due + MAX_LATENESS);
}

nanos round_play(struct rounds *rounds, struct room *room)
{
    assert(room->rule && room->output.due);
    nanos now = rounds->rooms->clock.now;
    bool gives_up = give_up_time(rounds, room) <= now;
    if (gives_up && room->output.unsent) {
        send_alone(rounds, room);
    } else if (gives_up) {
        begin(rounds, room, now + earlier(room->rule->interval, SECOND));
    }
    bool may_send = !outbox_is_full(rounds->outbox);
    if (may_send && claim_time(room) <= now) {
        claim(rounds, room);
    } else if (may_send && offer_time(rounds, room) <= now) {
        round_offer(rounds, room);
    }
    nanos next = earlier(claim_time(room), offer_time(rounds, room));
    return earlier(may_send ? next : later(next, now + outbox_patience(rounds->outbox)),
                   give_up_time(rounds, room));
}

nanos round_play_alone(struct rounds *rounds, struct room *room)
{
    struct rooms *rooms = rounds->rooms;
    struct output *output = &room->output;
    enum phase phase = rounds->sync->phase;
    nanos now = rooms->clock.now;
    if (now < rounds->sync->paused_until) {
        return now;
    }
    if (output->restored && room_is_retained(room)) {
        /* While the rooms are being read from Redis, their republishing waits for the result. */
        if (phase != PHASE_WAITING && phase != PHASE_FULL && !output->due) {
            return now + SECOND;
        }
        output->unsent = true;
        room_set_due(rooms, room, output->due ? output->due : now);
    }
    if (round_is_behind(room)) {
        round_of(room)->standing = LEVEL;
        room_set_due(rooms, room, output->due ? output->due : room_soonest_frame(room, now));
    }
    if (output->due && output->due <= now && output->unsent) {
        send_alone(rounds, room);
    } else if (output->due <= now) {
        room_set_due(rooms, room, 0);
    }
    return output->due ? output->due : NEVER;
}

/* When the offers that wait in the Stream are due. */
static nanos agreed_due(const struct rounds *rounds, const struct room *room)
{
    const struct hlc *clock = &rounds->rooms->clock;
    nanos due =
        earlier(room->replica->agreed.deadline - clock->offset, clock->now + room->rule->interval);
    /* An offer that crossed a winning claim names a deadline that has been served. */
    return later(due, room_soonest_frame(room, clock->now));
}

/* The interval counts from the last shared frame, even if this broker did not send it. */
static void adopt_frame_time(const struct rounds *rounds, struct room *room)
{
    const struct hlc *clock = &rounds->rooms->clock;
    nanos time = earlier(room->replica->agreed.frame_time - clock->offset, clock->now);
    room->output.last_frame = later(room->output.last_frame, time);
}

/* Our own offer has come back, so the Stream has all that we had when we made it. */
static void note_own_offer(struct rounds *rounds, struct room *room, const struct item *offer)
{
    struct round *round = round_of(room);
    stamp offered_until = change_open(offer->change).header.newest;
    if (room->unshared_since && room->unshared_since <= offered_until) {
        bool has_newer = room->pending || room->state.header.newest > offered_until;
        room->unshared_since = has_newer && room_is_apart(room) ? offered_until + 1 : 0;
    }
    if (round->standing == DEMANDED && offer->demands_frame &&
        offer->sent_seq == room->output.seq &&
        rounds->inbox->batch.serial >= rounds->outbox->replay_ends) {
        round->standing = LEVEL;
    }
}

/* When Redis has lost a room, every broker has the same to offer, and the first spares the rest. */
static bool note_demand(struct rounds *rounds, struct room *room, const struct item *offer)
{
    struct round *round = round_of(room);
    const struct agreed *agreed = &room->replica->agreed;
    if (is_ahead(round) && offer->sent_seq >= room->output.seq && agreed->must_send) {
        if (!replica_compare(rounds->replicas, room, 0)) {
            return false;
        }
        if (!room_is_apart(room)) {
            round->standing = LEVEL;
            round->writes = NO_WRITES;
        }
    }
    if (round->standing == LEVEL && !agreed->is_pending && agreed->seq > room->output.seq) {
        round->standing = BEHIND;
    }
    return true;
}

bool round_take_offer(struct rounds *rounds, struct room *room, const struct item *offer)
{
    struct agreed *agreed = &room->replica->agreed;
    bool gained;
    if (!ages_hear(rounds->inbox, room, offer) ||
        !replica_join(rounds->replicas, room, offer->change, &gained)) {
        return false;
    }
    bool is_first = !agreed->is_pending;
    bool is_ours = inbox_batch_is_ours(rounds->inbox);
    /* A frame with a higher seq that has all of the offer already meets its demand. */
    bool needs_frame =
        offer->demands_frame && (gained || !offer->sent_seq || offer->sent_seq >= agreed->seq);
    agreed->deadline = is_first ? offer->deadline : earlier(agreed->deadline, offer->deadline);
    agreed->is_pending |= gained || needs_frame;
    agreed->must_send |= needs_frame;
    agreed->seq = offer->sent_seq > agreed->seq ? offer->sent_seq : agreed->seq;
    if (is_ours && rounds->inbox->batch.serial >= rounds->replicas->first_serial &&
        !ages_is_report(offer)) {
        note_own_offer(rounds, room, offer);
    }
    if (!room->rule || !round_is_in_step(rounds, room)) {
        return true;
    }
    if (offer->demands_frame && !note_demand(rounds, room, offer)) {
        return false;
    }
    if (agreed->is_pending) {
        if (!room->output.due) {
            begin(rounds, room, NEVER);
        }
        room_set_due(rounds->rooms, room, earlier(room->output.due, agreed_due(rounds, room)));
        round_of(room)->is_bystander |= is_first && !is_ours;
    }
    /* Another broker may have taken us for dead, or may itself speak for one that is. */
    bool corrected = false;
    bool done = !gained || is_ours || !room->rule->presence_fields.count ||
                presence_correct(rounds->rooms, room, &corrected);
    if (corrected) {
        need_offer(round_of(room));
    }
    return done;
}

/* After a stall, the frames that piled up would come in a burst. The last one will do. */
static bool is_in_burst(const struct rounds *rounds, const struct room *room)
{
    return rounds->inbox->lag > room->rule->interval &&
           rounds->rooms->clock.now - round_of(room)->sent_at < room->rule->interval / 2;
}

static bool send_won_frame(struct rounds *rounds, struct room *room, const struct item *claim,
                           uint64_t seq)
{
    struct round *round = round_of(room);
    adopt_frame_time(rounds, room);
    /* Subscribers never see seq repeat or the state go back: we ask for a later frame instead. */
    if (round->standing != DEMANDED && (is_ahead(round) || seq <= room->output.seq)) {
        get_ahead(round);
    }
    bool is_old = rounds->inbox->lag > room->rule->interval + outbox_patience(rounds->outbox);
    if (is_ahead(round) || (!claim->is_urgent && (is_old || is_in_burst(rounds, room)))) {
        return false;
    }
    round->sent_at = rounds->rooms->clock.now;
    return frame_publish(rounds->frames, room, &room->replica->state, seq,
                         room->replica->agreed.frame_hash);
}

bool round_take_win(struct rounds *rounds, struct room *room, const struct item *claim)
{
    struct round *round = round_of(room);
    struct agreed *agreed = &room->replica->agreed;
    struct output *output = &room->output;
    uint64_t hash = frame_render(rounds->frames, room, &room->replica->state);
    if (!hash) {
        return false;
    }
    /* A claim can outlive the Redis that had its offers. An empty frame would mean a deletion. */
    struct entry top = state_top(&room->replica->state).entry;
    bool skip = (!top.object_at && !top.value_at && !top.cleared) ||
                (claim->skips_unchanged && hash == agreed->frame_hash && !agreed->must_send);
    uint64_t seq = agreed->seq + !skip;
    *agreed = (struct agreed){.seq = rounds->frames->payload.size ? seq : 0,
                              .frame_time = later(agreed->frame_time, rounds->inbox->batch.clock),
                              .frame_hash = hash};
    bool is_served = room->rule && round_is_in_step(rounds, room);
    bool has_same = !is_ahead(round) && output->frame_hash == hash && output->seq == agreed->seq;
    bool is_current = is_served && (skip ? has_same : send_won_frame(rounds, room, claim, seq));
    replica_purge(rounds->replicas, room, true);
    bool done = replica_rebase(rounds->replicas, room, 0);
    if (!done || !is_served) {
        return done;
    }
    if (!is_ahead(round)) {
        round->standing = is_current ? LEVEL : BEHIND;
    }
    output->unsent = is_current ? room_is_apart(room) : output->unsent;
    if (room_is_apart(room) || is_ahead(round)) {
        nanos now = rounds->rooms->clock.now;
        begin(rounds, room, round->writes == WRITES_URGENT ? now : room_next_due(room, now));
    } else {
        round->writes = NO_WRITES;
        begin(rounds, room, 0);
    }
    record_status(&rounds->rooms->recorder, room);
    return true;
}

/* A repeated frame keeps the cap, unless that would take long. */
static bool would_be_early(const struct rounds *rounds, const struct room *room)
{
    nanos wait = room->output.frame_hash ? room_free_at(room) - rounds->rooms->clock.now : 0;
    return wait > 0 && wait <= SOON;
}

/* Sends the frame that the others sent last, under the same seq. */
static bool repeat_agreed_frame(struct rounds *rounds, struct room *room)
{
    const struct replica *replica = room->replica;
    /* A broker that has just started owes its subscribers only what is retained. */
    if (room_is_retained(room) || rounds->sync->live_count > 1) {
        uint64_t hash = frame_render(rounds->frames, room, &replica->state);
        if (!hash ||
            !frame_publish(rounds->frames, room, &replica->state, replica->agreed.seq, hash)) {
            return false;
        }
    }
    room->output.seq = replica->agreed.seq;
    room->output.frame_hash = replica->agreed.frame_hash;
    room->output.unsent = replica->agreed.is_pending;
    room->output.restored = false;
    record_status(&rounds->rooms->recorder, room);
    return true;
}

static nanos due_after_rejoining(const struct rounds *rounds, const struct room *room)
{
    nanos now = rounds->rooms->clock.now;
    if (round_of(room)->writes == WRITES_URGENT) {
        return now;
    }
    /* The others plan their offers by a deadline that is agreed, so it stands. */
    if (room->replica->agreed.is_pending) {
        return agreed_due(rounds, room);
    }
    nanos own = room->output.due        ? room->output.due
                : room->output.restored ? now
                                        : room_next_due(room, now);
    return round_of(room)->writes == NO_WRITES ? 0 : later(own, room_soonest_frame(room, now));
}

/* The room may have sent frames of its own, or have missed the cluster's. */
static bool rejoin_frames(struct rounds *rounds, struct room *room)
{
    struct round *round = round_of(room);
    struct output *output = &room->output;
    const struct agreed *agreed = &room->replica->agreed;
    nanos now = rounds->rooms->clock.now;
    /* A frame that we are past does not hold up one that is overdue. */
    bool is_overdue =
        agreed->seq < output->seq && !output->restored && output->due && output->due <= now;
    if (agreed->frame_time && !is_overdue) {
        adopt_frame_time(rounds, room);
    }
    /* A deletion took the cluster's seq back to 0, so ours is higher without being ahead. */
    bool missed_deletion = !room_exists(room) && output->seq && !agreed->is_pending &&
                           !room_is_apart(room) && !is_ahead(round);
    if (missed_deletion && !frame_send(rounds->frames, room)) {
        return false;
    }
    bool sent_otherwise =
        !output->restored && output->seq == agreed->seq && output->frame_hash != agreed->frame_hash;
    if (is_ahead(round) || output->seq > agreed->seq ||
        (output->seq && (sent_otherwise || room_is_apart(room)))) {
        get_ahead(round);
    } else {
        need_offer(round);
        round->writes = room_is_apart(room) ? round->writes : NO_WRITES;
        round->standing = LEVEL;
    }
    nanos due = due_after_rejoining(rounds, room);
    begin(rounds, room, 0);
    bool has_missed = agreed->seq > output->seq || (output->restored && output->seq);
    if (has_missed && (!due || due - now > SOON)) {
        if (is_ahead(round)) {
            output->seq = agreed->seq > output->seq ? agreed->seq : output->seq;
            send_alone(rounds, room);
            return true;
        }
        if (would_be_early(rounds, room)) {
            round->standing = BEHIND;
        } else if (!repeat_agreed_frame(rounds, room)) {
            return false;
        }
    }
    room_set_due(rounds->rooms, room, due);
    return true;
}

bool round_rejoin(struct rounds *rounds, struct room *room, bool may_catch_up)
{
    if (may_catch_up && round_is_behind(room) && !would_be_early(rounds, room) &&
        !is_in_burst(rounds, room) && rounds->inbox->lag <= outbox_patience(rounds->outbox)) {
        round_of(room)->session = 0;
    }
    if (!sync_is_live(rounds->sync) || round_is_in_step(rounds, room)) {
        return true;
    }
    /* Also without a rule: brokers that have one must stop counting our clients. */
    bool has_presence =
        room->has_stale_presence || (room->rule && room->rule->presence_fields.count);
    if (!replica_drop_stale(rounds->replicas, room) ||
        (has_presence && !presence_correct(rounds->rooms, room, NULL))) {
        return false;
    }
    bool is_apart = room_is_apart(room);
    if (is_apart) {
        replica_purge(rounds->replicas, room, false);
    }
    if ((is_apart && !replica_compare(rounds->replicas, room, 0)) ||
        (room->rule && !rejoin_frames(rounds, room))) {
        return false;
    }
    round_of(room)->session = rounds->sync->session;
    if (room->rule) {
        ages_report(rounds->outbox, room);
    } else if (room_is_apart(room)) {
        round_offer(rounds, room);
    }
    return true;
}
