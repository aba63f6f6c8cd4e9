/* count and sum. Each run of a broker keeps its own running total as a part, until a later run
 * takes it over. The member is their sum on top of the value that was last set.
 *
 * News of a set can arrive late, from a broker that was cut off. So that what was added after it
 * still counts, a total is kept as a few spans of time, finer towards the present; the spans that
 * began before the set are left out.
 *
 *   part = span, spans...      the open span, then the closed ones, oldest first
 *   span = varint start, as time since the part's creation; decimal amount
 */
#include "folds/input.h"

#include "folds/decimal.h"
#include "state/json.h"
#include "state/render.h"

enum {
    MAX_SPANS = 24
};

#define AMOUNT_LIMIT (1000000000000000000 * DECIMAL_ONE)

struct span {
    uint64_t start;
    decimal amount;
};

static struct span read_span(struct reader *in)
{
    struct span span = {.start = read_varint(in)};
    span.amount = decimal_read(in);
    return span;
}

static void put_span(struct buffer *out, struct span span)
{
    buffer_put_varint(out, span.start);
    decimal_put(out, span.amount);
}

static bool is_valid(struct bytes value)
{
    struct reader in = reader_of(value);
    for (size_t i = 0; i < MAX_SPANS && (i == 0 || in.left); i++) {
        if (read_span(&in).start >= (uint64_t)STAMP_LIMIT) {
            return false;
        }
    }
    return !in.failed && !in.left;
}

static void render(struct render *render, const struct node *node, stamp floor);

static const struct part_kind TOTAL = {
    .id = 1, .budget = 32, .is_one_per_writer = true, .is_valid = is_valid, .render = render};

static void render(struct render *render, const struct node *node, stamp floor)
{
    decimal base;
    decimal total = decimal_parse(node_value(node), &base) ? base : 0;
    for (const struct node *part = NULL; (part = node_next_part(node, &TOTAL, part));) {
        stamp created = part_id_of(node_key(part)).created;
        for (struct reader in = reader_of(node_value(part)); in.left;) {
            struct span span = read_span(&in);
            total = decimal_add(total, created + (stamp)span.start >= floor ? span.amount : 0);
        }
    }
    decimal_put_text(render->out, total);
}

/* The closed spans of a part that is being written. Their starts are stamps here. */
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
        double share = (double)(spans[i + 2].start - spans[i].start) /
                       (double)(((uint64_t)past->now - spans[i + 2].start) | 1);
        if (i == 0 || share < least) {
            best = i;
            least = share;
        }
    }
    spans[best].amount = decimal_add(spans[best].amount, spans[best + 1].amount);
    past->count--;
    memmove(&spans[best + 1], &spans[best + 2], (past->count - best - 1) * sizeof *spans);
}

static void close_spans(struct past *past, const struct node *part)
{
    stamp created = part_id_of(node_key(part)).created;
    struct reader closed = reader_of(node_value(part));
    struct span open = read_span(&closed);
    for (bool more = true; more;) {
        more = closed.left > 0;
        struct span span = more ? read_span(&closed) : open;
        stamp start = earlier(created + (stamp)span.start, past->now);
        past->spans[past->count] = (struct span){(uint64_t)start, span.amount};
        past->count += start >= past->floor;
        if (past->count == MAX_SPANS) {
            join_two_spans(past);
        }
    }
}

/* Opens a span, and closes those of our own part or else of the parts that we take over. These go
 * on under the key of the oldest, so a broker that was long away can tell it from a deleted one. */
static struct part open_span(const struct fold_input *input, const struct node *node,
                             const struct node *own, stamp floor, struct span added)
{
    struct past past = {.floor = floor, .now = input->header.newest};
    struct part result = {.id = {(stamp)added.start, input->writer, &TOTAL}};
    if (own) {
        result = (struct part){.id = part_id_of(node_key(own)), .took_over = own->cleared};
        close_spans(&past, own);
    } else if (node && node_kind(node) == &TOTAL) {
        for (const struct node *part = NULL; (part = node_next_part(node, &TOTAL, part));) {
            if (part_falls_to(part, input->writer, input->took_over)) {
                result.id = result.took_over ? result.id : part_id_of(node_key(part));
                result.took_over = input->took_over;
                close_spans(&past, part);
            }
        }
    }
    uint64_t created = (uint64_t)result.id.created;
    put_span(input->scratch, (struct span){added.start - created, added.amount});
    for (const struct span *span = past.spans; span < past.spans + past.count; span++) {
        put_span(input->scratch, (struct span){span->start - created, span->amount});
    }
    return result;
}

static struct part add_to_own(const struct fold_input *input, const struct node *own, stamp floor,
                              struct span added)
{
    struct part_id id = part_id_of(node_key(own));
    struct reader in = reader_of(node_value(own));
    struct span open = read_span(&in);
    stamp start = id.created + (stamp)open.start;
    if (start < floor ||
        (input->has_peers && input->header.newest - start > input->block->rule->interval)) {
        return open_span(input, NULL, own, floor, added);
    }
    put_span(input->scratch, (struct span){open.start, decimal_add(open.amount, added.amount)});
    buffer_put(input->scratch, read_rest(&in));
    return (struct part){.id = id, .took_over = own->cleared};
}

static bool is_too_large(const struct node *node)
{
    decimal base;
    struct bytes value = node_value(node);
    bool is_number = value.size && strchr("-0123456789", value.data[0]);
    return is_number && !decimal_parse(value, &base);
}

/* Its start is a stamp. */
static struct span add_up(struct bytes contributions)
{
    struct span span = {0};
    for (struct reader in = reader_of(contributions); in.left;) {
        struct contribution next = contribution_read(&in);
        struct reader amount = reader_of(next.value);
        span.start = span.start ? span.start : (uint64_t)next.at;
        span.amount = decimal_add(span.amount, decimal_read(&amount));
    }
    return span;
}

static bool write_change(struct fold_input *input)
{
    stamp floor;
    const struct node *node = field_find(input->tree, input->field, &floor);
    const struct node *own = node && node_kind(node) == &TOTAL
                                 ? node_own_part(node, &TOTAL, input->writer, input->took_over)
                                 : NULL;
    if (!own && node && is_too_large(node)) {
        return problem_set(input->cause, "the number there is too large to add to exactly");
    }
    floor = node ? later(floor, node->object_at + 1) : floor;
    struct span added = add_up(input->contributions);
    struct part part = own && !part_falls_to(own, input->writer, input->took_over)
                           ? add_to_own(input, own, floor, added)
                           : open_span(input, node, NULL, floor, added);
    part.value = buffer_bytes(input->scratch);
    part.written = input->header.newest;
    field_open_parts(input, node, (struct entry){0});
    field_put_part(input, part);
    field_close_parts(input);
    return true;
}

static bool contribute_one(struct fold_input *input)
{
    decimal_put(input->scratch, DECIMAL_ONE);
    return true;
}

static bool contribute_payload(struct fold_input *input)
{
    decimal amount;
    if (!decimal_parse(json_trim(input->payload), &amount) || amount >= AMOUNT_LIMIT ||
        amount <= -AMOUNT_LIMIT) {
        return problem_set(input->cause,
                           "the payload is no decimal number of up to 18 digits before the point");
    }
    decimal_put(input->scratch, amount);
    return true;
}

const struct fold fold_count = {.name = "count",
                                .contribute = contribute_one,
                                .write_change = write_change,
                                .collects = &TOTAL};
const struct fold fold_sum = {.name = "sum",
                              .contribute = contribute_payload,
                              .write_change = write_change,
                              .collects = &TOTAL};
