/* Exact decimal numbers, as millionths. Any thread. */
#pragma once

#include "base/buffer.h"

/* 128 bits in two's complement. It has two halves because 32-bit processors have no such type. */
typedef struct {
    uint64_t low, high;
} decimal;

#define DECIMAL_ZERO ((decimal){0, 0})
#define DECIMAL_ONE ((decimal){1000000, 0})

decimal decimal_of(uint64_t whole);

/* Whether -limit < value < limit. */
bool decimal_is_within(decimal value, uint64_t limit);

/* Reads `-1.5`, `+2`, `.5` or `1e-05`, and rounds it to a millionth, half to even. False for
 * anything else, and from 10^24 up. */
bool decimal_parse(struct bytes text, decimal *number);

/* Appends the shortest JSON number. */
void decimal_put_text(struct buffer *out, decimal value);

/* The stored form: two varints, the low and the high half of the zigzag encoding. */
void decimal_put(struct buffer *out, decimal value);
decimal decimal_read(struct reader *in);

/* Wraps instead of overflowing. Only damaged input gets that far. */
static inline decimal decimal_add(decimal a, decimal b)
{
    uint64_t low = a.low + b.low;
    return (decimal){low, a.high + b.high + (low < a.low)};
}
