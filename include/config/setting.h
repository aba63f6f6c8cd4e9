/* One value of an option: reading it, and saying what it is or what is wrong with it. Any thread.
 */
#pragma once

#include "base/problem.h"
#include "config/options.h"

struct setting {
    const struct option *option;
    char *text;
    int64_t number;             /* the quantity, or the keyword's index */
    bool off;                   /* it is the option's `off` keyword */
    const struct setting *room; /* the `room` line that messages name as its block, or NULL */
    struct setting *next;       /* of a repeatable option */
};

/* Takes any quotes off `text`, in place, and fills in `number` and `off`. */
bool setting_parse(struct setting *setting, struct problem *problem);

/* Adds the value as it was understood. */
void setting_write(struct text *text, const struct setting *setting);

/* The option, its value as written and its block, for a message. */
struct text setting_cite(const struct setting *setting);

/* These set a problem that cites the setting, and return false. The second adds what is allowed. */
bool setting_reject(const struct setting *setting, struct problem *problem, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool setting_reject_value(const struct setting *setting, struct problem *problem, const char *why);
