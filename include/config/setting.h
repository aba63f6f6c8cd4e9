/* The values of options: reading one, and saying what it is or what is wrong with it. One thread at
 * a time. */
#pragma once

#include "config/arena.h"
#include "config/options.h"

struct setting {
    struct arena *arena; /* in which it lives */
    const struct option *option;
    const struct config_line *line; /* only during the build; NULL for a built-in default */
    char *text;
    int64_t number;             /* the quantity, or the keyword's index */
    bool off;                   /* it is the option's `off` keyword */
    const struct setting *room; /* the `room` line that messages name as its block, or NULL */
    struct setting *next;       /* of a repeatable option */
};

/* The settings of one block, of the defaults or of the whole plugin. NULL where there is none. */
struct scope {
    struct setting *of[OPTION_COUNT];
};

/* Takes any quotes off `text`, in place, and fills in `number` and `off`. */
void setting_parse(struct setting *setting);

/* Adds the value as it was understood. */
void setting_write(struct text *text, const struct setting *setting);

/* The option, its value as written and its block, for a message. */
struct text setting_cite(const struct setting *setting);

/* These abort the build with a message that cites the setting. The second adds what is allowed. */
_Noreturn void setting_reject(const struct setting *setting, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
_Noreturn void setting_reject_value(const struct setting *setting, const char *why);

/* Rejects the value, unless `mistake` is NULL. */
void setting_check(const struct setting *setting, const char *mistake);
