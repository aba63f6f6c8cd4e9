/* The check for changes that come from the disk or from Redis. Any thread. */
#pragma once

#include "json/scan.h"

/* Entries within each other: the top, a field, a payload, `_value` and a share. */
#define MAX_CHANGE_DEPTH (2 * MAX_NESTING + 3)

/* Whether the bytes are exactly one well-formed change, which renders as JSON. */
bool change_is_valid(struct bytes change);
