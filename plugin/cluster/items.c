/* Every broker acts on the same offers and winning claims in the same order, and on those alone,
 * never on the replies to its own commands. That is what makes their frames the same. */
#include "cluster/node.h"

#include "output/frame.h"
#include "room/presence.h"
#include "room/restore.h"

static nanos local_time(const struct cluster *cluster, stamp time)
{
    return time - cluster->rooms->clock.offset;
}

static bool is_serving(const struct cluster *cluster, const struct room *room)
{
    return room->rule && room_is_in_step(cluster, room);
}

/* Our own offer has come back, so the Stream has all that we had when we made it. */
static void note_own_offer(struct cluster *cluster, struct room *room, const struct item *offer)
{
    stamp offered_until = change_open(offer->change).header.newest;
    if (room->unshared_since && room->unshared_since <= offered_until) {
        bool has_newer = room->pending || room->state.header.newest > offered_until;
        room->unshared_since = has_newer && room_is_apart(room) ? offered_until + 1 : 0;
    }
    if (offer->demands_frame && offer->sent_seq == room->output.seq &&
        room->replica->has_demanded && cluster->inbox.batch.serial >= cluster->replay_ends) {
        room->replica->is_ahead = false;
    }
}

/* When Redis has lost a room, every broker has the same to offer, and the first spares the rest. */
static bool note_demand(struct cluster *cluster, struct room *room, const struct item *offer)
{
    struct replica *replica = room->replica;
    if (replica->is_ahead && offer->sent_seq >= room->output.seq && replica->agreed.must_send) {
        if (!replica_compare(cluster, room, 0)) {
            return false;
        }
        replica->is_ahead = room_is_apart(room);
        replica->needs_offer &= room_is_apart(room);
    }
    replica->has_missed_frame |=
        !replica->is_ahead && !replica->agreed.is_pending && replica->agreed.seq > room->output.seq;
    return true;
}

static bool take_offer(struct cluster *cluster, struct room *room, const struct item *offer)
{
    struct rooms *rooms = cluster->rooms;
    struct agreed *agreed = &room->replica->agreed;
    bool gained;
    if (!ages_hear(cluster, room, offer) || !replica_join(cluster, room, offer->change, &gained)) {
        return false;
    }
    bool is_first = !agreed->is_pending;
    agreed->deadline =
        agreed->is_pending ? earlier(agreed->deadline, offer->deadline) : offer->deadline;
    /* A frame with a higher seq that has all of the offer already meets its demand. */
    bool needs_frame =
        offer->demands_frame && (gained || !offer->sent_seq || offer->sent_seq >= agreed->seq);
    agreed->is_pending |= gained || needs_frame;
    agreed->must_send |= needs_frame;
    agreed->seq = offer->sent_seq > agreed->seq ? offer->sent_seq : agreed->seq;
    const struct batch_header *batch = &cluster->inbox.batch;
    bool is_ours = batch->writer == rooms->identity.author.run_id;
    if (is_ours && batch->serial >= cluster->history_began && !ages_is_report(offer)) {
        note_own_offer(cluster, room, offer);
    }
    if (!is_serving(cluster, room)) {
        return true;
    }
    if (offer->demands_frame && !note_demand(cluster, room, offer)) {
        return false;
    }
    if (agreed->is_pending) {
        nanos due = pacer_agreed_due(cluster, room);
        if (!room->output.due) {
            pacer_new_round(cluster, room, due);
        }
        room_set_due(rooms, room, earlier(room->output.due, due));
        room->replica->round.is_bystander |= is_first && !is_ours;
    }
    /* Another broker may have taken us for dead, or may itself speak for one that is. */
    bool corrected = false;
    if (gained && !is_ours && room->rule->presence_fields.count &&
        !presence_correct(rooms, room, &corrected)) {
        return false;
    }
    room->replica->needs_offer |= corrected;
    return true;
}

static bool send_won_frame(struct cluster *cluster, struct room *room, const struct item *claim,
                           uint64_t seq, uint64_t hash)
{
    struct replica *replica = room->replica;
    room->output.last_frame =
        later(room->output.last_frame,
              earlier(local_time(cluster, replica->agreed.frame_time), cluster->rooms->clock.now));
    /* Subscribers never see seq repeat or the state go back: we ask for a later frame instead. */
    if (replica->is_ahead || seq <= room->output.seq) {
        replica->has_demanded &= replica->is_ahead;
        replica->needs_offer |= !replica->has_demanded;
        replica->is_ahead = true;
        return false;
    }
    /* After a stall, the frames that piled up would come in a burst. The last one will do. */
    bool is_outdated =
        !claim->is_urgent && cluster->inbox.lag > room->rule->interval + outbox_patience(cluster);
    return !is_outdated && frame_publish(cluster->frames, room, &replica->state, seq, hash);
}

static bool take_win(struct cluster *cluster, struct room *room, const struct item *claim)
{
    struct rooms *rooms = cluster->rooms;
    struct replica *replica = room->replica;
    struct agreed *agreed = &replica->agreed;
    uint64_t hash = frame_render(cluster->frames, room, &replica->state);
    if (!hash) {
        return false;
    }
    /* A claim can outlive the Redis that had its offers. An empty frame would read as a deletion.
     */
    struct entry top = state_top(&replica->state).entry;
    bool is_baseless = !top.object_at && !top.value_at && !top.cleared;
    bool skip =
        is_baseless || (claim->skips_unchanged && hash == agreed->frame_hash && !agreed->must_send);
    uint64_t seq = agreed->seq + !skip;
    *agreed = (struct agreed){
        .seq = cluster->frames->payload.size ? seq : 0,
        .frame_time = later(agreed->frame_time, cluster->inbox.batch.clock),
        .frame_hash = hash,
    };
    bool is_served = is_serving(cluster, room);
    bool is_current = is_served && (skip ? !replica->is_ahead && room->output.frame_hash == hash &&
                                               room->output.seq == agreed->seq
                                         : send_won_frame(cluster, room, claim, seq, hash));
    replica_purge(cluster, room, true);
    if (!replica_compare(cluster, room, 0) ||
        (room_is_apart(room) && !replica_rebase(cluster, room))) {
        return false;
    }
    if (is_served) {
        replica->has_missed_frame = !is_current && !replica->is_ahead;
        replica->needs_offer &= room_is_apart(room) || replica->is_ahead;
        replica->is_urgent &= replica->needs_offer;
        room->output.unsent = is_current ? room_is_apart(room) : room->output.unsent;
        bool has_more = room_is_apart(room) || replica->is_ahead;
        pacer_new_round(cluster, room,
                        !has_more            ? 0
                        : replica->is_urgent ? rooms->clock.now
                                             : room_next_due(room, rooms->clock.now));
        record_status(&rooms->recorder, room);
    }
    return true;
}

static bool take_event(struct cluster *cluster, struct room *room, const struct item *event)
{
    if (room->rule && room->rule->expire && room_exists(room)) {
        if (!ages_hear(cluster, room, event)) {
            return false;
        }
        tidy_note_change(cluster, room);
    }
    /* Events are not replayed, and their own broker sent them already. */
    if (room->rule && cluster_is_live(cluster) &&
        cluster->inbox.batch.writer != cluster->rooms->identity.author.run_id) {
        frame_send_event(cluster->frames, room, event->change);
    }
    return true;
}

/* NULL, having dealt with it, if the topic is unusable or memory ran out. */
static struct room *room_for(struct cluster *cluster, struct bytes topic, const char *what)
{
    struct room *room = rooms_find(cluster->rooms, topic);
    if (!room && !rooms_topic_is_valid(topic)) {
        session_complain(cluster, what, WIRE_DAMAGED);
        return NULL;
    }
    room = room ? room : rooms_obtain(cluster->rooms, topic);
    if (!room || !replica_refresh(cluster, room)) {
        session_out_of_memory(cluster);
        return NULL;
    }
    return room;
}

void items_take_next(struct cluster *cluster)
{
    struct inbox *inbox = &cluster->inbox;
    struct item item;
    if (!wire_read_item(&inbox->items, &item)) {
        session_complain(cluster, "the rest of an entry", WIRE_DAMAGED);
        inbox->items.left = 0;
        return;
    }
    if (item.kind == ITEM_CLAIM && read_byte(&inbox->wins) != '1') {
        return;
    }
    struct room *room = room_for(cluster, item.topic, "a room");
    if (!room || stream_id_compare(cluster->position, room->replica->snapshot_position) <= 0) {
        return;
    }
    /* A room that fails to rejoin is not served for now, but still follows the Stream. */
    uint32_t session = cluster->session;
    rejoin(cluster, room);
    if (session != cluster->session) {
        return;
    }
    if (!(item.kind == ITEM_OFFER   ? take_offer
          : item.kind == ITEM_CLAIM ? take_win
                                    : take_event)(cluster, room, &item)) {
        session_out_of_memory(cluster);
        return;
    }
    if (item.kind != ITEM_EVENT) {
        tidy_note_change(cluster, room);
    }
    if (cluster_is_live(cluster)) {
        cluster_serve(cluster, room);
    }
}

void items_take_snapshot(struct cluster *cluster)
{
    struct bytes topic = read_sized(&cluster->inbox.strings);
    struct snapshot snapshot;
    enum wire_result result = wire_read_snapshot(read_sized(&cluster->inbox.strings), &snapshot);
    if (result != WIRE_OK) {
        session_complain(cluster, "a room's snapshot", result);
        return;
    }
    struct room *room = room_for(cluster, topic, "a room's snapshot");
    bool gained;
    if (!room || stream_id_compare(snapshot.position, room->replica->snapshot_position) <= 0) {
        return;
    }
    ages_hear_snapshot(cluster, room, snapshot.state);
    if (!replica_join(cluster, room, snapshot.state, &gained) ||
        !replica_compare(cluster, room, 0)) {
        session_out_of_memory(cluster);
        return;
    }
    room->replica->agreed = snapshot.agreed;
    room->replica->snapshot_position = snapshot.position;
}
