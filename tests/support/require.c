#include "support/require.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void (*failure_handler)(void);

void give_up_through(void (*handler)(void))
{
    failure_handler = handler;
}

void give_up(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    if (failure_handler) {
        failure_handler();
    }
    exit(1);
}
