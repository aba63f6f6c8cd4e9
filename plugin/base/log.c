#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

void log_printf(struct log log, enum severity severity, const char *format, ...)
{
    char line[900]; /* the broker cuts lines at 1,000 bytes */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    log.write(log.context, severity, line);
}
