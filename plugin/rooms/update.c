/* update_apply_at, near the end, finds the room. fold_into_room goes on by overwrite or by collect,
 * each of which has the fold write a change and joins it, or leaves it in the backlog. announce
 * then tells the pacer. */
#include "rooms/update.h"

#include "rooms/backlog.h"
#include "rooms/field_row.h"
#include "rooms/frames.h"
#include "rooms/limits.h"
#include "rooms/patch_row.h"
#include "rooms/presence.h"
#include "rooms/watch.h"
#include "state/json.h"

/* An update on its way. */
struct attempt {
    struct rooms *rooms;
    struct room *room;
    struct tree *tree;
    const struct update *update;
    struct fold_input input;
    bool is_only_an_event;
    bool may_be_urgent;
    bool is_urgent;
};

static bool no_memory(struct problem *cause)
{
    return problem_set(cause, "out of memory");
}

bool update_is_forwarded(const struct update *update)
{
    const struct block *block = update->route->block;
    return block->forward_raw || (block->state_topic && update->retained &&
                                  update->payload.size == 0 && !block->fold->collects);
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
        return no_memory(cause);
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

/* Swaps in a rewritten change, which was put in `rooms->spare`. */
static bool take_rewrite(struct attempt *attempt)
{
    struct rooms *rooms = attempt->rooms;
    struct buffer before = rooms->change;
    rooms->change = rooms->spare;
    rooms->spare = before;
    buffer_rewind(&rooms->spare, 0);
    return !rooms->change.failed || no_memory(attempt->input.cause);
}

static bool drop_repeats(struct attempt *attempt)
{
    change_drop_repeats(buffer_bytes(&attempt->rooms->change), &attempt->rooms->spare);
    return take_rewrite(attempt);
}

static bool split_off_events(struct attempt *attempt)
{
    struct rooms *rooms = attempt->rooms;
    const struct pointer_list *events = &attempt->input.block->events;
    if (!watch_is_touched(events, buffer_bytes(&rooms->change), false)) {
        return true;
    }
    if (!drop_repeats(attempt)) {
        return false;
    }
    watch_split(events, buffer_bytes(&rooms->change), &rooms->event, &rooms->spare);
    rooms->spare.failed |= rooms->event.failed;
    return take_rewrite(attempt);
}

static bool spares_presence(const struct attempt *attempt)
{
    const struct block *block = attempt->input.block;
    return block->fold->follows_clients ||
           !watch_is_touched(&block->rule->presence_fields, buffer_bytes(attempt->input.change),
                             false) ||
           problem_set(attempt->input.cause, "the update would overwrite a presence field");
}

static bool prepare(struct attempt *attempt)
{
    struct rooms *rooms = attempt->rooms;
    enum join_result result =
        join_prepare(&rooms->join, attempt->tree, buffer_bytes(&rooms->change));
    if (result == JOIN_REPEATED_KEY) {
        return drop_repeats(attempt) && prepare(attempt);
    }
    return result == JOIN_READY || no_memory(attempt->input.cause);
}

static bool join_change(struct attempt *attempt)
{
    struct rooms *rooms = attempt->rooms;
    if (!prepare(attempt)) {
        return false;
    }
    if (!limits_allow_join(rooms, &attempt->input)) {
        join_abort(&rooms->join);
        return false;
    }
    join_commit(&rooms->join, rooms_have_peers(rooms));
    room_note_change(rooms, attempt->room, buffer_bytes(&rooms->change), true);
    return true;
}

static bool join_patch(struct attempt *attempt)
{
    if (!attempt->may_be_urgent) {
        return join_change(attempt);
    }
    const struct pointer_list *urgent = &attempt->input.block->urgent;
    struct buffer *scratch = &attempt->rooms->scratch;
    uint64_t before = watch_hash(urgent, attempt->tree, scratch);
    bool accepted = join_change(attempt);
    attempt->is_urgent = accepted && before != watch_hash(urgent, attempt->tree, scratch);
    return accepted;
}

/* A patch onto an object that `last` stored as bytes must keep the object's other members. So it
 * is read first, and put back as it was if the patch is refused. */
static bool join_onto_stored_object(struct attempt *attempt, struct bytes text)
{
    struct rooms *rooms = attempt->rooms;
    struct room *room = attempt->room;
    struct buffer object = {0};
    struct buffer before = {0};
    struct json_error error;
    bool was_unsent = room->unsent;
    bool gained = false;
    change_put_header(&object, (struct change_header){.newest = attempt->tree->top.value_at});
    bool is_object = json_put_patch(&object, bytes_of(""), text, JSON_KEEP_NULLS, &error);
    bool ready = !object.failed &&
                 (!is_object || (state_bytes(&room->state, &before).size &&
                                 room_join(rooms, room, buffer_bytes(&object), true, &gained)));
    bool accepted = ready ? join_patch(attempt) : no_memory(attempt->input.cause);
    if (!accepted && gained) {
        room->unsent = was_unsent;
        room_replace(rooms, room, buffer_bytes(&before));
    }
    buffer_free(&object);
    buffer_free(&before);
    return accepted;
}

static bool join_into_state(struct attempt *attempt)
{
    const struct node *top = &attempt->tree->top;
    struct bytes stored = top->value_size ? json_trim(node_value(top)) : bytes_of("");
    struct bytes patch = stored.size ? json_trim(attempt->input.payload) : stored;
    bool both_are_objects = patch.size && patch.data[0] == '{' && stored.data[0] == '{';
    return both_are_objects && attempt->input.block->fold->patches
               ? join_onto_stored_object(attempt, stored)
               : join_patch(attempt);
}

static bool overwrite(struct attempt *attempt)
{
    struct rooms *rooms = attempt->rooms;
    if (!fold_write_change(&attempt->input) || !split_off_events(attempt) ||
        !spares_presence(attempt)) {
        return false;
    }
    struct bytes change = buffer_bytes(&rooms->change);
    if (change.size == 0) {
        attempt->is_only_an_event = true;
        return true;
    }
    attempt->may_be_urgent = watch_is_touched(&attempt->input.block->urgent, change, true);
    if (!attempt->may_be_urgent && patch_row_add(rooms, attempt->room, change)) {
        return true;
    }
    return room_unpack(rooms, attempt->room) ? join_into_state(attempt)
                                             : no_memory(attempt->input.cause);
}

static bool join_contribution(struct attempt *attempt, struct bytes value)
{
    struct rooms *rooms = attempt->rooms;
    struct fold_input *input = &attempt->input;
    if (!buffer_reserve(&rooms->contribution, CONTRIBUTION_OVERHEAD + value.size) ||
        !field_row_make_way(rooms, attempt->room, input->field)) {
        return no_memory(input->cause);
    }
    char *start = rooms->contribution.data;
    input->contributions =
        bytes_between(start, contribution_write(start, input->header.newest, value));
    return fold_write_change(input) && spares_presence(attempt) && join_change(attempt);
}

static bool collect(struct attempt *attempt)
{
    struct rooms *rooms = attempt->rooms;
    struct room *room = attempt->room;
    struct fold_input *input = &attempt->input;
    buffer_rewind(input->scratch, 0);
    bool contributes = input->block->fold->contribute(input);
    if (!contributes || input->scratch->failed) {
        return input->scratch->failed && no_memory(input->cause);
    }
    struct bytes value = buffer_bytes(input->scratch);
    bool may_wait = attempt->update->is_unacknowledged;
    struct field_row *row = may_wait ? field_row_find(room, input->block, input->field) : NULL;
    if (row && field_row_add(rooms, row, input->header, value)) {
        return true;
    }
    if (!join_contribution(attempt, value)) {
        return false;
    }
    if (may_wait && backlog_may_grow(rooms, room)) {
        field_row_begin(rooms, room, input->block, input->field, value.size);
    } else if (room->backlog) {
        /* The room may have come near a limit, where other fields' updates can be refused. */
        backlog_join(rooms, room);
    }
    return true;
}

static bool fold_into_room(struct attempt *attempt)
{
    struct rooms *rooms = attempt->rooms;
    struct room *room = attempt->room;
    struct fold_input *input = &attempt->input;
    const struct fold *fold = input->block->fold;
    const void *connection = attempt->update->connection;
    struct client *writer = NULL;
    struct seat *new_seat = NULL;
    input->tree = attempt->tree = room_open_top(rooms, room);
    if (!attempt->tree ||
        (room->rule->skip_unchanged && !(writer = client_find(rooms, connection, true))) ||
        (fold->follows_clients &&
         !presence_enter(rooms, room, input->field, connection, &input->headcount, &new_seat))) {
        return no_memory(input->cause);
    }
    stamp now = rooms_new_stamp(rooms);
    input->header = (struct change_header){now, now, attempt->update->retained};
    bool accepted = (!new_seat || limits_allow_memory(rooms, input->cause)) &&
                    (fold->collects ? collect(attempt) : overwrite(attempt));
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
            return no_memory(cause);
        }
    }

    struct attempt attempt = {.rooms = rooms,
                              .room = room,
                              .tree = NULL,
                              .update = update,
                              .input = rooms_fold_input(rooms, block, place->field, cause),
                              .is_only_an_event = false,
                              .may_be_urgent = false,
                              .is_urgent = false};
    attempt.input.payload = update->payload;
    buffer_rewind(&rooms->event, 0);
    bool accepted = fold_into_room(&attempt);
    announce(&attempt, accepted);
    return accepted;
}

bool update_apply(struct rooms *rooms, const struct update *update, struct problem *cause)
{
    struct place place;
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
