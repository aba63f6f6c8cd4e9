#include "folds/presence.h"

#include "folds/input.h"
#include "state/render.h"

#include <inttypes.h>

uint64_t presence_of_part(const struct node *part)
{
    struct reader in = reader_of(node_value(part));
    return read_varint(&in);
}

static bool is_valid(struct bytes value)
{
    struct reader in = reader_of(value);
    read_varint(&in);
    return !in.failed && !in.left;
}

static void render(struct render *render, const struct node *node, stamp floor)
{
    (void)floor;
    uint64_t total = 0;
    for (const struct node *part = NULL; (part = node_next_part(node, &presence_kind, part));) {
        total += presence_of_part(part);
    }
    buffer_printf(render->out, "%" PRIu64, total);
}

const struct part_kind presence_kind = {
    .id = 3, .budget = 32, .is_valid = is_valid, .render = render};

static bool write_change(struct fold_input *input)
{
    const struct node *node = field_find(input->tree, input->field, NULL);
    const struct node *own = node && node_kind(node) == &presence_kind
                                 ? node_own_part(node, &presence_kind, input->writer)
                                 : NULL;
    buffer_put_varint(input->scratch, input->headcount);
    field_put_part(input, node, own ? part_id_of(node_key(own)).created : input->now,
                   buffer_bytes(input->scratch), 0);
    return true;
}

const struct fold fold_presence = {.name = "presence",
                                   .write_change = write_change,
                                   .collects = &presence_kind,
                                   .follows_clients = true};
