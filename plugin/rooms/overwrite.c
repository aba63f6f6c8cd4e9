#include "rooms/attempt.h"

#include "rooms/contents.h"
#include "rooms/patch_row.h"
#include "rooms/watch.h"
#include "state/json.h"

static bool split_off_events(struct attempt *attempt)
{
    struct rooms *rooms = attempt->rooms;
    const struct pointer_list *events = &attempt->input.block->events;
    if (!watch_is_touched(events, buffer_bytes(&rooms->change), false)) {
        return true;
    }
    if (!attempt_drop_repeats(attempt)) {
        return false;
    }
    watch_split(events, buffer_bytes(&rooms->change), &rooms->event, &rooms->spare);
    rooms->spare.failed |= rooms->event.failed;
    return attempt_take_rewrite(attempt);
}

static bool join_patch(struct attempt *attempt)
{
    if (!attempt->may_be_urgent) {
        return attempt_join(attempt);
    }
    const struct pointer_list *urgent = &attempt->input.block->urgent;
    struct buffer *scratch = &attempt->rooms->scratch;
    uint64_t before = watch_hash(urgent, attempt->tree, scratch);
    bool accepted = attempt_join(attempt);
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
    bool accepted = ready ? join_patch(attempt) : problem_no_memory(attempt->input.cause);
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

bool attempt_overwrite(struct attempt *attempt)
{
    struct rooms *rooms = attempt->rooms;
    if (!fold_write_change(&attempt->input) || !split_off_events(attempt) ||
        !attempt_spares_presence(attempt)) {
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
                                             : problem_no_memory(attempt->input.cause);
}
