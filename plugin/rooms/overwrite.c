#include "rooms/attempt.h"

#include "rooms/contents.h"
#include "rooms/patch_row.h"
#include "rooms/reshape.h"
#include "rooms/watch.h"
#include "state/object.h"

/* `last` without a field. Its change holds the payload's bytes, and no members. */
static bool replaces_state(const struct fold_input *input)
{
    return !input->block->fold->patches && !input->field.depth;
}

static bool split_patch(struct attempt *attempt)
{
    struct rooms *rooms = attempt->rooms;
    const struct pointer_list *events = &attempt->input.block->events;
    if (!watch_is_touched(events, buffer_bytes(&rooms->change), false)) {
        return true;
    }
    if (!attempt_drop_repeats(attempt)) {
        return false;
    }
    watch_put_events(events, buffer_bytes(&rooms->change), &rooms->event);
    watch_put_rest(events, buffer_bytes(&rooms->change), &rooms->spare);
    rooms->spare.failed |= rooms->event.failed;
    return attempt_take_rewrite(attempt);
}

/* The payload keeps its bytes unless it has an event member, and its order in any case. */
static bool split_whole_state(struct attempt *attempt)
{
    struct rooms *rooms = attempt->rooms;
    struct fold_input input = attempt->input;
    const struct pointer_list *events = &input.block->events;
    struct buffer members = {0};
    struct buffer rest = {0};
    struct buffer text = {0};
    bool written = true;
    if (events->count && object_open(input.payload, input.header, &members) &&
        watch_put_rest(events, buffer_bytes(&members), &rest) && !rest.failed) {
        change_drop_repeats(buffer_bytes(&members), &text);
        if (!text.failed) {
            watch_put_events(events, buffer_bytes(&text), &rooms->event);
            text.size = 0;
        }
        object_close(buffer_bytes(&rest), &text);
        input.payload = buffer_bytes(&text);
        buffer_rewind(input.change, 0);
        written = text.size == 0 || fold_write_change(&input);
    }
    bool failed = members.failed || rest.failed || text.failed || rooms->event.failed;
    buffer_free(&members);
    buffer_free(&rest);
    buffer_free(&text);
    return failed ? problem_no_memory(input.cause) : written;
}

/* What the urgent members of the state show now, and whether `patch` changes a word in it. */
struct urgency {
    uint64_t hash;
    bool changes_a_word;
};

static bool read_urgency(struct attempt *attempt, struct bytes patch, struct urgency *urgency)
{
    struct rooms *rooms = attempt->rooms;
    struct buffer members = {0};
    bool is_stored = object_open_stored(attempt->tree, &members) || members.failed;
    struct tree *opened = is_stored ? tree_of_change(&rooms->join, &members) : NULL;
    const struct tree *tree = is_stored ? opened : attempt->tree;
    if (tree) {
        urgency->hash = watch_hash(&attempt->input.block->urgent, tree, &rooms->scratch);
        urgency->changes_a_word = patch.size && watch_changes_a_word(patch, tree);
    }
    bool is_read = tree && !rooms->scratch.failed;
    tree_free(opened);
    buffer_free(&members);
    return is_read;
}

static bool join_and_judge_urgency(struct attempt *attempt)
{
    const struct fold_input *input = &attempt->input;
    struct buffer members = {0};
    struct bytes patch = input->block->urgent_words ? buffer_bytes(input->change) : bytes_of("");
    if (patch.size && replaces_state(input)) {
        struct change_reader reader = change_open(patch);
        struct entry top = {0};
        change_read_entry(&reader, &top);
        object_open(top.value, input->header, &members);
        patch = buffer_bytes(&members);
    }
    struct urgency before = {0};
    struct urgency after = {0};
    bool is_read = !members.failed && read_urgency(attempt, patch, &before);
    buffer_free(&members);
    if (!is_read) {
        return problem_no_memory(input->cause);
    }
    if (!attempt_join(attempt)) {
        return false;
    }
    attempt->is_urgent =
        before.changes_a_word ||
        (input->block->urgent.count &&
         (!read_urgency(attempt, bytes_of(""), &after) || after.hash != before.hash));
    return true;
}

static bool overwrite(struct attempt *attempt)
{
    struct rooms *rooms = attempt->rooms;
    const struct block *block = attempt->input.block;
    if (!fold_write_change(&attempt->input) ||
        !(replaces_state(&attempt->input) ? split_whole_state : split_patch)(attempt) ||
        !attempt_spares_presence(attempt)) {
        return false;
    }
    struct bytes change = buffer_bytes(&rooms->change);
    if (change.size == 0) {
        attempt->is_only_an_event = true;
        return true;
    }
    /* An empty update to `last` clears nothing if it is unretained, but still ends every member. */
    attempt->may_be_urgent = block->urgent_words ||
                             (block->urgent.count && replaces_state(&attempt->input)) ||
                             watch_is_touched(&block->urgent, change, true);
    /* Under a `#` capture the next update would have to join the backlog at once. */
    if (!attempt->may_be_urgent && !block_nests(block) &&
        patch_row_add(rooms, attempt->room, change)) {
        return true;
    }
    if (!room_unpack(rooms, attempt->room)) {
        return problem_no_memory(attempt->input.cause);
    }
    return attempt->may_be_urgent ? join_and_judge_urgency(attempt) : attempt_join(attempt);
}

bool attempt_overwrite(struct attempt *attempt)
{
    return replaces_state(&attempt->input) ? overwrite(attempt)
                                           : reshape_and_write(attempt, overwrite);
}
