#include "rooms/attempt.h"

#include "rooms/contents.h"
#include "rooms/limits.h"
#include "rooms/watch.h"

bool attempt_take_rewrite(struct attempt *attempt)
{
    struct rooms *rooms = attempt->rooms;
    struct buffer before = rooms->change;
    rooms->change = rooms->spare;
    rooms->spare = before;
    buffer_rewind(&rooms->spare, 0);
    return !rooms->change.failed || problem_no_memory(attempt->input.cause);
}

bool attempt_drop_repeats(struct attempt *attempt)
{
    change_drop_repeats(buffer_bytes(&attempt->rooms->change), &attempt->rooms->spare);
    return attempt_take_rewrite(attempt);
}

bool attempt_spares_presence(const struct attempt *attempt)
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
        return attempt_drop_repeats(attempt) && prepare(attempt);
    }
    return result == JOIN_READY || problem_no_memory(attempt->input.cause);
}

bool attempt_join(struct attempt *attempt)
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
