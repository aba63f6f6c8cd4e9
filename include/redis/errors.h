/* Redis's error replies, in words for the log. Any thread. */
#pragma once

#include "base/problem.h"

/* One cause always reads the same, whichever command met it. The result is printable ASCII and
 * holds nothing of `password`, which may be NULL. Overwrites `error`. */
struct problem error_explain(char *error, const char *password);
