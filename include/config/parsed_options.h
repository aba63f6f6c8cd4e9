/* The config's lines, sorted into blocks and parsed. It all lives in the config's arena, and a
 * mistake aborts the build (arena.h). One thread at a time. */
#pragma once

#include "config/lines.h"
#include "config/setting.h"
#include "config/template.h"

struct parsed_block {
    struct scope written;   /* the lines under its `room` line */
    struct scope effective; /* those, its room's options and the defaults: see defaults.h */
    struct template *filter;
    struct template *state_topic; /* or NULL */
    struct template *field;       /* or NULL */
    const struct fold *fold;
    const struct parsed_block *first_of_room; /* the first block that feeds the same rooms */
};

struct parsed_options {
    struct arena *arena;
    struct config_line *lines; /* a copy of those from mosquitto.conf */
    size_t line_count;
    struct scope top;      /* the global options, and the lines above the first block */
    struct scope built_in; /* the defaults from the table of options */
    struct scope globals;  /* the global options in effect: see defaults.h */
    struct parsed_block *blocks;
    size_t block_count;
};

/* `parsed` must be zeroed but for `arena`. `rules` may be NULL. The result has at least one block,
 * unless there is a rules file. */
void parsed_options_read(struct parsed_options *parsed, const struct config_line *lines,
                         size_t count, const struct config_lines *rules);

/* Parses `value` and adds it to the scope, after the values that a repeatable option has there. */
void parsed_options_add(struct parsed_options *parsed, struct scope *scope, enum option_id id,
                        const char *value);

/* The setting in `own`, or else the default above the first block, the built-in one, or NULL. */
struct setting *parsed_options_find(const struct parsed_options *parsed, const struct scope *own,
                                    enum option_id id);

/* The topics of the rooms that a block feeds. */
static inline const struct template *parsed_block_rooms(const struct parsed_block *block)
{
    return block->state_topic ? block->state_topic : block->filter;
}
