#include "rooms/reshape.h"

#include "rooms/contents.h"
#include "state/json.h"
#include "state/object.h"

static bool captures_own_value_key(const struct fold_input *input)
{
    const struct template *template = input->block->field;
    size_t levels_after = template->count - template->rest - 1;
    struct reader keys = reader_of(input->field.keys);
    for (size_t i = 0; i + levels_after < input->field.depth; i++) {
        if (bytes_equal(read_sized(&keys), OWN_VALUE_KEY) && i >= template->rest) {
            return true;
        }
    }
    return false;
}

static void put_as_own_value(const struct node *node, struct bytes key, stamp newest,
                             struct buffer *out)
{
    struct entry entry = {.key = key,
                          .value = node_value(node),
                          .cleared = node->cleared,
                          .value_at = node->value_at,
                          .has_children = node->part_count > 0,
                          .is_own_value = true};
    change_put_entry(out, newest, &entry);
}

static const struct node *first_part(const struct node *node)
{
    return node_find_from(node, bytes_of("\xff"));
}

/* `node` is at `field`, and has a value or parts. */
static void put_move(const struct node *node, struct field field, struct buffer *out)
{
    stamp newest = later(node->value_at, node->cleared);
    for (const struct node *part = first_part(node); part; part = node_next(part)) {
        newest = later(newest, part->value_at);
    }
    struct fold_input path = {.field = field, .header.newest = newest, .change = out};
    change_put_header(out, path.header);
    struct entry parent = {
        .key = field_open(&path, false), .object_at = newest, .has_children = true};
    change_put_entry(out, newest, &parent);
    put_as_own_value(node, OWN_VALUE_KEY, newest, out);
    for (const struct node *part = first_part(node); part; part = node_next(part)) {
        put_as_own_value(part, node_key(part), newest, out);
    }
    if (node->part_count) {
        change_put_end(out);
    }
    change_put_end(out);
    field_close(&path);
}

/* Appends nothing unless a member that one of the block's topics can name holds a plain value, and
 * the update writes below it. */
static void put_move_above_field(const struct fold_input *input, struct buffer *out)
{
    if (!block_nests(input->block) || (input->payload.size == 0 && !input->block->fold->collects)) {
        return;
    }
    struct reader keys = reader_of(input->field.keys);
    const struct node *node = &input->tree->top;
    for (size_t depth = 1; node && node_is_object(node) && depth < input->field.depth; depth++) {
        node = node_find(node, read_sized(&keys));
        if (node && (node->value_at || node->part_count) && depth >= input->block->field->rest) {
            put_move(node, (struct field){bytes_between(input->field.keys.data, keys.at), depth},
                     out);
        }
    }
}

/* Joins the change, if there is one, having saved the state in `before` unless it is there. */
static bool join(struct attempt *attempt, const struct buffer *change, struct buffer *before)
{
    bool gained;
    return !change->failed &&
           (change->size == 0 ||
            ((before->size || state_bytes(&attempt->room->state, before).size) &&
             room_join(attempt->rooms, attempt->room, buffer_bytes(change), true, &gained)));
}

bool reshape_and_write(struct attempt *attempt, bool (*write)(struct attempt *attempt))
{
    struct room *room = attempt->room;
    const struct fold_input *input = &attempt->input;
    if (!block_nests(input->block) && !json_starts_object(node_value(&attempt->tree->top))) {
        return write(attempt);
    }
    if (block_nests(input->block) && captures_own_value_key(input)) {
        return problem_set(input->cause, "a topic level may not be named _value");
    }
    if (!room_unpack(attempt->rooms, room)) {
        return problem_no_memory(input->cause);
    }
    struct buffer opening = {0};
    struct buffer move = {0};
    struct buffer before = {0};
    bool was_unsent = room->unsent;
    stamp unshared_since = room->unshared_since;
    object_open_stored(attempt->tree, &opening);
    bool is_ready = join(attempt, &opening, &before);
    put_move_above_field(input, &move);
    is_ready = is_ready && join(attempt, &move, &before);
    bool accepted = is_ready ? write(attempt) : problem_no_memory(input->cause);
    if (before.size && !before.failed && (!accepted || attempt->is_only_an_event)) {
        room->unsent = was_unsent;
        room->unshared_since = unshared_since;
        room_replace(attempt->rooms, room, buffer_bytes(&before));
    }
    buffer_free(&opening);
    buffer_free(&move);
    buffer_free(&before);
    return accepted;
}
