/* Exact decimal numbers, as millionths. Any thread. */
#pragma once

#include "base/buffer.h"

__extension__ typedef __int128 decimal;

#define DECIMAL_ONE ((decimal)1000000)

struct decimal_reading {
    decimal value;   /* rounded to a millionth */
    bool is_exact;   /* nothing was rounded away */
    unsigned digits; /* when written without an exponent or needless zeroes */
};

/* Reads `-1.5`, `+2`, `.5` or `1e-05`. False for anything else, and from 10^24 up. */
bool decimal_parse(struct bytes text, struct decimal_reading *reading);

/* Appends the shortest JSON number. */
void decimal_put_text(struct buffer *out, decimal value);

/* The stored form: two varints, the low and the high half of the zigzag encoding. */
void decimal_put(struct buffer *out, decimal value);
decimal decimal_read(struct reader *in);

/* Wraps instead of overflowing. Only damaged input gets that far. */
decimal decimal_add(decimal a, decimal b);
