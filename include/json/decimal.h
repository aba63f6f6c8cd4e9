/* Exact decimal numbers, as millionths. Any thread. */
#pragma once

#include "base/buffer.h"

__extension__ typedef __int128 decimal;

#define DECIMAL_ONE ((decimal)1000000)

/* Reads `-1.5`, `+2`, `.5` or `1e-05`, and rounds it to a millionth, half to even. False for
 * anything else, and from 10^24 up. */
bool decimal_parse(struct bytes text, decimal *number);

/* Appends the shortest JSON number. */
void decimal_put_text(struct buffer *out, decimal value);

/* The stored form: two varints, the low and the high half of the zigzag encoding. */
void decimal_put(struct buffer *out, decimal value);
decimal decimal_read(struct reader *in);

/* Wraps instead of overflowing. Only damaged input gets that far. */
decimal decimal_add(decimal a, decimal b);
