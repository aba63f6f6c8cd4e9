/* Seeded choices, the same on every machine. One thread. */
#pragma once

#include "base/buffer.h"

void dice_seed(unsigned seed);

/* From 0 to below `sides`. */
size_t roll(size_t sides);

#define PICK(...)                                                                                  \
    ((const char *[]){__VA_ARGS__})[roll(sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))]

/* Appends an object over a few keys, so that patches meet. A `quirky` one also has what devices
 * write: white space, escapes, repeated keys, long strings, fractions and nan. */
void dice_put_object(struct buffer *out, unsigned depth, bool quirky);
void dice_put_value(struct buffer *out, unsigned depth, bool quirky);
