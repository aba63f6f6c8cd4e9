/* `roomstate dump`. The main thread. */
#pragma once

#include <stdbool.h>

/* Prints the stored rooms that match the topic filter, sorted. False, having complained, on
 * failure. */
bool dump(const char *store_path, const char *filter);
