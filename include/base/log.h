/* Where lines for the admin go. The broker's thread. */
#pragma once

enum severity {
    SEVERITY_NOTICE,
    SEVERITY_WARNING,
};

struct log {
    void (*write)(void *context, enum severity severity, const char *line);
    void *context;
};

void log_printf(struct log log, enum severity severity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
