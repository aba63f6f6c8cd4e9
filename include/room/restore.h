/* Rooms as a store saves them, and what is made of those and of the journal (room/recorder.h) at
 * the next start. No I/O.
 *
 * Replaying records over a room that was saved later than they were written changes nothing in the
 * end, as changes are joined. A room of format 1 counts as updated when it is restored.
 * The broker's thread.
 */
#pragma once

#include "room/rooms.h"

/* Takes the first unsaved room off the list and appends its sized topic, then its sized status
 * and state, which are empty if it is to be deleted. False, changing nothing, without memory. */
bool rooms_save_next(struct rooms *rooms, struct buffer *out);

/* Puts a room from rooms_save_next back on the list, as saving it failed. False without memory. */
bool rooms_unsave(struct rooms *rooms, struct bytes topic, struct bytes saved);

/* The store's clock, which runs with monotonic time. Set it before restoring any room. */
nanos rooms_store_clock(const struct rooms *rooms);
void rooms_set_store_clock(struct rooms *rooms, nanos clock);

/* What the next run is to know of this one: its run id, or only the node id (state/share.h).
 * That run gives it back before it restores any room. */
uint64_t rooms_saved_identity(const struct rooms *rooms);
void rooms_restore_identity(struct rooms *rooms, uint64_t saved);

enum restore_result {
    RESTORE_OK,
    RESTORE_DAMAGED,
    RESTORE_NO_MEMORY,
};

/* At start: every saved room, then the records in order, then rooms_resume. */
enum restore_result rooms_restore(struct rooms *rooms, struct bytes topic, struct bytes saved);
enum restore_result rooms_replay(struct rooms *rooms, struct bytes records);

/* Wakes the restored rooms and begins recording. Returns how many have no rule. */
size_t rooms_resume(struct rooms *rooms);
