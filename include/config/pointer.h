/* JSON Pointers that name members of a state, and may match keys by their start. They live in an
 * arena and never change once the config is built, so any thread may read them. */
#pragma once

#include "base/bytes.h"

struct arena;
struct template;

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

/* Appends a pointer such as `/a/button_*`. Returns NULL, or what is wrong. */
const char *pointer_list_parse(struct arena *arena, struct pointer_list *list, const char *written);

/* Appends a pointer that matches every member that `field` can name: the key `in-{1}` becomes
 * the prefix `in-`. It stops after the capture of a `#`. False when out of memory. */
bool pointer_list_add_field(struct arena *arena, struct pointer_list *list,
                            const struct template *field);
