/* From a JSON merge patch (RFC 7396) to the entries of a change, in one pass. Any thread. */
#pragma once

#include "json/scan.h"

enum patch_option {
    PATCH_KEEP_NULLS = 1, /* a null is a value, not a deletion */
    PATCH_OVERWRITE = 2,  /* an object replaces what was there instead of merging into it */
};

/* Appends trimmed `text` as the entry for `key`, with the change's own stamp throughout. Keys are
 * unescaped. On failure nothing is appended. */
bool patch_put_entry(struct buffer *out, struct bytes key, struct bytes text, unsigned options,
                     struct json_error *error);
