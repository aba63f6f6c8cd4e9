/* What the command writes. Users' text is written with control characters and invalid UTF-8 as
 * \xNN, so that it keeps to its line and cannot steer a terminal. The main thread. */
#pragma once

#include "base/bytes.h"
#include "base/log.h"

/* Writes "TOPIC PAYLOAD" and a newline to standard output. */
void print_message(struct bytes topic, struct bytes payload);

/* Whether writing to standard output has failed, so that there is no use in going on. */
bool print_has_failed(void);

/* Flushes standard output. False, having complained, if any of it was lost. */
bool print_finish(void);

/* Writes "roomstate: " and the line to standard error. Always false. */
bool complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For a `struct log`: complains of warnings, and drops notices. */
void print_warning(void *unused, enum severity severity, const char *line);
