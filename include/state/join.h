/* Applies a change to a tree, whole or not at all, at a cost in proportion to the change.
 *
 * join_prepare does everything that can fail and leaves the state looking as it did. The caller
 * may then weigh the result, and must end with join_commit or join_abort. The broker's thread.
 */
#pragma once

#include "state/tree.h"

/* Reusable; a zeroed one is ready. */
struct join {
    struct buffer steps;
    struct tree *tree;
    struct change_header header;
    bool added_nodes;
    bool grew_values;
};

enum join_result {
    JOIN_READY,
    JOIN_NO_MEMORY,
    JOIN_REPEATED_KEY, /* see change_drop_repeats */
};

/* Borrows a valid `change` until the end of the join. On failure there is nothing to abort. */
enum join_result join_prepare(struct join *join, struct tree *tree, struct bytes change);

/* What node_size of the top will be, for a change that is newer than everything in the tree. */
size_t join_size_after(const struct join *join);

/* Returns whether the tree gained anything. A deletion needs remembering only where an older
 * write can still arrive. */
bool join_commit(struct join *join, bool remember_deletions);
void join_abort(struct join *join);

/* Prepares and commits a change from any source. False when out of memory. `gained` may be NULL. */
bool join_apply(struct join *join, struct tree *tree, struct bytes change, bool remember_deletions,
                bool *gained);

void join_fini(struct join *join);
