/* Matches a block's pointers against changes and states: for urgent members, events and presence.
 * The broker's thread. */
#pragma once

#include "config/pointer.h"
#include "fold/field.h"

enum match {
    MATCH_NONE,
    MATCH_ABOVE,  /* the path leads to a member that a pointer names */
    MATCH_MEMBER, /* it is such a member, or lies in one */
};

enum match match_path(const struct pointer_list *pointers, const struct bytes *keys, size_t depth);
enum match match_field(const struct pointer_list *pointers, struct field field);

/* Whether the field is at or under one of these that has a capture, and at none that is fixed. */
bool match_is_captured(const struct pointer_list *fields, struct field field);

/* Whether the change writes one of these members, or overwrites a member above one. */
bool match_change(const struct pointer_list *pointers, struct bytes change);

/* Appends the keys and the JSON of those of these members that show. It is only for comparing. */
void match_put_shown(const struct pointer_list *pointers, const struct state *state,
                     struct buffer *out);

/* Appends changes that delete those members, all with this stamp. */
void match_put_deletions(const struct pointer_list *pointers, const struct state *state, stamp at,
                         struct buffer *out);
