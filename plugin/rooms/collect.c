#include "rooms/attempt.h"

#include "rooms/backlog.h"
#include "rooms/field_row.h"

static bool join_contribution(struct attempt *attempt, struct bytes value)
{
    struct rooms *rooms = attempt->rooms;
    struct fold_input *input = &attempt->input;
    if (!buffer_reserve(&rooms->contribution, CONTRIBUTION_OVERHEAD + value.size) ||
        !field_row_make_way(rooms, attempt->room, input->field)) {
        return problem_no_memory(input->cause);
    }
    char *start = rooms->contribution.data;
    input->contributions =
        bytes_between(start, contribution_write(start, input->header.newest, value));
    return fold_write_change(input) && attempt_spares_presence(attempt) && attempt_join(attempt);
}

static bool collect(struct attempt *attempt)
{
    struct rooms *rooms = attempt->rooms;
    struct room *room = attempt->room;
    struct fold_input *input = &attempt->input;
    buffer_rewind(input->scratch, 0);
    bool contributes = input->block->fold->contribute(input);
    if (input->scratch->failed) {
        return problem_no_memory(input->cause);
    }
    if (!contributes) {
        return false;
    }
    struct bytes value = buffer_bytes(input->scratch);
    bool may_wait = attempt->is_unacknowledged;
    struct field_row *row = may_wait ? field_row_find(room, input->block, input->field) : NULL;
    if (row && field_row_add(rooms, row, input->header, value)) {
        return true;
    }
    if (!join_contribution(attempt, value)) {
        return false;
    }
    if (may_wait && backlog_may_grow(rooms, room, USUAL_ROW_WEIGHT)) {
        field_row_begin(rooms, room, input->block, input->field, value.size);
    } else {
        /* The room may have come near a limit, where other fields' updates can be refused. */
        backlog_join(rooms, room);
    }
    return true;
}

bool attempt_collect(struct attempt *attempt)
{
    return attempt_on_members(attempt, collect);
}
