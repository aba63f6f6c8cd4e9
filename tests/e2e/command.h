/* Runs the roomstate command, which is in the folder that BUILD names. For the main thread. */
#pragma once

#include "e2e/harness.h"

/* The strings are texts (support/text.h). */
struct outcome {
    int status;
    const char *out, *err;
};

const char *command_program(void);

/* `input` is standard input, and the arguments are read by the shell. Requires that it did not
 * crash. */
struct outcome command_run(const char *input, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Requires exit status 0 and gives standard output. */
const char *command_output(struct outcome outcome);

/* Requires exit status 1, no output, and one line on standard error that holds the piece. */
void command_fails_with(struct outcome outcome, const char *piece);

/* A line of a capture, so many seconds after its start. */
const char *captured(double seconds, bool retained, const char *topic, const char *payload);

/* The path of a new file with these contents. */
const char *file_with(const char *contents);
