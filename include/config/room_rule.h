/* The options of a room, which all the blocks that feed it share. Read-only, so any thread. */
#pragma once

#include "base/nanos.h"
#include "config/pointer.h"

enum retain_mode {
    RETAIN_TRUE,
    RETAIN_FALSE,
    RETAIN_FOLLOW,
};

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
