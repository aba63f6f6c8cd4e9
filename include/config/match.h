/* Matches topics against templates, and compares templates. Here a capture matches any text,
 * whatever its number. Any thread. */
#pragma once

#include "config/template.h"

/* Takes time in proportion to the text. */
bool level_matches(const struct level *level, struct bytes text);
bool template_matches(const struct template *template, struct bytes topic);

/* Whether some text matches both. */
bool levels_overlap(const struct level *a, const struct level *b);
bool templates_overlap(const struct template *a, const struct template *b);

/* Whether they have the same text, with captures in the same places. */
bool templates_alike(const struct template *a, const struct template *b);

/* Whether `wide` matches every topic that `narrow` does. */
bool filter_covers(const struct template *wide, const struct template *narrow);
