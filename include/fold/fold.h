/* The ways to fold an update into a state. A new fold is one file here, named below and in
 * fold/table.c.
 *
 * `merge` and `last` parse a payload into a change. The collecting folds parse it into a
 * contribution, and later turn all the contributions to one field into one change of its shares.
 * The broker's thread. */
#pragma once

#include "base/problem.h"
#include "fold/field.h"

/* An update. Everything is borrowed for the one call. */
struct fold_input {
    struct bytes payload;
    struct change_header header;
    struct field field;
    const struct state *state; /* NULL if an update to this field was checked against it already */
    bool is_object;            /* whether the state is one */
    bool keeps_nulls;
    bool nests;       /* the field has the capture of a `#`, so one topic can hold another */
    size_t keep;      /* the length of a list */
    size_t headcount; /* this broker's clients at the field, as of this update */

    struct buffer *out;
    struct buffer *scratch;
    struct problem *cause;
};

struct contribution {
    stamp at;
    struct bytes value;
};

/* The contributions to one field. Everything is borrowed for the one call. */
struct collection {
    const struct contribution *items; /* at least one, oldest first */
    size_t count;
    stamp newest;
    struct node member; /* as it is; blank if it holds shares of another kind, or members */
    stamp floor;        /* what is older than this has been cleared there */
    struct author author;
    nanos span; /* the longest that a total adds to one span (state/total.h) */
    bool is_own_value;
    bool is_for_journal; /* the change is not joined, so it need not trim */

    stamp trim_before; /* the fold may set this, to drop older shares */
    struct buffer *out;
    struct buffer *scratch;
};

struct fold {
    const char *name;
    /* Appends a change or a contribution to `out`. False, with a cause, refuses the update. */
    bool (*parse)(const struct fold_input *input);
    /* Appends the entries of the shares that it writes. NULL unless it collects. */
    void (*collect)(struct collection *collection);
    /* A fold that collects needs a `field`, and has small defaults for `create` and `max_update`.
     * Two folds of one kind may share a field. */
    enum share_kind collects;
    bool patches;         /* merges into objects, and makes rooms for collecting folds */
    bool uses_keep;       /* takes `keep` */
    bool follows_clients; /* counts connections, so that no other block may write its field */
};

extern const struct fold fold_merge, fold_last, fold_count, fold_sum, fold_recent, fold_presence;

/* The first is the default. Ends with NULL. */
extern const struct fold *const folds[];

static inline void collection_put(const struct collection *collection, struct share_id id,
                                  struct contribution written, stamp took_over)
{
    char key[SHARE_KEY_SIZE];
    struct entry share = {.key = share_key(id, key),
                          .value = written.value,
                          .cleared = took_over,
                          .value_at = written.at,
                          .is_own_value = collection->is_own_value};
    change_put_entry(collection->out, collection->newest, &share);
}
