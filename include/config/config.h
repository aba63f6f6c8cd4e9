/* The plugin's options, parsed and checked. Read-only once built, so any thread may read it.
 *
 * config_parse takes these steps:
 *   1. parsed_options.h  sorts the lines into blocks, and parses each value
 *   2. defaults.h        works out the options that are in effect for each block
 *   3. conflicts.h       rejects blocks that contradict each other
 *   4. block.h, router.h and redis_settings.h build what the rest of the plugin reads
 */
#pragma once

#include "base/problem.h"
#include "config/block.h"
#include "config/line.h"
#include "config/redis_settings.h"

struct router;

struct config {
    struct block *blocks;
    size_t block_count;
    struct router *router;
    char *store_path; /* NULL: no store */
    char **pass_users;
    size_t pass_user_count;
    size_t max_rooms;
    size_t max_state;
    size_t max_memory;
    struct redis_settings redis;
    const struct parsed_options *parsed; /* for describe.h */
    struct arena *arena;                 /* owns everything, the config too */
};

/* Copies what it needs from `lines`. NULL, with a problem, on any mistake. */
struct config *config_parse(const struct config_line *lines, size_t count, struct problem *problem);

/* Takes NULL. */
void config_free(struct config *config);

bool config_passes_user(const struct config *config, const char *username);
