/* Updates that a busy room has accepted but not yet joined.
 *
 * Between two updates to one room the broker has pushed the room's nodes out of the processor's
 * cache, and fetching them costs more than all the rest. So updates wait in a row and are joined
 * together, at the latest when the state is read. A room has one row of patches (patch_row.h), or
 * a row of contributions for each of a few fields (field_row.h).
 *
 * An update that nobody is told of also waits a little for the journal, so that what later ones
 * make needless never reaches the disk. The broker's thread.
 */
#pragma once

#include "rooms/rooms.h"

/* A row's weight is how many bytes of changes would add as much to its room, at worst. */
#define USUAL_ROW_WEIGHT ((size_t)1536)

struct row;

/* Both give false when out of memory, and what they could not do still waits. */
struct row_kind {
    bool (*record)(struct rooms *rooms, struct row *row);
    bool (*join)(struct rooms *rooms, struct row *row); /* after `record`; may be NULL */
};

/* It stands first in what its kind keeps. The room owns it. */
struct row {
    struct row *next;
    const struct row_kind *kind;
    nanos unrecorded_since; /* 0: all is recorded, and it is not in `rooms->unrecorded` */
    TAILQ_ENTRY(row) link;
    struct room *room;
    size_t weight;
    const char *tail; /* where the next update will be read or written */
};

/* Whether an open room may have another row: a frame must be coming that will join it, and the
 * limits must be so far that nothing in the row could be refused. */
bool backlog_may_grow(const struct rooms *rooms, const struct room *room, size_t weight);

/* Adds a row of `size` bytes, of which only the start is set, to a room that is open. NULL without
 * memory. */
void *backlog_add_row(struct rooms *rooms, struct room *room, const struct row_kind *kind,
                      size_t size, size_t weight);

/* The row has taken an update of our own. */
void backlog_note(struct rooms *rooms, struct row *row, struct change_header header);

/* Records and joins what waits. False when out of memory; it then still waits. */
bool backlog_join(struct rooms *rooms, struct room *room);

/* For a room whose state is being dropped. */
void backlog_discard(struct rooms *rooms, struct room *room);

/* When the oldest update came that has no record yet, or NEVER. */
nanos backlog_unrecorded_since(const struct rooms *rooms);

/* Records the row that has waited longest. False if none waits for that. */
bool backlog_record_oldest(struct rooms *rooms);
