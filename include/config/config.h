/* The plugin's options, parsed and checked. Read-only once built, so any thread may read it.
 *
 * config_parse takes these steps:
 *   1. parsed_options.h  sorts the lines into blocks, and parses each value
 *   2. defaults.h        works out the options that are in effect for each block
 *   3. conflicts.h       rejects blocks that contradict each other
 *   4. build.h           fills the structs that the rest of the plugin reads
 *
 * To add an option, add a row to options.def and the member that the row names.
 */
#pragma once

#include "base/problem.h"
#include "config/model.h"

/* Copies what it needs from `lines`. NULL, with a problem, on any mistake. If the lines name a
 * rules file, the result has no block yet: see load.h. */
struct config *config_parse(const struct config_line *lines, size_t count, struct problem *problem);

/* A new config from the lines that config_parse was given for `config`, and the text of a rules
 * file. It borrows nothing. NULL, with a problem, on any mistake or if the text has no block. */
struct config *config_with_rules(const struct config *config, const char *file, struct bytes text,
                                 struct problem *problem);

/* Takes NULL. */
void config_free(struct config *config);

/* NULL if no block has this id. */
const struct block *config_find_block(const struct config *config, uint64_t id);

bool config_passes_user(const struct config *config, const char *username);

/* Calls `say` with one line for the global options and one for each block. No secrets. */
void config_describe(const struct config *config, void (*say)(void *context, const char *line),
                     void *context);
