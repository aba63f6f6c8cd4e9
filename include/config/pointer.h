/* JSON Pointers that name members of a state, and may match keys by their start. They never change
 * once the config is built, so any thread may read them. */
#pragma once

#include "base/bytes.h"

/* From the top of the state, as unescaped keys. */
struct pointer {
    struct pointer_step {
        struct bytes key;
        bool is_prefix; /* matches every key that starts with `key` */
    } * steps;
    size_t count;
};

struct pointer_list {
    struct pointer *items;
    size_t count;
};
