/* A model of Redis that knows the cluster's commands and does in C what their scripts do.
 * It is plain data, so a copy is a replica. The end-to-end tests run the real scripts. */
#pragma once

#include "base/nanos.h"
#include "cluster/wire.h"

enum {
    MODEL_ROOMS = 16,
    MODEL_RELEASED_IDS = 16,
    MODEL_ENTRIES = 4096
};

/* Ways to break the protocol on purpose. */
enum sabotage {
    SABOTAGE_NONE,
    SABOTAGE_EVERY_CLAIM_WINS,
    SABOTAGE_SILENT_WINS, /* as if GETSET and the entry were not one step, and the winner died */
    SABOTAGE_DROP_SNAPSHOTS,
};

struct model_entry {
    struct stream_id id;
    struct stream_id previous;
    int64_t previous_clock;
    struct bytes batch; /* none in the marker */
    struct bytes wins;
};

struct model_room {
    struct bytes topic;
    struct bytes snapshot;
    int64_t frame_time;
    int64_t deleted_at;
};

struct model_redis {
    enum sabotage sabotage;
    struct model_entry entries[MODEL_ENTRIES]; /* a ring */
    size_t first;
    size_t end;
    struct stream_id born;
    struct stream_id saved;
    int64_t clock;
    int64_t steady;
    size_t max_memory; /* for batches and snapshots; 0: no limit */
    struct model_room rooms[MODEL_ROOMS];
    size_t room_count;
    struct bytes released_ids[MODEL_RELEASED_IDS];
    size_t released_count;
};

/* Forgets everything, as FLUSHALL does. */
void model_flush(struct model_redis *redis);

/* Appends the reply, flattened as the link would. What it stores borrows from `command` and from
 * `wins`, room for one byte per word. False for a read that has to wait. */
bool model_execute(struct model_redis *redis, nanos wall_clock, struct bytes command, char *wins,
                   struct buffer *reply);

size_t model_memory_used(const struct model_redis *redis);
size_t model_snapshot_count(const struct model_redis *redis);
