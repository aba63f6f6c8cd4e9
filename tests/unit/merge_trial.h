/* One room that is given payloads, next to the model. For the property test and the fuzzer. */
#pragma once

#include "support/model.h"
#include "unit/core.h"

struct merge_trial {
    struct core *core;
    struct core *unread; /* gets the same, but is read only at the end, so its changes pile up */
    json_t *model;       /* NULL while the state is no object */
    bool keep_nulls;
    bool is_beyond_jansson;
};

struct merge_trial merge_trial_begin(bool keep_nulls);

/* These return what went wrong, or NULL. An empty payload is retained, and so deletes the room. */
const char *merge_trial_update(struct merge_trial *trial, struct bytes payload);
const char *merge_trial_end(struct merge_trial *trial);
