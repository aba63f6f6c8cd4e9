/* An update that has found its room, shared by update.c and the two ways on from there:
 *
 *   overwrite.c  merge and last: a patch, less its events
 *   collect.c    count, sum, recent and presence: a contribution
 *
 * Each leaves the update in the room's backlog, or has its fold write a change and joins that. What
 * returns false has set the input's cause. The broker's thread.
 */
#pragma once

#include "rooms/rooms.h"

struct attempt {
    struct rooms *rooms;
    struct room *room;
    struct tree *tree;
    struct fold_input input;
    bool is_unacknowledged;
    bool is_only_an_event;
    bool may_be_urgent;
    bool is_urgent;
};

bool attempt_overwrite(struct attempt *attempt);
bool attempt_collect(struct attempt *attempt);

/* The rest works on the change in `rooms->change`. */

bool attempt_spares_presence(const struct attempt *attempt);

/* Joins and records it, if the limits allow. No backlog may bear on what it writes. */
bool attempt_join(struct attempt *attempt);

/* Swaps in a rewritten one, which was put in `rooms->spare`. */
bool attempt_take_rewrite(struct attempt *attempt);
bool attempt_drop_repeats(struct attempt *attempt);
