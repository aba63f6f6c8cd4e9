/* Reads a capture, which is what `mosquitto_sub -F '%U %r %x %t'` prints:
 *
 *   1799076829.416021337 1 7b2261223a317d room/1
 *
 * That is the time, the retain flag, the payload in hexadecimal, which may be empty, and the topic,
 * which may hold spaces. The main thread. */
#pragma once

#include "base/bytes.h"
#include "base/nanos.h"

#include <stdio.h>

struct captured {
    uint64_t line; /* from 1 */
    nanos time;    /* since 1970 */
    bool retained;
    struct bytes payload;
    const char *topic;
};

/* Zero it, then set `file`, which it borrows. */
struct capture {
    FILE *file;
    bool has_mistake;
    uint64_t line_count;
    char *line;
    size_t capacity;
};

/* Reads the next message, which is valid until the next call. False at the end. It complains of
 * each bad line and passes over it. That, or a failed read, sets `has_mistake`. */
bool capture_next(struct capture *capture, struct captured *message);

void capture_fini(struct capture *capture);

/* Says on standard error why the message was refused. */
void capture_report_refusal(const struct captured *message, const char *cause);
