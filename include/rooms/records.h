/* What the rooms tell a store, and what they make of it at the next start. No I/O.
 *
 *   record = kind, sized topic, then by kind:
 *            129, 130  sized change, time   made here, made elsewhere
 *            3         status, sized state  replaces the room; an empty state forgets it
 *            4         status               after a frame or an event
 *   status = varint seq, varint unshared_since, byte: 2, plus 1 if a frame is owed; time
 *   time   = u64: the room's last update on the store's clock, or 0
 *
 * Format 1 has no times: its changes have the kinds 1 and 2, and its status byte lacks the 2. Such
 * a room counts as updated when it is restored.
 *
 * Replaying records over a room that was saved later than they were written changes nothing in
 * the end, as changes are joined. The broker's thread.
 */
#pragma once

#include "rooms/rooms.h"

/* These append to `rooms->records` and list the room as unsaved, if `rooms->recording`. */
void record_change(struct rooms *rooms, struct room *room, struct bytes change, bool is_own);
void record_state(struct rooms *rooms, struct room *room, struct bytes state);
void record_status(struct rooms *rooms, struct room *room);

/* For a change that could not be recorded for lack of memory: the journal now has a hole. */
void record_failure(struct rooms *rooms, struct room *room);

/* Takes the first unsaved room off the list and appends its sized topic, then its sized status
 * and state, which are empty if it is to be deleted. False, changing nothing, without memory. */
bool records_save_next(struct rooms *rooms, struct buffer *out);

/* Puts a room from records_save_next back on the list, as saving it failed. False without memory.
 */
bool records_unsave(struct rooms *rooms, struct bytes topic, struct bytes saved);

/* The store's clock, which runs with `rooms->now`. Set it before restoring any room. */
nanos records_clock(const struct rooms *rooms);
void records_set_clock(struct rooms *rooms, nanos clock);

/* What the next run is to know of this one's writer: all of it, or only a lineage (state/parts.h).
 * That run gives it back before it restores any room. */
uint64_t records_next_writer(const struct rooms *rooms);
void records_restore_writer(struct rooms *rooms, uint64_t saved);

enum restore_result {
    RESTORE_OK,
    RESTORE_DAMAGED,
    RESTORE_NO_MEMORY,
};

/* At start: every saved room, then the records in order, then records_resume. */
enum restore_result records_restore(struct rooms *rooms, struct bytes topic, struct bytes saved);
enum restore_result records_replay(struct rooms *rooms, struct bytes records);

/* Queues the restored rooms and begins recording. Returns how many have no rule. */
size_t records_resume(struct rooms *rooms);
