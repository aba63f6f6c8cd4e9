/* JSON as devices write it. The scanner validates and never converts: numbers and strings stay
 * the bytes that they were. Only keys are unescaped. Any thread. */
#pragma once

#include "base/buffer.h"

struct json_error {
    const char *what;
    const char *at;
    bool is_limit; /* the text may well be JSON, but is too deep, or memory ran out */
};

enum json_patch_option {
    JSON_KEEP_NULLS = 1, /* a null is a value, not a deletion */
    JSON_OVERWRITE = 2,  /* an object replaces what was there instead of merging into it */
};

/* Drops a BOM, white space around the text and NULs after it. */
struct bytes json_trim(struct bytes payload);

/* Whether the first byte after trimming is `{`. */
static inline bool json_starts_object(struct bytes payload)
{
    struct bytes text = payload.size ? json_trim(payload) : payload;
    return text.size && text.data[0] == '{';
}

/* Appends trimmed `text` as the entry for `key` of a merge patch (RFC 7396), in the form of
 * state/change.h. On failure nothing is appended. */
bool json_put_patch(struct buffer *out, struct bytes key, struct bytes text, unsigned options,
                    struct json_error *error);

/* Appends trimmed `text` without white space, and with null for nan and infinity. On failure
 * nothing is appended. */
bool json_put_compact(struct buffer *out, struct bytes text, struct json_error *error);

/* Whether json_put_compact would give back exactly this, or this is an array of such values. */
bool json_is_compact_value(struct bytes text);

/* Takes the next item from what follows the `[` of a compact array. Empty at the end. */
struct bytes json_next_item(struct reader *items);

/* The size of the well-formed UTF-8 character at `at`, which is not ASCII, or 0. */
size_t utf8_sequence_size(const char *at, const char *end);
bool utf8_is_valid(struct bytes text);

/* Keys are UTF-8, except that a surrogate that was escaped without its partner stands as three
 * bytes of its own, and is escaped again on the way out. */
bool json_key_is_valid(struct bytes key);
char *json_unescape(char *to, struct bytes inside_quotes);

/* Appends a key or UTF-8 text in quotes. */
void json_put_string(struct buffer *out, struct bytes text);
size_t json_string_size(struct bytes text);
