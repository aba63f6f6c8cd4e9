/* The config as it was understood, for the log. Any thread. */
#pragma once

#include "config/config.h"

/* Calls `say` with one line for the global options and one for each block. No secrets. */
void config_describe(const struct config *config, void (*say)(void *context, const char *line),
                     void *context);
