/* The table of options, and the values that it allows. Any thread. */
#pragma once

#include "config/quantity.h"

enum option_id {
#define OPTION(id, ...) OPTION_##id,
#include "config/options.def"
#undef OPTION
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

/* The type of the struct member that gets an option's value. */
enum option_type {
    TYPE_NONE,   /* it has no member, and code reads the option by its id */
    TYPE_NUMBER, /* a bool, an enum or an integer */
    TYPE_TEXT,
    TYPE_NAMES,
    TYPE_POINTERS,
};

/* A value is a keyword if there are `words`, a quantity if there are `units`, and otherwise text.
 */
struct option {
    const char *name;
    const char *const *words; /* read them with option_word */
    const struct unit *units;
    int64_t min, max;
    const char *form;     /* describes the allowed text, for messages */
    const char *off;      /* the keyword that turns the option off, such as `none` */
    const char *built_in; /* the default, if it does not depend on other options */
    const char *joiner;   /* if an unquoted value holds this, it is several on one line */
    size_t offset, size;  /* of its member in struct block, room_rule or config, by `owner` */
    enum option_type type;
    enum option_owner owner;
    enum option_need need;
    bool repeatable;
    bool adds; /* a block's lines add to the defaults, and `off` only drops those */
    bool secret;
    bool is_rule; /* an option of the plugin that goes with the blocks into a rules file */
};

extern const struct option options[OPTION_COUNT];

/* NULL past the last keyword. A keyword stands for its index. */
const char *option_word(const struct option *option, size_t index);

/* Ignores letter case. NULL if there is none. */
const struct option *option_named(struct bytes name);

/* NULL if no name is near enough for a typo. */
const struct option *option_nearest(struct bytes name);

/* Whether a value may hold a password, and so stays out of the log. */
bool option_hides(const struct option *option, const char *value);
