/* The Redis commands that the cluster sends, and their keys. The broker's thread. */
#pragma once

#include "cluster/sync.h"

/* A deletion is remembered for so long. */
#define DELETION_MEMORY HOUR
/* Heartbeats keep batches closer than this, so a longer step is an outage or a clock's jump. */
#define MAX_CLOCK_STEP (3 * SECOND)

enum command {
    COMMAND_TIME,   /* -> Redis's seconds and microseconds, the last batch's clock, a released id */
    COMMAND_APPEND, /* -> 1 if Redis is full, else 0; then, unless it refused the batch, the new
                       entry's id, the id that the Stream began with, and the clock's last jump */
    COMMAND_FIRST,  /* -> the first entry */
    COMMAND_SCAN,   /* -> the next cursor, then topics and snapshots */
    COMMAND_READ,   /* -> the Stream's key, then entries: an id, then fields and values */
    COMMAND_SAVE,   /* -> 1, or 0 if this broker's view is out of date */
    COMMAND_RELEASE,
};

/* What a script gets for each of many rooms. The command that takes the list frees it. */
struct script_list {
    struct buffer keys, arguments;
    size_t key_count;
};

/* Adds the key of a room's shared last-frame time. */
void script_list_add_key(struct script_list *list, const struct sync *sync, struct bytes topic);
/* The claim wins if that time is at most `limit`. */
void script_list_add_claim(struct script_list *list, const struct sync *sync, struct bytes topic,
                           stamp limit);
void script_list_free(struct script_list *list);

void command_time(struct sync *sync, bool wants_released_id);
void command_release(struct sync *sync, uint64_t released_id);
void command_first(struct sync *sync);
void command_scan(struct sync *sync, struct bytes cursor, size_t count);
void command_read(struct sync *sync, struct stream_id after);
/* A full Redis takes the batch only if it `is_forced`. */
void command_append(struct sync *sync, struct bytes batch, stamp clock, struct script_list *claims,
                    bool is_forced);
/* The snapshots were taken at `position`, and are as save.lua wants them. */
void command_save(struct sync *sync, struct stream_id position, struct stream_id trim_to,
                  struct script_list *snapshots);
