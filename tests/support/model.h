/* The states that updates must lead to, on jansson and sharing no code with the plugin. The unit
 * tests, the end-to-end tests, the benchmark and the soak all hold its results to this. */
#pragma once

#include "base/bytes.h"

#include <jansson.h>

/* NULL if jansson cannot read it. Every number becomes a real, so that 1 equals 1.0. */
json_t *model_load(struct bytes text);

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

#define MODEL_KEEP 3

#define MODEL_LIVE_BLOCK(input, options)                                                           \
    "plugin_opt_room live/+/" input "\nplugin_opt_state_topic live/{1}\n" options
#define MODEL_FIELD_BLOCK(input, fold, field)                                                      \
    MODEL_LIVE_BLOCK(input, "plugin_opt_create true\nplugin_opt_fold " fold                        \
                            "\nplugin_opt_field " field "\n")

/* The blocks that model_publish follows: every fold feeds live/ID, and plain/ID is a `last` room.
 */
#define MODEL_BLOCKS                                                                               \
    MODEL_LIVE_BLOCK("info", "")                                                                   \
    MODEL_FIELD_BLOCK("note/+", "last", "/notes/{2}")                                              \
    MODEL_FIELD_BLOCK("like", "count", "/likes")                                                   \
    MODEL_FIELD_BLOCK("risk", "count", "/risked")                                                  \
    MODEL_FIELD_BLOCK("tip", "sum", "/tips")                                                       \
    MODEL_FIELD_BLOCK("here", "presence", "/viewers")                                              \
    MODEL_FIELD_BLOCK("chat", "recent", "/chat")                                                   \
    "plugin_opt_keep 3\nplugin_opt_room plain/+\nplugin_opt_fold last\n"

/* The caller releases both. */
struct model {
    json_t *rooms;   /* states, by topic */
    json_t *present; /* by client, the topics of the rooms in which it is present */
};

struct model model_new(void);
/* Applies an update to one of MODEL_BLOCKS. Its payload is JSON or empty. */
void model_publish(struct model *model, int client, const char *topic, const char *payload);
void model_disconnect(struct model *model, int client);
