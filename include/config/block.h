/* A `room` line and the options under it, in the form that updates use. Read-only once built, so
 * any thread may read it. */
#pragma once

#include "base/nanos.h"
#include "config/pointer.h"

enum retain_mode {
    RETAIN_TRUE,
    RETAIN_FALSE,
    RETAIN_FOLLOW,
};

/* The options of a room, which all the blocks that feed it share. */
struct room_rule {
    nanos interval;
    nanos delay;
    nanos expire; /* 0: never */
    int qos;
    enum retain_mode retain;
    bool skip_unchanged;
    /* The fields of its presence blocks. A key with a capture is a prefix. */
    struct pointer_list presence_fields;
    struct pointer_list events; /* of all its blocks */
};

struct name_list {
    struct bytes *items;
    size_t count;
};

struct block {
    uint64_t id; /* the same in another config while filter, state topic, fold and field are */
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
    struct name_list pass_levels;
};
