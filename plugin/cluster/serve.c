#include "cluster/serve.h"

#include "cluster/ages.h"
#include "output/expiry.h"
#include "output/rebind.h"
#include "room/flush.h"

/* After an outage, others need time to offer the updates that keep a room from expiring. */
#define EXPIRY_HOLD (6 * SECOND)

bool serve_rebind(struct rounds *rounds, struct room *room)
{
    if (room_is_bound(rounds->rooms, room)) {
        return true;
    }
    enum rebinding result = room_rebind(rounds->rooms, room);
    if (result == REBINDING_RESTART && room->replica) {
        round_note_new_rule(room);
    }
    return result != REBINDING_FAILED;
}

bool serve_prepare(struct rounds *rounds, struct room *room)
{
    if (!serve_rebind(rounds, room) || (!room->replica && !round_create(room))) {
        return false;
    }
    if (room->replica->history == rounds->replicas->history) {
        return true;
    }
    snapshots_unlist(rounds->snapshots, room->replica);
    return replica_enter_history(rounds->replicas, room);
}

static nanos expiry_time(const struct rounds *rounds, const struct room *room)
{
    nanos at = room_expires_at(room);
    nanos held_until = rounds->sync->since + EXPIRY_HOLD;
    return at == NEVER ? at : later(at + outbox_patience(rounds->outbox), held_until);
}

/* When a deleted room may leave memory. */
static nanos forgetting_time(const struct rooms *rooms, const struct room *room)
{
    if (room_exists(room) || room->output.due || room->unshared_since || round_is_behind(room)) {
        return NEVER;
    }
    return room->state.root ? room->state.header.newest - rooms->clock.offset + DELETION_MEMORY : 0;
}

static nanos serve_live(struct rounds *rounds, struct room *room)
{
    struct rooms *rooms = rounds->rooms;
    if (expiry_time(rounds, room) <= rooms->clock.now) {
        if (!room_expire(rooms, room)) {
            return rooms->clock.now + RETRY_DELAY;
        }
        round_note_expiry(rounds, room);
    }
    if (room->output.due) {
        return round_play(rounds, room);
    }
    nanos purge_at = replica_purge_time(rounds->replicas, room);
    if (purge_at <= rooms->clock.now) {
        replica_purge(rounds->replicas, room, false);
        snapshots_note_change(rounds->snapshots, room->replica);
        record_status(&rooms->recorder, room);
        purge_at = later(replica_purge_time(rounds->replicas, room), rooms->clock.now + MINUTE);
    }
    return earlier(purge_at, expiry_time(rounds, room));
}

void serve_room(struct rounds *rounds, struct room *room)
{
    struct rooms *rooms = rounds->rooms;
    nanos retry_at = rooms->clock.now + RETRY_DELAY;
    if (!serve_prepare(rounds, room) || !round_rejoin(rounds, room, true)) {
        room_wake_at(rooms, room, retry_at);
        return;
    }
    bool is_live = sync_is_live(rounds->sync);
    nanos next = !room->rule ? NEVER
                 : is_live   ? serve_live(rounds, room)
                             : round_play_alone(rounds, room);
    /* Out of step, a deletion is never forgotten: the cluster may not have it yet. */
    nanos forget_at = is_live || !room->state.root ? forgetting_time(rooms, room) : NEVER;
    if (forget_at <= rooms->clock.now) {
        snapshots_unlist(rounds->snapshots, room->replica);
        round_destroy(room);
        room_forget(rooms, room);
    } else {
        bool catches_up = is_live && round_is_behind(room);
        room_wake_at(rooms, room, earlier(next, catches_up ? retry_at : forget_at));
    }
}

/* Trimming frees what the Stream took. If the rooms themselves are too much, only deleting helps.
 * So the writes that make a room smaller are still shared, and rooms still expire. */
bool serve_shrink(struct rounds *rounds, struct room *room)
{
    struct rooms *rooms = rounds->rooms;
    if (!serve_prepare(rounds, room)) {
        return false;
    }
    size_t shared_size = state_size(&room->replica->state);
    if (!room->rule || !shared_size) {
        return true;
    }
    /* Each call reports the room's age, so by now any update that keeps it has been heard of. */
    if (later(room_expires_at(room), rounds->sync->since) <= rooms->clock.now - EXPIRY_HOLD) {
        if (!room_expire(rooms, room)) {
            return false;
        }
        room_wake_at(rooms, room, rooms->clock.now);
    }
    if (!room_flush(rooms, room)) {
        return false;
    }
    if (room->unshared_since && state_size(&room->state) < shared_size) {
        /* Older writes wait for the rejoin, which knows whether they are still wanted. */
        stamp shared_until = room_exists(room) ? room->unshared_since - 1 : 0;
        if (!replica_compare(rounds->replicas, room, shared_until)) {
            return false;
        }
        outbox_offer_aside(rounds->outbox, room, &rounds->replicas->difference);
    }
    ages_report(rounds->outbox, room);
    return true;
}

static bool take_event(struct rounds *rounds, struct room *room, const struct item *event)
{
    if (room->rule && room->rule->expire && room_exists(room)) {
        if (!ages_hear(rounds->inbox, room, event)) {
            return false;
        }
        snapshots_note_change(rounds->snapshots, room->replica);
    } else if (room_exists(room) && sync_is_live(rounds->sync)) {
        room_note_update(rounds->rooms, room,
                         rounds->rooms->clock.now); /* a reload may add expiry */
    }
    /* Events are not replayed, and their own broker sent them already. */
    if (room->rule && sync_is_live(rounds->sync) && !inbox_batch_is_ours(rounds->inbox)) {
        frame_send_event(rounds->frames, room, event->change);
    }
    return true;
}

/* NULL if the room has the Stream up to `position` already, or if there was trouble. */
static struct room *room_for(struct rounds *rounds, struct bytes topic, struct stream_id position,
                             const char *what)
{
    struct room *room = rooms_find(rounds->rooms, topic);
    if (!room && !rooms_topic_is_valid(topic)) {
        sync_complain(rounds->sync, what, WIRE_DAMAGED);
        return NULL;
    }
    room = room ? room : rooms_obtain(rounds->rooms, topic);
    bool is_ready = room && serve_prepare(rounds, room);
    sync_check_memory(rounds->sync, is_ready);
    return is_ready && stream_id_compare(position, room->replica->snapshot_position) > 0 ? room
                                                                                         : NULL;
}

void serve_item(struct rounds *rounds, const struct item *item)
{
    struct room *room = room_for(rounds, item->topic, rounds->inbox->position, "a room");
    if (!room) {
        return;
    }
    /* A room that fails to rejoin is not served for now, but still follows the Stream. */
    round_rejoin(rounds, room, false);
    bool done = item->kind == ITEM_OFFER   ? round_take_offer(rounds, room, item)
                : item->kind == ITEM_CLAIM ? round_take_win(rounds, room, item)
                                           : take_event(rounds, room, item);
    if (sync_check_memory(rounds->sync, done) && item->kind != ITEM_EVENT) {
        snapshots_note_change(rounds->snapshots, room->replica);
    }
    if (sync_is_live(rounds->sync)) {
        serve_room(rounds, room);
    }
}

void serve_snapshot(struct rounds *rounds, struct bytes topic, struct bytes blob)
{
    struct snapshot snapshot;
    enum wire_result result = wire_read_snapshot(blob, &snapshot);
    if (result != WIRE_OK) {
        sync_complain(rounds->sync, "a room's snapshot", result);
        return;
    }
    struct room *room = room_for(rounds, topic, snapshot.position, "a room's snapshot");
    if (room) {
        ages_hear_snapshot(rounds->replicas, room, snapshot.state);
        bool done = replica_load(rounds->replicas, room, &snapshot);
        sync_check_memory(rounds->sync, done);
    }
}
