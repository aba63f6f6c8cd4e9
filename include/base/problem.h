/* One line that tells a person what went wrong. Any thread. */
#pragma once

#include <stdbool.h>

struct problem {
    char text[640];
};

/* Always returns false, so that a failing function can end with `return problem_set(...)`. */
bool problem_set(struct problem *problem, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline bool problem_no_memory(struct problem *problem)
{
    return problem_set(problem, "out of memory");
}
