/* count and sum. Each broker keeps its own running total as a part, and the member is their sum
 * on top of the value that was last set.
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
    MAX_SPANS = 24,
    MAX_DIGITS = 18
};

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
    .id = 1, .budget = 32, .is_valid = is_valid, .render = render};

static void render(struct render *render, const struct node *node, stamp floor)
{
    struct decimal_reading base;
    decimal total = decimal_parse(node_value(node), &base) ? base.value : 0;
    for (const struct node *part = NULL; (part = node_next_part(node, &TOTAL, part));) {
        stamp created = part_id_of(node_key(part)).created;
        for (struct reader in = reader_of(node_value(part)); in.left;) {
            struct span span = read_span(&in);
            total = decimal_add(total, created + (stamp)span.start >= floor ? span.amount : 0);
        }
    }
    decimal_put_text(render->out, total);
}

/* Joins the two neighbours that are shortest for their age. */
static void join_two_spans(struct span *spans, size_t count, uint64_t now)
{
    size_t best = 0;
    double least = 0;
    for (size_t i = 0; i + 2 < count; i++) {
        double share =
            (double)(spans[i + 2].start - spans[i].start) / (double)(now - spans[i + 2].start + 1);
        if (i == 0 || share < least) {
            best = i;
            least = share;
        }
    }
    spans[best].amount = decimal_add(spans[best].amount, spans[best + 1].amount);
    memmove(&spans[best + 1], &spans[best + 2], (count - best - 2) * sizeof *spans);
}

/* Writes the closed spans again, with `open` now among them and without those that were cleared. */
static void close_span(struct buffer *out, struct reader closed, struct span open, stamp floor,
                       uint64_t now)
{
    struct span spans[MAX_SPANS];
    size_t count = 0;
    for (bool more = true; more;) {
        more = closed.left > 0;
        spans[count] = more ? read_span(&closed) : open;
        count += (stamp)spans[count].start >= floor;
    }
    if (count == MAX_SPANS) {
        join_two_spans(spans, count--, now);
    }
    for (size_t i = 0; i < count; i++) {
        put_span(out, spans[i]);
    }
}

static bool is_too_large(const struct node *node)
{
    struct decimal_reading base;
    struct bytes value = node_value(node);
    bool is_number = value.size && strchr("-0123456789", value.data[0]);
    return is_number && !decimal_parse(value, &base);
}

static bool add(struct fold_input *input, decimal amount)
{
    stamp floor;
    const struct node *node = field_find(input->tree, input->field, &floor);
    const struct node *own =
        node && node_kind(node) == &TOTAL ? node_own_part(node, &TOTAL, input->writer) : NULL;
    if (!own) {
        if (node && is_too_large(node)) {
            return problem_set(input->cause, "the number there is too large to add to exactly");
        }
        put_span(input->scratch, (struct span){0, amount});
        field_put_part(input, node, input->now, buffer_bytes(input->scratch), 0);
        return true;
    }

    stamp created = part_id_of(node_key(own)).created;
    floor = later(floor, node->object_at + 1) - created;
    uint64_t now = (uint64_t)(input->now - created);
    struct reader in = reader_of(node_value(own));
    struct span open = read_span(&in);
    if ((stamp)open.start < floor ||
        (input->has_peers && now - open.start > (uint64_t)input->block->rule->interval)) {
        put_span(input->scratch, (struct span){now, amount});
        close_span(input->scratch, in, open, floor, now);
    } else {
        put_span(input->scratch, (struct span){open.start, decimal_add(open.amount, amount)});
        buffer_put(input->scratch, read_rest(&in));
    }
    field_put_part(input, node, created, buffer_bytes(input->scratch), 0);
    return true;
}

static bool write_count(struct fold_input *input)
{
    return add(input, DECIMAL_ONE);
}

static bool write_sum(struct fold_input *input)
{
    struct decimal_reading amount;
    if (!decimal_parse(json_trim(input->payload), &amount) || !amount.is_exact ||
        amount.digits > MAX_DIGITS) {
        return problem_set(
            input->cause, "the payload is no decimal number of up to 18 digits, 6 after the point");
    }
    return add(input, amount.value);
}

const struct fold fold_count = {.name = "count", .write_change = write_count, .collects = &TOTAL};
const struct fold fold_sum = {.name = "sum", .write_change = write_sum, .collects = &TOTAL};
