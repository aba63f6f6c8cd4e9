#include "state/render.h"

#include "state/total.h"
#include "json/scan.h"
#include "json/string.h"

#include <inttypes.h>
#include <stdlib.h>

struct render {
    struct buffer *out;
    struct buffer *survey; /* if set, it gets a `struct surveyed` for each item */
    stamp omit_before;
    size_t omit_at_that_stamp; /* bytes */
};

struct surveyed {
    stamp written;
    uint64_t size; /* what leaving it out saves; this wide, so that no padding is copied */
};

static void put_total(struct buffer *out, const struct node *node, stamp floor)
{
    decimal total;
    if (!decimal_parse(node->entry.value, &total)) {
        total = DECIMAL_ZERO;
    }
    struct cursor cursor;
    cursor_open(&cursor, node->children);
    for (struct node share; cursor_next_share(&cursor, SHARE_TOTAL, &share);) {
        stamp created = share_id_of(share.entry.key).created;
        for (struct reader in = reader_of(share.entry.value); in.left;) {
            struct span span = span_read(&in);
            if (created + (stamp)span.start >= floor) {
                total = decimal_add(total, span.amount);
            }
        }
    }
    decimal_put_text(out, total);
}

static void put_headcount(struct buffer *out, const struct node *node)
{
    uint64_t total = 0;
    struct cursor cursor;
    cursor_open(&cursor, node->children);
    for (struct node share; cursor_next_share(&cursor, SHARE_HEADCOUNT, &share);) {
        total += share_number(share.entry.value);
    }
    decimal_put_text(out, decimal_of(total));
}

/* A list is the items of an array that was last set, and then its shares. */
struct items {
    struct reader array;
    struct cursor shares;
    stamp written; /* these two are of the item read last */
    uint64_t keep;
};

static void open_items(struct items *items, const struct node *list)
{
    items->array = reader_of(list->entry.value);
    if (read_byte(&items->array) != '[') {
        items->array.left = 0;
    }
    items->written = list->entry.value_at;
    cursor_open(&items->shares, list->children);
}

/* Empty at the end. */
static struct bytes next_item(struct items *items)
{
    struct bytes item = items->array.left ? json_next_item(&items->array) : bytes_of("");
    struct node share;
    if (item.size == 0 && cursor_next_share(&items->shares, SHARE_ITEM, &share)) {
        items->written = share.entry.value_at;
        items->keep = share_number(share.entry.value);
        return item_of(share.entry.value);
    }
    return item;
}

static bool omits(struct render *render, struct surveyed item)
{
    if (render->survey) {
        buffer_put(render->survey, (struct bytes){(const char *)&item, sizeof item});
    }
    size_t *left = &render->omit_at_that_stamp;
    if (item.written == render->omit_before && *left) {
        *left -= item.size < *left ? (size_t)item.size : *left;
        return true;
    }
    return item.written < render->omit_before;
}

/* It trims to `keep` again, for what several brokers added at once. */
static void put_list(struct render *render, const struct node *list)
{
    struct items items = {0};
    uint64_t left = 0;
    for (open_items(&items, list); next_item(&items).size;) {
        left++;
    }
    uint64_t keep = items.keep;

    char separator = '[';
    for (open_items(&items, list); left > 0; left--) {
        struct bytes item = next_item(&items);
        if (left <= keep &&
            !omits(render, (struct surveyed){items.written, item.size + (left > 1)})) {
            buffer_put_byte(render->out, (unsigned char)separator);
            buffer_put(render->out, item);
            separator = ',';
        }
    }
    buffer_put(render->out, bytes_of(separator == '[' ? "[]" : "]"));
}

static void put_label(struct buffer *out, const struct node *member, char separator)
{
    struct bytes key = member->entry.key;
    if (member->key_has_escapes) {
        buffer_put_byte(out, (unsigned char)separator);
        json_put_string(out, key);
        buffer_put_byte(out, ':');
    } else if (buffer_reserve(out, key.size + strlen(",\"\":"))) {
        char *to = out->data + out->size;
        *to++ = separator;
        *to++ = '"';
        to = bytes_copy(to, key);
        *to++ = '"';
        *to++ = ':';
        out->size = (size_t)(to - out->data);
    }
}

static inline void put_node(struct render *render, const struct node *node, stamp floor);

/* A page of tombstones is passed over unread. */
static bool shows_anything(const struct summary *page)
{
    return page->size;
}

static void put_object(struct render *render, const struct node *object, stamp floor)
{
    struct buffer *out = render->out;
    struct cursor cursor;
    cursor_open(&cursor, object->children);
    char separator = '{';
    size_t own_value_at = 0; /* while it is the only member */
    size_t start = out->size;
    for (struct node member; cursor_next_in(&cursor, shows_anything, &member);) {
        if (node_shows(&member) && !key_is_share(member.entry.key)) {
            put_label(out, &member, separator);
            own_value_at = separator == '{' && node_is_own_value(&member) ? out->size : 0;
            put_node(render, &member, floor);
            separator = ',';
        }
    }
    if (own_value_at && !out->failed) {
        memmove(out->data + start, out->data + own_value_at, out->size - own_value_at);
        out->size -= own_value_at - start;
    } else {
        buffer_put(out, bytes_of(separator == '{' ? "{}" : "}"));
    }
}

static inline void put_node(struct render *render, const struct node *node, stamp floor)
{
    const struct entry *entry = &node->entry;
    floor = later(floor, entry->cleared);
    if (node->kind == SHARE_TOTAL) {
        put_total(render->out, node, entry->object_at ? entry->object_at + 1 : floor);
    } else if (node->kind == SHARE_ITEM) {
        put_list(render, node);
    } else if (node->kind == SHARE_HEADCOUNT) {
        put_headcount(render->out, node);
    } else if (entry->object_at) {
        put_object(render, node, floor);
    } else {
        buffer_put(render->out, entry->value);
    }
}

void node_render(const struct node *node, stamp floor, struct buffer *out)
{
    put_node(&(struct render){.out = out}, node, floor);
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
    for (size_t i = 0; i < count && saved < excess; saved += (size_t)items[i++].size) {
        if (items[i].written != render->omit_before) {
            render->omit_before = items[i].written;
            render->omit_at_that_stamp = excess - saved;
        }
    }
}

stamp state_render(const struct state *state, size_t max_size, struct buffer *out)
{
    struct node top = state_top(state);
    size_t start = out->size;
    struct buffer survey = {0};
    bool may_be_too_large = state_size(state) + state_summary(state)->list_bytes > max_size;
    put_node(&(struct render){.out = out, .survey = may_be_too_large ? &survey : NULL}, &top, 0);

    struct render shorter = {.out = out};
    if (out->size - start > max_size && survey.size) {
        plan_omissions(&shorter, &survey, out->size - start - max_size);
        out->size = start;
        put_node(&shorter, &top, 0);
    }
    out->failed |= survey.failed;
    buffer_free(&survey);
    return shorter.omit_before;
}
