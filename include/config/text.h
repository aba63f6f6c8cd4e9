/* Log lines and error messages, built without allocating. Any thread. */
#pragma once

#include "base/bytes.h"

/* Zeroed is empty. What does not fit is cut off. */
struct text {
    char data[900]; /* the broker cuts log lines at 1,000 bytes */
    size_t size;
};

void text_add(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Adds a user's text, shortened, with control characters and invalid UTF-8 written as \xNN. */
void text_add_escaped(struct text *text, struct bytes written);

/* Whether this is UTF-8 without control characters, as MQTT asks of a topic. */
bool text_is_printable(struct bytes written);

/* How many edits turn one name into the other, ignoring letter case. SIZE_MAX for a long name. */
size_t text_distance(struct bytes a, struct bytes b);

/* The size of the white space character at `at`, or 0. No-break spaces count, as they come along
 * when a line is copied from a web page. */
size_t text_space_at(const char *at);
