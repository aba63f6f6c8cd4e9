/* JSON as devices write it. The scanner validates and never converts, so numbers and strings keep
 * their bytes; JSON libraries rewrite numbers and build a tree per payload. Any thread. */
#pragma once

#include "base/buffer.h"
#include "json/error.h"

/* Drops a BOM, white space around the text and NULs after it. */
struct bytes json_trim(struct bytes payload);

/* Whether the first byte after trimming is `{`. */
static inline bool json_starts_object(struct bytes payload)
{
    struct bytes text = payload.size ? json_trim(payload) : payload;
    return text.size && text.data[0] == '{';
}

/* Appends trimmed `text` without white space, and with null for nan and infinity. On failure
 * nothing is appended. */
bool json_put_compact(struct buffer *out, struct bytes text, struct json_error *error);

/* Whether json_put_compact would give back exactly this, or this is an array of such values. */
bool json_is_compact_value(struct bytes text);

/* Takes the next item from what follows the `[` of a compact array. Empty at the end. */
struct bytes json_next_item(struct reader *items);
