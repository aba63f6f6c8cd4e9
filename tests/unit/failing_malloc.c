#include "unit/failing_malloc.h"

#include <errno.h>
#include <stddef.h>

static long countdown = -1;

void failing_malloc_arm(long successes)
{
    countdown = successes;
}

bool failing_malloc_disarm(void)
{
    bool failed = countdown < 0;
    countdown = -1;
    return failed;
}

static bool fails_now(void)
{
    bool fails = countdown >= 0 && countdown-- == 0;
    errno = fails ? ENOMEM : errno;
    return fails;
}

#define WRAP(name, parameters, arguments)                                                          \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        return fails_now() ? NULL : __real_##name arguments;                                       \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(strdup, (const char *text), (text))
WRAP(strndup, (const char *text, size_t size), (text, size))
