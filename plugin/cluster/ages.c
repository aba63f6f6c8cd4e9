#include "cluster/ages.h"

#include "output/expiry.h"
#include "room/flush.h"

void ages_hear_snapshot(const struct replicas *replicas, struct room *room, struct bytes state)
{
    struct rooms *rooms = replicas->rooms;
    stamp updated = change_open(state).header.updated;
    if (updated && updated != room->state.header.updated) {
        stamp since = later(updated, replicas->identity->steady_since) + MAX_CLOCK_STEP;
        room_note_update(rooms, room, earlier(since - replicas->first_offset, rooms->clock.now));
    }
}

bool ages_is_report(const struct item *offer)
{
    struct change_reader reader = change_open(offer->change);
    struct entry top;
    return !offer->demands_frame && change_read_entry(&reader, &top) && !top.has_children &&
           !top.cleared && !top.value_at && !top.object_at;
}

bool ages_hear(const struct inbox *inbox, struct room *room, const struct item *item)
{
    struct rooms *rooms = inbox->sync->rooms;
    stamp updated = change_open(item->change).header.updated;
    struct state *replica = &room->replica->state;
    if (!room_flush(rooms, room)) {
        return false;
    }
    if (item->kind == ITEM_EVENT) {
        room_put_off_expiry(rooms, room, updated);
        state_note_event(replica, updated);
    } else if (!updated || inbox_batch_is_ours(inbox)) {
        return true;
    } else if (ages_is_report(item)) {
        room_note_update(rooms, room, rooms->clock.now - later(inbox->batch.clock - updated, 0));
    } else if (updated > replica->header.updated && updated != room->state.header.updated) {
        room_note_update(rooms, room, rooms->clock.now);
    }
    return true;
}

void ages_report(struct outbox *outbox, struct room *room)
{
    stamp updated = room->last_update + outbox->sync->rooms->clock.offset;
    if (room_exists(room) && room->rule->expire &&
        (room_is_apart(room) || room->replica->was_written) &&
        updated > room->replica->state.header.updated + BATCH_PERIOD) {
        struct buffer report = {0};
        change_put_header(&report,
                          (struct change_header){updated, updated, room->state.header.retained});
        change_put_entry(&report, 0, &(struct entry){0});
        outbox_offer_aside(outbox, room, &report);
        buffer_free(&report);
    }
}
