/* The table of options, and the values that it allows. Any thread. */
#pragma once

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

/* Whether an option is set per block, once for all the blocks of a room, or once for the plugin. */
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
    const char *form;     /* describes the allowed text, for messages */
    const char *off;      /* the keyword that turns the option off, such as `none` */
    const char *built_in; /* the default, if it does not depend on other options */
    const char *joiner;   /* if an unquoted value holds this, it is several on one line */
    enum option_owner owner;
    enum option_need need;
    bool repeatable;
    bool adds; /* a block's lines add to the defaults, and `off` only drops those */
    bool secret;
};

extern const struct option options[OPTION_COUNT];

/* Ignores letter case. NULL if there is none. */
const struct option *option_named(struct bytes name);

/* NULL if no name is near enough for a typo. */
const struct option *option_nearest(struct bytes name);

/* Whether a value may hold a password, and so stays out of the log. */
bool option_hides(const struct option *option, const char *value);
