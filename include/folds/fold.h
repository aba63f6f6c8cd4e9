/* The ways to fold an update into a state. A new fold is one file here and one row in `folds`.
 * The broker's thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct fold_input;
struct part_kind;

struct fold {
    const char *name;
    /* For folds that collect: appends to `scratch` what the update contributes, whatever the state.
     * False from this or the next, with a cause, refuses the update. */
    bool (*contribute)(struct fold_input *input);
    /* Writes the change that an update makes, or that a run of contributions does. */
    bool (*write_change)(struct fold_input *input);
    /* For folds that collect contributions: they need a `field`, and have small defaults for
     * `create` and `max_update`. Two folds of one kind may share a field. NULL for the others. */
    const struct part_kind *collects;
    bool patches;         /* takes `urgent` and `event`, and makes rooms for collecting folds */
    bool uses_keep;       /* takes `keep` */
    bool follows_clients; /* counts connections, so that no other block may write its field */
};

/* The first is the default. Ends with NULL. */
extern const struct fold *const folds[];
