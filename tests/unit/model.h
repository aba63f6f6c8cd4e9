/* JSON and RFC 7396 on jansson, sharing no code with the plugin: what its results are held to. */
#pragma once

#include "base/bytes.h"

#include <jansson.h>

/* Whether this is JSON, also where jansson could not hold its numbers or strings. */
bool model_is_json(struct bytes text);

/* Takes over `target`, which may be NULL, and returns the result. */
json_t *model_merge(json_t *target, const json_t *patch, bool keep_nulls);

/* Whether a frame's payload says what the model does, with its members in order. A NULL model is
 * a room that does not exist. */
bool model_matches(const json_t *model, struct bytes payload);

enum model_reading {
    MODEL_READ,
    MODEL_NO_OBJECT,
    MODEL_INVALID,
    MODEL_BEYOND_JANSSON, /* valid, but with 1e999, a lone surrogate or a NUL in a key */
};

/* Reads an update for `merge`. With MODEL_READ the caller owns `*patch`. */
enum model_reading model_read_update(struct bytes payload, json_t **patch);
