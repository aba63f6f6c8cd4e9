/* Works out the options that are in effect: a block's own, then its room's, then the defaults that
 * suit it. One thread at a time. */
#pragma once

#include "config/parsed_options.h"

/* Fills in `globals`, and each block's `effective`. Rejects an option that makes no sense where it
 * stands, or that two blocks of one room set differently. */
void defaults_apply(struct parsed_options *parsed);
