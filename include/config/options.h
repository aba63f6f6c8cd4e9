/* The table of options, and the values that it allows. Any thread. */
#pragma once

#include "base/problem.h"
#include "config/quantity.h"

enum option_id {
    OPTION_ROOM,
    OPTION_STATE_TOPIC,
    OPTION_FOLD,
    OPTION_FIELD,
    OPTION_PASS_LEVEL,
    OPTION_WORDS,
    OPTION_NULLS,
    OPTION_KEEP,
    OPTION_CREATE,
    OPTION_MAX_UPDATE,
    OPTION_URGENT,
    OPTION_EVENT,
    OPTION_RAW,
    OPTION_INTERVAL,
    OPTION_DELAY,
    OPTION_QOS,
    OPTION_RETAIN,
    OPTION_UNCHANGED,
    OPTION_EXPIRE,
    OPTION_STORE,
    OPTION_PASS,
    OPTION_PASS_USER,
    OPTION_MAX_ROOMS,
    OPTION_MAX_STATE,
    OPTION_MAX_MEMORY,
    OPTION_REDIS,
    OPTION_REDIS_PREFIX,
    OPTION_REDIS_SENTINEL,
    OPTION_REDIS_MASTER,
    OPTION_REDIS_PASSWORD_FILE,
    OPTION_REDIS_CAFILE,
    OPTION_REDIS_CERTFILE,
    OPTION_REDIS_KEYFILE,
    OPTION_COUNT,
};

enum option_owner {
    OWNER_BLOCK,
    OWNER_ROOM,
    OWNER_PLUGIN,
};

/* What must be true of a block, or of the plugin, for an option to make sense there. */
enum option_need {
    NEEDS_NOTHING,
    NEEDS_PASSABLE_LEVEL,
    NEEDS_STATE_TOPIC,
    NEEDS_WRITING_FOLD,
    NEEDS_KEEPING_FOLD,
    NEEDS_REDIS,
};

/* A value is a keyword if there is `word`, a quantity if there are `units`, and otherwise text. */
struct option {
    const char *name;
    const char *(*word)(size_t index); /* NULL past the last */
    const struct unit *units;
    int64_t min, max;
    const char *form;     /* what text is allowed */
    const char *off;      /* the keyword that asks for nothing */
    const char *built_in; /* the default, if it does not depend on other options */
    const char *joiner;   /* in an unquoted value, a sign that several were put on one line */
    enum option_owner owner;
    enum option_need need;
    bool repeatable;
    bool secret;
};

extern const struct option options[OPTION_COUNT];

/* One value of an option. */
struct setting {
    const struct option *option;
    char *text;
    int64_t number; /* the quantity, or the keyword's index */
    bool off;
    const struct setting *room; /* the `room` line above it, if any and if it matters */
    struct setting *next;       /* of a repeatable option */
};

/* Ignores letter case. NULL if there is none. */
const struct option *option_named(struct bytes name);

/* NULL if no name is near enough for a typo. */
const struct option *option_nearest(struct bytes name);

/* Whether a value may hold a password, and so stays out of the log. */
bool option_hides(const struct option *option, const char *value);

/* Fills in `number` and `off` from `option` and `text`. */
bool setting_parse(struct setting *setting, struct problem *problem);

/* Adds the value as it was understood. */
void setting_write(struct text *text, const struct setting *setting);

/* The option, its value as written and its block, for a message. */
struct text setting_cite(const struct setting *setting);

/* These set a problem that cites the setting, and return false. The second adds what is allowed. */
bool setting_reject(const struct setting *setting, struct problem *problem, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool setting_reject_value(const struct setting *setting, struct problem *problem, const char *why);
