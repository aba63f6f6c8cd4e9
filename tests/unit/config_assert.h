/* What the tests of options and routing share. */
#pragma once

#include "unit/config_text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Fails the test unless the text is accepted. The caller frees the config. */
static inline struct config *config_accepted(const char *text)
{
    struct problem problem;
    struct config *config = config_of_bytes(bytes_of(text), &problem);
    if (!config) {
        fail_msg("%s\nwas rejected: %s", text, problem.text);
        abort();
    }
    return config;
}

static inline struct problem config_rejected(const char *text)
{
    struct problem problem = {""};
    if (config_of_bytes(bytes_of(text), &problem)) {
        fail_msg("%s\nwas accepted", text);
    }
    return problem;
}

static inline void assert_says(const char *text, const char *part)
{
    if (!strstr(text, part)) {
        fail_msg("no \"%s\" in: %s", part, text);
    }
}
