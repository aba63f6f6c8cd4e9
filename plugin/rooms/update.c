#include "rooms/update.h"

#include "base/word.h"
#include "rooms/attempt.h"
#include "rooms/backlog.h"
#include "rooms/contents.h"
#include "rooms/frames.h"
#include "rooms/limits.h"
#include "rooms/presence.h"

bool update_is_forwarded(const struct update *update)
{
    const struct block *block = update->route->block;
    bool clears_retained = block->state_topic && update->retained && update->payload.size == 0 &&
                           !block->fold->collects;
    /* On a state topic, subscribers would take it for a frame. */
    return (block->forward_raw || clears_retained) && !update->route->is_state_topic;
}

bool update_may_pass(const struct update *update, enum route_kind kind)
{
    if (kind != ROUTE_UPDATE) {
        return update->route->has_pass_level;
    }
    return update->route->block->pass_words &&
           (update->payload.size == 0 || is_word(update->payload));
}

/* A deleted room counts until its empty frame is out, which would wipe a retained word. */
static bool is_room(const struct rooms *rooms, struct bytes topic)
{
    const struct room *room = rooms_find(rooms, topic);
    return room && (room->exists || room->unsent);
}

bool update_passes(struct rooms *rooms, const struct update *update, enum route_kind kind)
{
    const struct route *route = update->route;
    if (is_room(rooms, route->topic)) {
        return false;
    }
    if (kind != ROUTE_UPDATE) {
        return true;
    }
    if (update->payload.size == 0) {
        /* It clears a retained word, and must not arrive after the next one. But in a cluster it
         * may be meant for a room that this broker has yet to hear of. */
        return !route->block->state_topic && !rooms_have_peers(rooms);
    }
    buffer_rewind(&rooms->topic, 0);
    struct bytes room = route_room(route, &rooms->topic);
    return !rooms->topic.failed && !is_room(rooms, room);
}

bool update_locate(struct rooms *rooms, const struct update *update, struct place *place,
                   struct problem *cause)
{
    const struct block *block = place->block = update->route->block;
    if (update->payload.size > block->max_update) {
        return problem_set(cause, "the update has %zu bytes, and max_update is %zu",
                           update->payload.size, block->max_update);
    }
    struct field *field = &place->field;
    buffer_rewind(&rooms->topic, 0);
    buffer_rewind(&rooms->keys, 0);
    place->topic = route_room(update->route, &rooms->topic);
    field->depth = block->field ? route_field(update->route, &rooms->keys) : 0;
    field->keys = buffer_bytes(&rooms->keys);
    if (rooms->topic.failed || rooms->keys.failed) {
        return problem_no_memory(cause);
    }
    if (block->field && (field->depth == 0 || field->depth > MAX_NESTING)) {
        return problem_set(cause, "the topic gives a field of %zu levels; 1 to %d are allowed",
                           field->depth, MAX_NESTING);
    }
    place->hash = table_hash(&rooms->table, place->topic);
    return true;
}

static bool may_create(const struct rooms *rooms, const struct block *block, struct bytes topic,
                       struct problem *cause)
{
    if (!block->create) {
        return problem_set(cause, "the room does not exist, and this block may not create it");
    }
    if (!rooms_topic_is_valid(topic)) {
        return problem_set(cause, "the room's topic would be empty, too long or start with $");
    }
    return limits_allow_room(rooms, cause);
}

static bool fold_into_room(struct attempt *attempt, const struct update *update)
{
    struct rooms *rooms = attempt->rooms;
    struct room *room = attempt->room;
    struct fold_input *input = &attempt->input;
    const struct fold *fold = input->block->fold;
    struct client *writer = NULL;
    struct seat *new_seat = NULL;
    input->tree = attempt->tree = room_open_top(rooms, room);
    if (!attempt->tree ||
        (room->rule->skip_unchanged && !(writer = client_find(rooms, update->connection, true))) ||
        (fold->follows_clients && !presence_enter(rooms, room, input->field, update->connection,
                                                  &input->headcount, &new_seat))) {
        return problem_no_memory(input->cause);
    }
    stamp now = rooms_new_stamp(rooms);
    input->payload = update->payload;
    input->header = (struct change_header){now, now, update->retained};
    bool accepted = (!new_seat || limits_allow_memory(rooms, input->cause)) &&
                    (fold->collects ? attempt_collect(attempt) : attempt_overwrite(attempt));
    if (accepted && writer) {
        room_set_last_writer(room, writer);
    } else if (!accepted && new_seat) {
        seat_remove(rooms, new_seat);
    }
    return accepted;
}

static void announce(const struct attempt *attempt, bool accepted)
{
    struct rooms *rooms = attempt->rooms;
    struct room *room = attempt->room;
    bool changed = accepted && !attempt->is_only_an_event;
    if (accepted && rooms->event.size) {
        room_send_event(rooms, room, buffer_bytes(&rooms->event));
        if (rooms->pacer->sent_event) {
            rooms->pacer->sent_event(rooms, room, buffer_bytes(&rooms->event));
        }
    }
    if (changed) {
        rooms->pacer->changed(rooms, room, attempt->is_urgent);
    } else if (!room->exists && !room->queue_place) {
        /* It was made for nothing, and the pacer will see that. */
        queue_set(&rooms->queue, room, rooms->now);
    }
}

/* Deleting what is not there still clears an old retained message, and in a cluster may overtake
 * a write that is on its way. But that is not worth a refusal, or going past a limit. */
static bool deletes_nothing(const struct rooms *rooms, const struct place *place)
{
    struct problem unused;
    return (place->block->field && !rooms_have_peers(rooms)) ||
           rooms->table.count >= rooms->config->max_rooms ||
           !may_create(rooms, place->block, place->topic, &unused);
}

bool update_apply_at(struct rooms *rooms, const struct update *update, const struct place *place,
                     struct problem *cause)
{
    const struct block *block = place->block;
    limits_make_room(rooms);
    struct room *room = (struct room *)table_find_hashed(&rooms->table, place->topic, place->hash);

    bool is_empty = update->payload.size == 0;
    if (is_empty && block->fold->follows_clients) {
        if (room) {
            presence_leave(rooms, room, place->field, update->connection);
        }
        return true;
    }
    if (!room || !room->exists) {
        if (is_empty && !block->fold->collects && deletes_nothing(rooms, place)) {
            return true;
        }
        if (!may_create(rooms, block, place->topic, cause)) {
            return false;
        }
        if (!room && !(room = rooms_add(rooms, place->topic, block->rule))) {
            return problem_no_memory(cause);
        }
    }

    struct attempt attempt = {.rooms = rooms,
                              .room = room,
                              .tree = NULL,
                              .input = rooms_fold_input(rooms, block, place->field, cause),
                              .is_unacknowledged = update->is_unacknowledged,
                              .is_only_an_event = false,
                              .may_be_urgent = false,
                              .is_urgent = false};

    buffer_rewind(&rooms->event, 0);
    bool accepted = fold_into_room(&attempt, update);
    announce(&attempt, accepted);
    return accepted;
}

bool update_apply(struct rooms *rooms, const struct update *update, struct problem *cause)
{
    struct place place = {0};
    bool is_located = update_locate(rooms, update, &place, cause);
    const struct room *room =
        is_located ? (const void *)table_approach(&rooms->table, place.hash, SIZE_MAX) : NULL;
    if (room) {
        /* The wait passes while the payload is scanned. */
        room_prefetch(room);
    }
    bool accepted = is_located && update_apply_at(rooms, update, &place, cause);
    /* An acknowledgement also vouches for what its client sent before. */
    while (!update->is_unacknowledged && backlog_record_oldest(rooms)) {
    }
    return accepted;
}
