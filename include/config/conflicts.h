/* Finds pairs of blocks that contradict each other. One thread at a time. */
#pragma once

#include "config/parsed_options.h"

/* For options that defaults_apply has completed. Rejects the first such pair. */
void conflicts_check(const struct parsed_options *parsed);
