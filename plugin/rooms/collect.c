#include "rooms/attempt.h"

#include "rooms/backlog.h"
#include "rooms/clients.h"
#include "rooms/field_row.h"
#include "rooms/reshape.h"

/* A member that already holds a value or parts is added to where it is, and so stays the one that
 * older brokers of a cluster add to. */
static bool goes_to_own_value(const struct fold_input *input)
{
    const struct node *node = field_find(input->tree, input->field, NULL);
    return block_nests(input->block) ? !node || !(node->value_at || node->part_count)
                                     : node && node_own_value(node);
}

static bool write_change(struct fold_input *input)
{
    input->is_own_value = goes_to_own_value(input);
    if (!input->is_own_value) {
        return fold_write_change(input);
    }
    struct field field = input->field;
    struct buffer keys = {0};
    buffer_put(&keys, field.keys);
    buffer_put_sized(&keys, OWN_VALUE_KEY);
    input->field = (struct field){buffer_bytes(&keys), field.depth + 1};
    bool written = keys.failed ? problem_no_memory(input->cause) : fold_write_change(input);
    input->field = field;
    buffer_free(&keys);
    return written;
}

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
    return write_change(input) && attempt_spares_presence(attempt) && attempt_join(attempt);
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
    if (input->block->fold->follows_clients) {
        room->crowd->is_own_value = input->is_own_value;
    }
    if (may_wait && !input->is_own_value && !block_nests(input->block) &&
        backlog_may_grow(rooms, room, USUAL_ROW_WEIGHT)) {
        field_row_begin(rooms, room, input->block, input->field, value.size);
    } else {
        /* The room may have come near a limit, where other fields' updates can be refused. */
        backlog_join(rooms, room);
    }
    return true;
}

bool attempt_collect(struct attempt *attempt)
{
    return reshape_and_write(attempt, collect);
}
