/* Topic filters, state topics and JSON Pointers share one form: levels between slashes, each
 * literal text with captures in it. A filter is the template of the topics that it matches, so
 * `a/+` has the form of `a/{1}`.
 *
 * The capture of a `#`, the "rest", is a level of its own, and stands for zero or more levels.
 * Templates live in an arena and never change, so any thread may read them.
 */
#pragma once

#include "base/bytes.h"

#define MAX_CAPTURES 16

struct setting;

/* Some text, then a capture; the last piece of a level is text only. So `floor-{2}` is the pieces
 * ("floor-", capture 1) and (""). */
struct piece {
    struct bytes text;
    size_t capture; /* from 0 */
};

struct level {
    struct piece *pieces;
    size_t capture_count; /* one less than there are pieces */
};

struct template
{
    struct level *levels;
    size_t count;
    size_t rest;          /* the index of the level that is the rest, or `count` if none is */
    size_t capture_count; /* in all levels */
};

enum template_syntax {
    SYNTAX_FILTER,
    SYNTAX_TOPIC,
    SYNTAX_POINTER,
};

/* Parses the setting's text, or rejects it. Captures refer to `filter`; without one there may be
 * none. */
struct template *template_parse(const struct setting *setting, enum template_syntax syntax,
                                const struct template *filter);

static inline bool template_has_rest(const struct template *template)
{
    return template->rest < template->count;
}

static inline bool template_starts_with_dollar(const struct template *template)
{
    struct bytes first = template->levels[0].pieces[0].text;
    return first.size && first.data[0] == '$';
}
