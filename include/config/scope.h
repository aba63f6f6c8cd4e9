/* The settings of one block, of the defaults or of the whole plugin. Any thread. */
#pragma once

#include "config/setting.h"

/* NULL where an option has no value. */
struct scope {
    struct setting *of[OPTION_COUNT];
};

/* The first value that is not the option's `off` keyword, or NULL. */
static inline struct setting *scope_values(const struct scope *scope, enum option_id id)
{
    struct setting *value = scope->of[id];
    while (value && value->off) {
        value = value->next;
    }
    return value;
}

static inline char *scope_text(const struct scope *scope, enum option_id id)
{
    return scope_values(scope, id) ? scope_values(scope, id)->text : NULL;
}

static inline int64_t scope_number(const struct scope *scope, enum option_id id)
{
    return scope->of[id] ? scope->of[id]->number : 0;
}

static inline size_t scope_count(const struct scope *scope, enum option_id id)
{
    size_t count = 0;
    for (const struct setting *value = scope_values(scope, id); value; value = value->next) {
        count++;
    }
    return count;
}
