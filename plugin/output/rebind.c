#include "output/rebind.h"

#include "config/route.h"
#include "output/frame.h"
#include "room/flush.h"
#include "room/presence.h"

#include <assert.h>

void rooms_switch_config(struct rooms *rooms, const struct config *config)
{
    assert(rooms->unbound_count == 0);
    rooms->config = config;
    rooms->generation = !rooms->generation;
    rooms->unbound_count = rooms->table.count;
}

static bool same_pointer(const struct pointer *a, const struct pointer *b)
{
    bool is_same = a->count == b->count;
    for (size_t i = 0; is_same && i < a->count; i++) {
        is_same = a->steps[i].is_prefix == b->steps[i].is_prefix &&
                  bytes_equal(a->steps[i].key, b->steps[i].key);
    }
    return is_same;
}

static bool same_pointers(const struct pointer_list *a, const struct pointer_list *b)
{
    bool is_same = a->count == b->count;
    for (size_t i = 0; is_same && i < a->count; i++) {
        is_same = same_pointer(&a->items[i], &b->items[i]);
    }
    return is_same;
}

/* Whether the frame that went out under the old rule can stand. */
static bool keeps_frame(const struct room *room, const struct room_rule *old)
{
    const struct room_rule *rule = room->rule;
    return old && old->qos == rule->qos && old->retain == rule->retain &&
           same_pointers(&old->events, &rule->events) &&
           (!presence_is_in(&room->state) ||
            same_pointers(&old->presence_fields, &rule->presence_fields));
}

enum rebinding room_rebind(struct rooms *rooms, struct room *room)
{
    assert(!room_is_bound(rooms, room));
    if (!room_flush(rooms, room)) {
        return REBINDING_FAILED;
    }
    const struct room_rule *old = room->rule;
    const struct room_rule *rule = room->rule = route_rule_of_room(rooms->config, room->topic);
    room->generation = rooms->generation;
    rooms->unbound_count--;
    *rooms_count_of(rooms, old) -= room_exists(room);
    *rooms_count_of(rooms, rule) += room_exists(room);
    bool has_lost_clients = room_rebind_memberships(&rooms->clients, room, rooms->config);
    if (!old && !rule) {
        return REBINDING_DONE;
    }

    struct output *output = &room->output;
    nanos now = rooms->clock.now;
    output->unsent |= has_lost_clients;
    if (!rule || has_lost_clients || !keeps_frame(room, old)) {
        room->has_stale_presence = true;
        output->restored = room_exists(room);
        output->must_send |= rule && room_exists(room);
        room_set_due(rooms, room, rule && output->unsent ? now : 0);
        room_wake_at(rooms, room, now);
        return REBINDING_RESTART;
    }
    if (old->interval != rule->interval || old->delay != rule->delay ||
        old->expire != rule->expire) {
        /* A frame that is waiting has been promised, so it is never put off. */
        room_set_due(rooms, room, earlier(output->due, room_next_due(room, now)));
        room_wake_at(rooms, room, now);
    }
    return REBINDING_DONE;
}
