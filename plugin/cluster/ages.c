/* Tells each room's `last_update` what other brokers took.
 *
 * That time is monotonic, so only ages can be shared. A stamp gives no sure age: the cluster's
 * clock jumps forward whenever a broker brings a later one. So:
 *
 * - An update or event in the Stream counts as of when it is read.
 * - A snapshot's age counts only from the clock's last jump, which the append script notes.
 * - A broker that took updates while it was out of step reports the room's age. The report is an
 *   offer without writes, whose `updated` lies that age before its batch's clock.
 */
#include "cluster/node.h"

#include "output/expiry.h"
#include "room/flush.h"

void ages_hear_snapshot(struct cluster *cluster, struct room *room, struct bytes state)
{
    stamp updated = change_open(state).header.updated;
    if (updated && updated != room->state.header.updated) {
        stamp since = later(updated, cluster->steady_since) + MAX_CLOCK_STEP;
        room_note_update(cluster->rooms, room,
                         earlier(since - cluster->load_offset, cluster->rooms->clock.now));
    }
}

bool ages_is_report(const struct item *offer)
{
    struct change_reader reader = change_open(offer->change);
    struct entry top;
    return !offer->demands_frame && change_read_entry(&reader, &top) && !top.has_children &&
           !top.cleared && !top.value_at && !top.object_at;
}

bool ages_hear(struct cluster *cluster, struct room *room, const struct item *item)
{
    struct rooms *rooms = cluster->rooms;
    const struct batch_header *batch = &cluster->inbox.batch;
    stamp updated = change_open(item->change).header.updated;
    struct state *replica = &room->replica->state;
    if (!room_flush(rooms, room)) {
        return false;
    }
    if (item->kind == ITEM_EVENT) {
        room_put_off_expiry(rooms, room, updated);
        state_note_event(replica, updated);
    } else if (!updated || batch->writer == rooms->identity.author.run_id) {
        return true;
    } else if (ages_is_report(item)) {
        room_note_update(cluster->rooms, room, rooms->clock.now - later(batch->clock - updated, 0));
    } else if (updated > replica->header.updated && updated != room->state.header.updated) {
        room_note_update(cluster->rooms, room, rooms->clock.now);
    }
    return true;
}

void ages_report(struct cluster *cluster, struct room *room)
{
    struct rooms *rooms = cluster->rooms;
    struct replica *replica = room->replica;
    stamp updated = room->last_update + rooms->clock.offset;
    stamp known = replica->state.header.updated;
    if (!room_exists(room) || !room->rule->expire ||
        !(room_is_apart(room) || replica->was_written) || updated <= known + BATCH_PERIOD) {
        return;
    }
    buffer_rewind(&cluster->difference, 0);
    change_put_header(&cluster->difference,
                      (struct change_header){updated, updated, room->state.header.retained});
    change_put_entry(&cluster->difference, 0, &(struct entry){0});
    pacer_offer_aside(cluster, room);
}
