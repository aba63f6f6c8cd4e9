/* UTF-8, and the escapes of JSON strings. Any thread. */
#pragma once

#include "base/buffer.h"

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

/* Whether json_put_string would do more than add the quotes. */
bool json_needs_escapes(struct bytes text);
