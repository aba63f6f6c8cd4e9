/* A room's pending log: updates that have been accepted, but not yet joined into its state.
 *
 * Between two updates to one room, the broker pushes the room's state out of the processor's cache.
 * Appending to a log touches far less memory, and joining many updates at once leaves out all that
 * later ones overwrite. room/flush.h empties it. The broker's thread. */
#pragma once

#include "fold/fold.h"
#include "room/room.h"

/* Only updates of one kind wait together. So what a fold reads from the state is never outdated by
 * the log. */
enum pending_kind {
    PENDING_ALONE, /* it is flushed at once */
    PENDING_BYTES,
    PENDING_PATCHES,
    PENDING_OWN_VALUES,
    PENDING_CONTRIBUTIONS,
};

struct pending_log {
    uint32_t capacity;
    uint32_t changes_size;
    uint32_t last_contribution; /* where it starts */
    uint32_t limit;             /* up to this size, nothing in it can be refused */
    uint32_t recorded;          /* how much of it the journal has */
    uint64_t serial;            /* its place among the unrecorded logs; 0 if it is not one */
    struct author author;       /* as it was when the log began */
    nanos unrecorded_since;
    struct room *room;
    TAILQ_ENTRY(pending_log) link;
    char bytes[]; /* changes, then contributions */
};

/* Connections are told apart by a hash of so many values. */
#define WRITER_SLOTS 4096

/* All logs. It owns them. */
struct pending_logs {
    TAILQ_HEAD(, pending_log) unrecorded; /* oldest first */
    size_t unrecorded_count;
    size_t capacity; /* of all logs */
    uint64_t last_serial;
    uint64_t newest_written[WRITER_SLOTS]; /* the serial of the newest log that each wrote to */
};

struct pending_contribution {
    struct contribution contribution;
    const struct block *block;
    struct field field;
    bool is_update; /* from a client, where a disconnect is not */
    bool retained;
};

void pending_init(struct pending_logs *logs);

/* For a room that has none. The caller sets `limit` and `author`. This and the
 * next two give false when out of memory, and change nothing then. */
bool pending_begin(struct pending_logs *logs, struct room *room, enum pending_kind kind);

/* Changes come before any contribution. */
bool pending_add_changes(struct pending_logs *logs, struct room *room, struct bytes changes);
bool pending_add_contribution(struct pending_logs *logs, struct room *room,
                              const struct pending_contribution *item);

/* What a contribution adds to the log's size, beyond its field's keys and its value. */
#define CONTRIBUTION_OVERHEAD 32

/* Asks for the memory that appending will write to, so that it arrives while the payload is parsed.
 */
__attribute__((always_inline)) static inline void pending_prefetch(const struct room *room)
{
    if (room->pending) {
        const char *end = room->pending->bytes + room->pending_size;
        __builtin_prefetch(room->pending, 1);
        __builtin_prefetch(end, 1);
        __builtin_prefetch(end + 64, 1);
        __builtin_prefetch(end + 128, 1);
    }
}

/* The changes from that place on. */
static inline struct bytes pending_changes(const struct pending_log *log, size_t from)
{
    return (struct bytes){log->bytes + from,
                          from < log->changes_size ? log->changes_size - from : 0};
}

/* Reads the contribution at `*at`, which is not before `changes_size`, and moves on. It borrows
 * from the log. False at the end. */
bool pending_read(const struct pending_log *log, size_t *at, struct pending_contribution *item);

/* Whether the log's last contribution went to this field. */
bool pending_ends_at(const struct pending_log *log, struct field field);

/* Frees the room's log, if it has one. */
void pending_end(struct pending_logs *logs, struct room *room);

/* The log has taken an update from this connection, which the journal lacks so far. */
void pending_note_unrecorded(struct pending_logs *logs, struct pending_log *log,
                             const void *connection, nanos now);
void pending_note_recorded(struct pending_logs *logs, struct pending_log *log);

/* The oldest unrecorded log, unless it is newer than all that the connection wrote to. Or NULL. */
struct pending_log *pending_oldest_of(const struct pending_logs *logs, const void *connection);
