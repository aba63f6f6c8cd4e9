/* What the rooms tell a store: records for its journal, and which rooms it has yet to save. No I/O.
 *
 *   record = kind, sized topic, then by kind:
 *            129, 130  sized change, time   made here, made elsewhere
 *            3         status, sized state  replaces the room; an empty state forgets it
 *            4         status               after a frame or an event
 *   status = varint seq, varint unshared_since, byte: 2, plus 1 if a frame is owed; time
 *   time   = u64: the room's last update on the store's clock, or 0
 *
 * Format 1 has no times: its changes have the kinds 1 and 2, and its status byte lacks the 2.
 * room/restore.h reads both. The broker's thread.
 */
#pragma once

#include "room/room.h"

enum record_kind {
    RECORD_OWN_CHANGE = 1,
    RECORD_OTHER_CHANGE = 2,
    RECORD_STATE = 3,
    RECORD_STATUS = 4,
    RECORD_HAS_TIME = 128, /* added to a change's kind */
};

enum status_flag {
    STATUS_UNSENT = 1,
    STATUS_HAS_TIME = 2,
};

/* A zeroed one is off, and records nothing. It borrows the rooms. */
struct recorder {
    bool is_on;
    nanos clock_offset;    /* from monotonic time to the store's clock */
    struct buffer records; /* the store takes them; `failed` means that some are missing */
    struct room *first_unsaved;
    struct room *last_unsaved;
    size_t unsaved_count;
};

/* These also list the room as unsaved. */
void record_change(struct recorder *recorder, struct room *room, struct bytes change, bool is_own);
void record_state(struct recorder *recorder, struct room *room, struct bytes state);
void record_status(struct recorder *recorder, struct room *room);

/* For a change that could not be recorded for lack of memory: the journal now has a hole. */
void record_failure(struct recorder *recorder, struct room *room);

void recorder_put_status(const struct recorder *recorder, const struct room *room,
                         struct buffer *out);

void recorder_list_unsaved(struct recorder *recorder, struct room *room);
void recorder_unlist_first(struct recorder *recorder);
