#include "state/render.h"

#include "state/json.h"
#include "state/parts.h"

#include <stdlib.h>

static void put_label(struct buffer *out, const struct node *member, char separator)
{
    struct bytes key = node_key(member);
    if (member->label_size != key.size + 4) {
        buffer_put_byte(out, (unsigned char)separator);
        json_put_string(out, key);
        buffer_put_byte(out, ':');
    } else if (buffer_reserve(out, member->label_size)) {
        char *to = out->data + out->size;
        to[0] = separator;
        to[1] = '"';
        to = bytes_copy(to + 2, key);
        to[0] = '"';
        to[1] = ':';
        out->size += member->label_size;
    }
}

static void render_object(struct render *render, const struct node *node, stamp floor)
{
    char separator = '{';
    for (const struct node *member = node_first(node); member && member->label_size;
         member = node_next(member)) {
        if (member->value_size || member->object_at || member->part_count) {
            put_label(render->out, member, separator);
            node_render(render, member, floor);
            separator = ',';
        }
    }
    buffer_put(render->out, bytes_of(separator == '{' ? "{}" : "}"));
}

void node_render(struct render *render, const struct node *node, stamp floor)
{
    floor = node->cleared > floor ? node->cleared : floor;
    const struct node *stand_in = node->had_own_value_key ? node_stand_in(node) : NULL;
    if (stand_in) {
        node_render(render, stand_in, floor);
    } else if (node->part_count) {
        node_kind(node)->render(render, node, node->object_at ? node->object_at + 1 : floor);
    } else if (node->object_at) {
        render_object(render, node, floor);
    } else {
        buffer_put(render->out, node_value(node));
    }
}

struct surveyed {
    stamp written;
    size_t size;
};

bool render_omits(struct render *render, stamp written, size_t size)
{
    if (render->survey) {
        struct surveyed item = {written, size};
        buffer_put(render->survey, (struct bytes){(const char *)&item, sizeof item});
    }
    if (written == render->omit_before && render->omit_at_that_stamp) {
        render->omit_at_that_stamp -=
            size < render->omit_at_that_stamp ? size : render->omit_at_that_stamp;
        return true;
    }
    return written < render->omit_before;
}

static int by_age(const void *left, const void *right)
{
    const struct surveyed *a = left;
    const struct surveyed *b = right;
    return (a->written > b->written) - (a->written < b->written);
}

static void plan_omissions(struct render *render, struct buffer *survey, size_t excess)
{
    struct surveyed *items = (void *)survey->data;
    size_t count = survey->size / sizeof *items;
    qsort(items, count, sizeof *items, by_age);
    size_t saved = 0;
    for (size_t i = 0; i < count && saved < excess; saved += items[i++].size) {
        if (items[i].written != render->omit_before) {
            render->omit_before = items[i].written;
            render->omit_at_that_stamp = excess - saved;
        }
    }
}

void tree_render(const struct tree *tree, size_t max_size, struct buffer *out)
{
    size_t start = out->size;
    node_render(&(struct render){.out = out}, &tree->top, 0);
    if (out->size - start <= max_size) {
        return;
    }
    size_t excess = out->size - start - max_size;
    struct buffer survey = {0};
    out->size = start;
    node_render(&(struct render){.out = out, .survey = &survey}, &tree->top, 0);
    if (survey.size) {
        struct render render = {.out = out};
        plan_omissions(&render, &survey, excess);
        out->size = start;
        node_render(&render, &tree->top, 0);
    }
    out->failed |= survey.failed;
    buffer_free(&survey);
}
