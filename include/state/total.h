/* The value of a running total: the share that one run of a broker has in a count or a sum.
 *
 * News that the member was set can arrive late, from a broker that was cut off. What was added
 * after the set must still count. So a total is kept as a few spans of time, finer towards the
 * present, and the spans that began before the set are left out.
 *
 *   total = span, spans...      the open span, then the closed ones, oldest first
 *   span  = varint start, as time since the share's creation; decimal amount
 *
 * Any thread.
 */
#pragma once

#include "json/decimal.h"

#define MAX_SPANS 24

struct span {
    uint64_t start;
    decimal amount;
};

static inline struct span span_read(struct reader *in)
{
    struct span span = {.start = read_varint(in)};
    span.amount = decimal_read(in);
    return span;
}

static inline void span_put(struct buffer *out, struct span span)
{
    buffer_put_varint(out, span.start);
    decimal_put(out, span.amount);
}
