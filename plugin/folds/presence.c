#include "folds/presence.h"

#include "folds/input.h"
#include "state/render.h"

#include <inttypes.h>

uint64_t presence_of_part(const struct node *part)
{
    struct reader in = reader_of(node_value(part));
    return read_varint(&in);
}

const struct node *presence_own_part(const struct node *node, uint64_t writer)
{
    return node && node_kind(node) == &presence_kind
               ? node_own_part(node, &presence_kind, writer, 0)
               : NULL;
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

static bool contribute(struct fold_input *input)
{
    buffer_put_varint(input->scratch, input->headcount);
    return true;
}

static bool write_change(struct fold_input *input)
{
    struct contribution last = {0};
    for (struct reader in = reader_of(input->contributions); in.left;) {
        last = contribution_read(&in);
    }
    const struct node *node = field_find(input->tree, input->field, NULL);
    const struct node *own = presence_own_part(node, input->writer);
    struct part_id id =
        own ? part_id_of(node_key(own)) : (struct part_id){last.at, input->writer, &presence_kind};
    field_open_parts(input, node, (struct entry){0});
    /* Earlier runs have no clients left, so taking their parts over is dropping them. */
    field_put_part(input, (struct part){id, last.value, last.at, input->took_over});
    field_close_parts(input);
    return true;
}

const struct fold fold_presence = {.name = "presence",
                                   .contribute = contribute,
                                   .write_change = write_change,
                                   .collects = &presence_kind,
                                   .follows_clients = true};
