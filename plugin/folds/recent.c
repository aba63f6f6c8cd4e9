/* recent. Each item is a part, after the items of an array that was last set. A new item clears
 * those that it pushes out; rendering trims again, for what several brokers added at once.
 *
 *   part = varint keep, compact JSON
 */
#include "folds/input.h"

#include "state/json.h"
#include "state/render.h"

static struct bytes item_of(struct bytes value, uint64_t *keep)
{
    struct reader in = reader_of(value);
    *keep = read_varint(&in);
    return read_rest(&in);
}

static bool is_valid(struct bytes value)
{
    uint64_t keep;
    return json_is_compact_value(item_of(value, &keep));
}

static void render(struct render *render, const struct node *node, stamp floor);

static const struct part_kind LIST = {.id = 2, .budget = 2, .is_valid = is_valid, .render = render};

struct items {
    const struct node *node;
    struct reader set;
    const struct node *part;
    uint64_t keep; /* as of the last part read */
};

static struct items items_of(const struct node *node)
{
    struct reader set = reader_of(node_value(node));
    if (read_byte(&set) != '[') {
        set.left = 0;
    }
    return (struct items){.node = node, .set = set};
}

/* Empty at the end. */
static struct bytes next_item(struct items *items)
{
    struct bytes item = items->set.left ? json_next_item(&items->set) : bytes_of("");
    if (item.size == 0) {
        items->part = node_next_part(items->node, &LIST, items->part);
        item = items->part ? item_of(node_value(items->part), &items->keep) : item;
    }
    return item;
}

static void render(struct render *render, const struct node *node, stamp floor)
{
    (void)floor;
    struct items items = items_of(node);
    uint64_t left = 0;
    while (next_item(&items).size) {
        left++;
    }
    uint64_t keep = items.keep;

    char separator = '[';
    for (items = items_of(node); left > 0; left--) {
        struct bytes item = next_item(&items);
        stamp written = (items.part ? items.part : node)->value_at;
        if (left > keep || render_omits(render, written, item.size + (left > 1))) {
            continue;
        }
        buffer_put_byte(render->out, (unsigned char)separator);
        buffer_put(render->out, item);
        separator = ',';
    }
    buffer_put(render->out, bytes_of(separator == '[' ? "[]" : "]"));
}

/* A line of chat may well start with a brace, as `{hugs}` does. */
static bool is_meant_as_object(struct bytes payload)
{
    if (!json_starts_object(payload)) {
        return false;
    }
    struct bytes text = json_trim(payload);
    size_t at = 1;
    while (at < text.size && text.data[at] && strchr(" \t\r\n", text.data[at])) {
        at++;
    }
    return at < text.size && (text.data[at] == '"' || text.data[at] == '}');
}

static bool contribute(struct fold_input *input)
{
    if (input->payload.size == 0) {
        return problem_set(input->cause, "an empty payload is no item for a list");
    }
    buffer_put_varint(input->scratch, input->block->keep);
    size_t start = input->scratch->size;
    bool is_value = fold_put_value(input, is_meant_as_object(input->payload), input->scratch);
    input->needs_space = input->scratch->size - start;
    return is_value;
}

/* The stamp that clears as many of the oldest parts as must go to take so many more. */
static stamp stamp_to_trim(const struct fold_input *input, const struct node *node, size_t count,
                           size_t size)
{
    count += node->part_count;
    size += node->parts_size;
    stamp cleared = 0;
    const struct node *part = NULL;
    /* A part is larger than its item and comma by at most the two further bytes of `keep`. */
    while ((count > input->block->keep || size > input->max_state + 2 * count) &&
           (part = node_next_part(node, &LIST, part))) {
        count--;
        size -= part->value_size;
        cleared = part->value_at + 1;
    }
    return cleared;
}

/* A part for each item is only for keeping them in order with those of other brokers. So a lone one
 * sets a whole new list as an array, all but the last item, which marks the member as a list. */
static void take_into_array(const struct fold_input *input, struct reader *kept, size_t count,
                            struct entry *member)
{
    for (char separator = '['; count > 0; count--, separator = ',') {
        struct contribution item = contribution_read(kept);
        uint64_t keep;
        buffer_put_byte(input->scratch, (unsigned char)separator);
        buffer_put(input->scratch, item_of(item.value, &keep));
        member->value_at = item.at;
    }
    buffer_put_byte(input->scratch, ']');
    member->value = buffer_bytes(input->scratch);
}

static bool write_change(struct fold_input *input)
{
    size_t count = 0;
    size_t size = 0;
    for (struct reader in = reader_of(input->contributions); in.left; count++) {
        size += contribution_read(&in).value.size;
    }
    struct reader kept = reader_of(input->contributions);
    for (; count > input->block->keep; count--) {
        contribution_read(&kept);
    }
    const struct node *node = field_find(input->tree, input->field, NULL);
    struct entry member = {0};
    if (node && node->part_count && count < input->block->keep) {
        member.cleared = stamp_to_trim(input, node, count, size);
    } else if (node && node->part_count) {
        struct reader oldest = kept;
        member.cleared = contribution_read(&oldest).at;
        if (count > 1 && !input->has_peers) {
            take_into_array(input, &kept, count - 1, &member);
        }
    }
    input->replaces_part = member.cleared != 0;
    field_open_parts(input, node, member);
    while (kept.left) {
        struct contribution item = contribution_read(&kept);
        field_put_part(input,
                       (struct part){{item.at, input->writer, &LIST}, item.value, item.at, 0});
    }
    field_close_parts(input);
    return true;
}

const struct fold fold_recent = {.name = "recent",
                                 .contribute = contribute,
                                 .write_change = write_change,
                                 .collects = &LIST,
                                 .uses_keep = true};
