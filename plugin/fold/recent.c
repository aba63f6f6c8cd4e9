/* recent. Each item is a share, so that items from several brokers keep their order. New items
 * clear those that they push out. */
#include "fold/payload.h"

#include "json/scan.h"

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

static bool parse(const struct fold_input *input)
{
    if (input->payload.size == 0) {
        return problem_set(input->cause, "an empty payload is no item for a list");
    }
    buffer_put_varint(input->out, input->keep);
    return payload_put_value(input, is_meant_as_object(input->payload), input->out);
}

/* The stamp that clears so many of the list's oldest shares. */
static stamp stamp_after(const struct node *list, size_t count)
{
    struct cursor cursor;
    cursor_open(&cursor, list->children);
    stamp cleared = 0;
    for (struct node share; count > 0 && cursor_next_share(&cursor, SHARE_ITEM, &share); count--) {
        cleared = share.entry.value_at + 1;
    }
    return cleared;
}

static void collect(struct collection *collection)
{
    const struct contribution *item = collection->items;
    const struct contribution *end = item + collection->count;
    uint64_t keep = share_number(end[-1].value);
    bool trims = collection->member.kind && !collection->is_for_journal;
    size_t had = trims ? run_summary(collection->member.children).shares : 0;
    if (collection->count >= keep) {
        item = end - keep;
        collection->trim_before = had ? item->at : 0;
    } else if (had + collection->count > keep) {
        size_t excess = had + collection->count - (size_t)keep;
        collection->trim_before = stamp_after(&collection->member, excess);
    }
    for (; item < end; item++) {
        collection_put(collection,
                       (struct share_id){item->at, collection->author.run_id, SHARE_ITEM}, *item,
                       0);
    }
}

const struct fold fold_recent = {.name = "recent",
                                 .parse = parse,
                                 .collect = collect,
                                 .collects = SHARE_ITEM,
                                 .uses_keep = true};
