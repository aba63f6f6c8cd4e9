/* How deep JSON may nest, and why a text was not read. */
#pragma once

#include <stdbool.h>

/* Of a payload, and again of a field. */
#define MAX_NESTING 64

struct json_error {
    const char *what;
    const char *at;
    bool is_limit; /* the text may well be JSON, but is too deep, or memory ran out */
};
