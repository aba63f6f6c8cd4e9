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
    .id = 3, .budget = 32, .is_one_per_writer = true, .is_valid = is_valid, .render = render};

static bool write_change(struct fold_input *input)
{
    const struct node *node = field_find(input->tree, input->field, NULL);
    const struct node *own = node && node_kind(node) == &presence_kind
                                 ? node_own_part(node, &presence_kind, input->writer, 0)
                                 : NULL;
    buffer_put_varint(input->scratch, input->headcount);
    /* Earlier runs have no clients left, so taking their parts over is dropping them. */
    struct part_id id = {own ? part_id_of(node_key(own)).created : input->now, input->writer,
                         &presence_kind};
    field_put_part(input, node, (struct part){id, buffer_bytes(input->scratch), input->took_over},
                   0);
    return true;
}

const struct fold fold_presence = {.name = "presence",
                                   .write_change = write_change,
                                   .collects = &presence_kind,
                                   .follows_clients = true};
