/* count and sum. Each run of a broker keeps its own running total (state/total.h), until a later
 * run takes it over. The member is their sum, on top of the value that was last set. */
#include "fold/fold.h"

#include "state/total.h"
#include "json/scan.h"

#define AMOUNT_LIMIT UINT64_C(1000000000000000000)

/* The closed spans of a total that is being written. Their starts are stamps here. */
struct past {
    struct span spans[MAX_SPANS];
    size_t count;
    stamp floor; /* spans that began before this were cleared */
    stamp now;
};

/* Joins the two neighbours that are shortest for their age. */
static void join_two_spans(struct past *past)
{
    struct span *spans = past->spans;
    size_t best = 0;
    double least = 0;
    for (size_t i = 0; i + 2 < past->count; i++) {
        double ratio = (double)(spans[i + 2].start - spans[i].start) /
                       (double)(((uint64_t)past->now - spans[i + 2].start) | 1);
        if (i == 0 || ratio < least) {
            best = i;
            least = ratio;
        }
    }
    spans[best].amount = decimal_add(spans[best].amount, spans[best + 1].amount);
    past->count--;
    memmove(&spans[best + 1], &spans[best + 2], (past->count - best - 1) * sizeof *spans);
}

static void close_spans(struct past *past, const struct entry *total)
{
    stamp created = share_id_of(total->key).created;
    struct reader closed = reader_of(total->value);
    struct span open = span_read(&closed);
    for (bool more = true; more;) {
        more = closed.left > 0;
        struct span span = more ? span_read(&closed) : open;
        stamp start = earlier(created + (stamp)span.start, past->now);
        past->spans[past->count] = (struct span){(uint64_t)start, span.amount};
        past->count += start >= past->floor;
        if (past->count == MAX_SPANS) {
            join_two_spans(past);
        }
    }
}

static void put_total(const struct collection *collection, struct share_id id, stamp took_over)
{
    struct contribution written = {collection->newest, buffer_bytes(collection->scratch)};
    collection_put(collection, id, written, took_over);
}

/* Opens a span, and closes those of our own total, or else of the totals that we take over. These
 * go on under the key of the oldest, so a broker that was long away can tell it from a deleted one.
 */
static void open_span(const struct collection *collection, const struct entry *own,
                      struct span added)
{
    struct past past = {.floor = collection->floor, .now = collection->newest};
    struct share_id id = {(stamp)added.start, collection->author.run_id, SHARE_TOTAL};
    stamp took_over = 0;
    if (own) {
        id = share_id_of(own->key);
        took_over = own->cleared;
        close_spans(&past, own);
    }
    struct cursor cursor;
    cursor_open(&cursor, collection->member.children);
    for (struct node share; !own && cursor_next_share(&cursor, SHARE_TOTAL, &share);) {
        if (share_is_taken_over(&share.entry, collection->author)) {
            id = took_over ? id : share_id_of(share.entry.key);
            took_over = collection->author.took_over;
            close_spans(&past, &share.entry);
        }
    }
    uint64_t created = (uint64_t)id.created;
    span_put(collection->scratch, (struct span){added.start - created, added.amount});
    for (const struct span *span = past.spans; span < past.spans + past.count; span++) {
        span_put(collection->scratch, (struct span){span->start - created, span->amount});
    }
    put_total(collection, id, took_over);
}

static void collect(struct collection *collection)
{
    struct span added = {.start = (uint64_t)collection->items[0].at};
    for (size_t i = 0; i < collection->count; i++) {
        struct reader amount = reader_of(collection->items[i].value);
        added.amount = decimal_add(added.amount, decimal_read(&amount));
    }
    struct node own;
    if (!node_find_share(&collection->member, SHARE_TOTAL, collection->author, &own) ||
        share_is_taken_over(&own.entry, collection->author)) {
        open_span(collection, NULL, added);
        return;
    }
    struct share_id id = share_id_of(own.entry.key);
    struct reader spans = reader_of(own.entry.value);
    struct span open = span_read(&spans);
    stamp start = id.created + (stamp)open.start;
    if (start < collection->floor || collection->newest - start > collection->span) {
        open_span(collection, &own.entry, added);
        return;
    }
    span_put(collection->scratch,
             (struct span){open.start, decimal_add(open.amount, added.amount)});
    buffer_put(collection->scratch, read_rest(&spans));
    put_total(collection, id, own.entry.cleared);
}

static bool put_amount(const struct fold_input *input, decimal amount)
{
    if (input->state) {
        struct node member = field_find(input->state, input->field, NULL);
        node_find_own_value(&member, &member);
        struct bytes base = member.entry.value;
        decimal unused;
        if (base.size && strchr("-0123456789", base.data[0]) && !decimal_parse(base, &unused)) {
            return problem_set(input->cause, "the number there is too large to add to exactly");
        }
    }
    decimal_put(input->out, amount);
    return true;
}

static bool parse_one(const struct fold_input *input)
{
    return put_amount(input, DECIMAL_ONE);
}

static bool parse_number(const struct fold_input *input)
{
    decimal amount;
    if (!decimal_parse(json_trim(input->payload), &amount) ||
        !decimal_is_within(amount, AMOUNT_LIMIT)) {
        return problem_set(input->cause,
                           "the payload is no decimal number of up to 18 digits before the point");
    }
    return put_amount(input, amount);
}

const struct fold fold_count = {
    .name = "count", .parse = parse_one, .collect = collect, .collects = SHARE_TOTAL};
const struct fold fold_sum = {
    .name = "sum", .parse = parse_number, .collect = collect, .collects = SHARE_TOTAL};
