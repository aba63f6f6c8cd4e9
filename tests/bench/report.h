/* The table: each row goes to standard output and to a file of tab-separated values. Main thread.
 */
#pragma once

#include <stdbool.h>

/* Zeroed, it is no target. */
struct target {
    double least;
    double most;
};

struct row {
    /* Short, without spaces: what ONLY matches. */
    const char *name;
    const char *what;
    const char *unit;
    double value;
    /* If not 0, the target is for the ratio of `value` to this. */
    double base;
    struct target target;
};

/* Prints the heading and starts the file anew. */
void report_open(const char *path);
void report(struct row row);
void report_failure(const char *name);
