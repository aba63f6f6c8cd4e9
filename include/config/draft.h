/* The steps from lines to a config: draft_read sorts the lines into scopes, draft_complete works
 * out what holds for each block, conflicts_check compares the blocks, and config.c copies the
 * result into its final form. All of it lives in the config's arena. One thread at a time.
 *
 * Each step returns false with a problem, or with the arena's `failed` set.
 */
#pragma once

#include "config/arena.h"
#include "config/config.h"
#include "config/options.h"

/* NULL where an option has no value. */
struct scope {
    struct setting *of[OPTION_COUNT];
};

struct draft_block {
    struct scope written; /* under its `room` line */
    struct scope settled; /* with its room's options and the defaults */
    struct template *filter;
    struct template *state_topic;
    struct template *field;
    const struct fold *fold;
    const struct draft_block *first_of_room;
};

struct draft {
    struct arena *arena;
    struct problem *problem; /* only while the config is being built */
    struct scope top;        /* the global options, and the defaults given for blocks */
    struct scope built_in;
    struct scope globals; /* with their defaults */
    struct draft_block *blocks;
    size_t block_count;
};

bool draft_read(struct draft *draft, const struct config_line *lines, size_t count);
bool draft_complete(struct draft *draft);
bool conflicts_check(const struct draft *draft);

/* Parses `value` and adds it to the scope, after those that a repeatable option has there. */
bool draft_add(struct draft *draft, struct scope *scope, enum option_id id, const char *value);

/* The topics of the rooms that a block feeds. */
static inline const struct template *draft_rooms(const struct draft_block *block)
{
    return block->state_topic ? block->state_topic : block->filter;
}

/* The first value that is not the option's `off` keyword, or NULL. */
static inline struct setting *scope_values(const struct scope *scope, enum option_id id)
{
    return scope->of[id] && scope->of[id]->off ? scope->of[id]->next : scope->of[id];
}

static inline char *scope_text(const struct scope *scope, enum option_id id)
{
    return scope_values(scope, id) ? scope->of[id]->text : NULL;
}

static inline size_t scope_count(const struct scope *scope, enum option_id id)
{
    size_t count = 0;
    for (const struct setting *value = scope_values(scope, id); value; value = value->next) {
        count++;
    }
    return count;
}
