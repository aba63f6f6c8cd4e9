#include "engine/passing.h"

#include "base/word.h"

/* A deleted room counts until its empty frame is out, which would wipe a retained word. */
static bool is_room(const struct rooms *rooms, struct bytes topic)
{
    const struct room *room = rooms_find(rooms, topic);
    return room && (room_exists(room) || room->output.unsent);
}

bool update_passes(struct updater *updater, const struct update *update, enum route_kind kind)
{
    const struct rooms *rooms = updater->rooms;
    const struct route *route = update->route;
    if (kind != ROUTE_UPDATE) {
        return route->has_pass_level && !is_room(rooms, route->topic);
    }
    if (!route->block->pass_words || (update->payload.size && !is_word(update->payload)) ||
        is_room(rooms, route->topic)) {
        return false;
    }
    if (update->payload.size == 0) {
        /* It clears a retained word, and must not arrive after the next one. But in a cluster it
         * may be meant for a room that this broker has yet to hear of. */
        return !route->block->state_topic && !rooms->has_peers;
    }
    buffer_rewind(&updater->topic, 0);
    struct bytes room = route_room(route, &updater->topic);
    return !updater->topic.failed && !is_room(rooms, room);
}

bool update_is_forwarded(const struct update *update)
{
    const struct block *block = update->route->block;
    bool clears_retained = block->state_topic && update->retained && update->payload.size == 0 &&
                           !block->fold->collects;
    /* On a state topic, subscribers would take it for a frame. */
    return (block->forward_raw || clears_retained) && !update->route->is_state_topic;
}
