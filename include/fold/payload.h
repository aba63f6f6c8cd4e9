/* Reading a payload, for the folds that share the rules. Each gives false with a cause if the
 * update is refused. The broker's thread. */
#pragma once

#include "fold/fold.h"

/* Appends the payload as one compact JSON value. Other text is put in quotes, or refused if it
 * `must_be_json`. */
bool payload_put_value(const struct fold_input *input, bool must_be_json, struct buffer *out);

/* Appends the change for a payload that goes to a field or is an object, with the options of
 * state/patch.h. */
bool payload_put_patch(const struct fold_input *input, unsigned options);

/* Appends the change that makes the payload's bytes the whole state. */
bool payload_put_bytes(const struct fold_input *input, bool replaces_members);

/* Appends the change for an empty payload. */
bool payload_put_deletion(const struct fold_input *input);

/* Whether the change for this payload depends on what the state has at a field that nests. */
bool payload_reads_state(struct bytes payload);
