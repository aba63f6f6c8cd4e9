/* Redis's error replies, in words for the log. Any thread. */
#pragma once

#include "base/bytes.h"
#include "base/problem.h"

/* Whether the text of an error reply holds `words`. */
bool error_mentions(struct bytes error, const char *words);

/* One cause always reads the same, whichever command met it. The result is printable ASCII and
 * holds nothing of `password`, which may be NULL. */
void error_explain(struct bytes error, const char *password, struct problem *cause);
