/* Reads and writes numbers with units, such as 1.5s or 64K. Any thread. */
#pragma once

#include "config/text.h"

#include <stdint.h>

struct unit {
    const char *name;
    int64_t factor;
};

/* Largest first, ending with a NULL name. The name "" allows a bare whole number. */
extern const struct unit duration_units[], size_units[], no_units[];

/* Returns NULL, or why `written` is no such quantity. What overflows reads as INT64_MAX. */
const char *quantity_parse(const char *written, const struct unit *units, int64_t *quantity);

/* In the largest unit that is exact. */
void quantity_write(struct text *text, int64_t quantity, const struct unit *units);
