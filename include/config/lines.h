/* Splits the text of a rules file into config lines. No I/O. Any thread. */
#pragma once

#include "base/problem.h"
#include "config/model.h"

#define MAX_RULES_SIZE ((size_t)256 << 10)

/* Zeroed is empty. */
struct config_lines {
    struct config_line *items; /* they point into `text`, and borrow the file's name */
    size_t count;
    char *text;
};

/* Takes names with or without `plugin_opt_`, and skips comments and blank lines. Whether a name is
 * known is for config_parse to say. False, with a problem and empty `lines`, if this is no text. */
bool config_lines_split(struct config_lines *lines, const char *file, struct bytes text,
                        struct problem *problem);

void config_lines_free(struct config_lines *lines);
