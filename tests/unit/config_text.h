/* A config from text with one "NAME VALUE" a line, for the unit tests and the fuzzers. */
#pragma once

#include "config/config.h"

#define CONFIG_TEXT_MAX_SIZE 16384
#define CONFIG_TEXT_MAX_LINES 512

/* Allocates only what config_parse does. What is past the limits is cut off. */
static inline struct config *config_of_bytes(struct bytes text, struct problem *problem)
{
    static char copy[CONFIG_TEXT_MAX_SIZE];
    static struct config_line lines[CONFIG_TEXT_MAX_LINES];
    size_t size = text.size < sizeof copy ? text.size : sizeof copy - 1;
    memcpy(copy, text.data, size);
    copy[size] = '\0';
    size_t count = 0;
    for (char *rest = copy; rest && count < CONFIG_TEXT_MAX_LINES;) {
        char *value = strsep(&rest, "\n");
        char *name = strsep(&value, " ");
        if (*name) {
            lines[count++] = (struct config_line){.name = name, .value = value ? value : ""};
        }
    }
    struct config *config = config_parse(lines, count, problem);
    memset(copy, '?', size); /* so that a config that borrowed from its lines goes wrong */
    return config;
}
