/* A `room` line and the options under it, in the form that updates use. Read-only once built, so
 * any thread may read it. */
#pragma once

#include "config/room_rule.h"

struct fold;
struct parsed_options;

struct block {
    char *filter;
    struct template *pattern;     /* the filter, parsed */
    struct template *state_topic; /* NULL: the update's topic */
    struct template *field;       /* NULL: the whole state */
    const struct fold *fold;
    const struct room_rule *rule;
    bool nests; /* the field has the capture of a `#` */
    bool keep_nulls;
    bool create;
    bool forward_raw;
    bool pass_words;
    size_t keep;
    size_t max_update;
    bool urgent_words; /* `urgent words`, which is not in the list below */
    struct pointer_list urgent;
    struct pointer_list events;
    struct bytes *pass_levels;
    size_t pass_level_count;
};

/* One block for each of `parsed`, in its arena. NULL on failure (see parsed_options.h). */
struct block *blocks_build(const struct parsed_options *parsed);
