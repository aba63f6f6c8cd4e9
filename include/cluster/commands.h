/* The Redis commands that the cluster uses, its scripts and its keys. Each function appends
 * the words of one command to a link message's body. Any thread. */
#pragma once

#include "base/nanos.h"
#include "cluster/wire.h"

/* A deletion is remembered for so long. */
#define DELETION_MEMORY HOUR
/* Heartbeats keep batches closer than this, so a longer step is an outage or a jump of the clock.
 */
#define MAX_CLOCK_STEP (3 * SECOND)

enum command {
    COMMAND_TIME,   /* -> Redis's seconds and microseconds, the last batch's clock, a lineage */
    COMMAND_APPEND, /* -> 1 if Redis is full, else 0; then, unless it refused the batch, the new
                       entry's id, the id that the Stream began with, and the clock's last jump */
    COMMAND_FIRST,  /* -> the first entry */
    COMMAND_SCAN,   /* -> the next cursor, then topics and snapshots */
    COMMAND_READ,   /* -> the Stream's key, then entries: an id, then fields and values */
    COMMAND_TIDY,   /* -> 1, or 0 if this broker's view is out of date */
    COMMAND_BEQUEATH,
    COMMAND_KINDS,
};

/* Some words of a command, gathered before the command itself. */
struct words {
    struct buffer buffer;
    size_t count;
};

void words_clear(struct words *words);

/* The rooms that one batch claims. */
struct claims {
    struct words keys;
    struct words limits;
};

/* The claim wins if the room's shared last-frame time is at most `limit`. */
void claims_add(struct claims *claims, const char *prefix, struct bytes topic, stamp limit);

/* The rooms that one tidy call saves. */
struct snapshots {
    struct words living;
    struct words deleted;
    struct words deleted_keys;
};

void snapshots_add(struct snapshots *snapshots, const char *prefix, struct bytes topic,
                   struct bytes snapshot, bool is_deleted);

/* With `inherits`, it also takes a lineage that was bequeathed, if there is one. */
void command_time(struct buffer *out, const char *prefix, bool inherits);
void command_bequeath(struct buffer *out, const char *prefix, uint64_t bequest);
/* A full Redis takes the batch only if it `is_forced`. */
void command_append(struct buffer *out, const char *prefix, struct bytes batch, stamp clock,
                    const struct claims *claims, bool is_forced);
void command_first(struct buffer *out, const char *prefix);
void command_scan(struct buffer *out, const char *prefix, struct bytes cursor, size_t count);
void command_read(struct buffer *out, const char *prefix, struct stream_id after);

/* The snapshots were taken at `position`. Entries before `trim_to` go. */
void command_tidy(struct buffer *out, const char *prefix, struct stream_id position,
                  struct stream_id trim_to, stamp clock, const struct snapshots *snapshots);
