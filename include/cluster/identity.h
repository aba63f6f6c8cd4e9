/* This run's clock and ids within the cluster.
 *
 * Each run of a broker counts in shares of its own, under its run id: it cannot know at first
 * whether its store is the newest, or the only copy. So that shares do not pile up, successive runs
 * have the same node id, and once a run is sure to be the only one left with it, it takes over the
 * shares of the others. A store keeps its node id. A broker without one releases its id to Redis
 * when it stops, for the next that starts. The broker's thread. */
#pragma once

#include "cluster/sync.h"
#include "state/encode.h"

struct cluster_identity {
    struct rooms *rooms;
    const struct sync *sync;
    stamp started;              /* this run's first stamp */
    struct encoding correction; /* for what it wrote before it had Redis's time and a node id */
    stamp redis_offset;         /* from monotonic time to Redis's */
    nanos stream_born;
    stamp steady_since; /* the cluster's clock has not jumped since then */
    bool knows_time;
    bool was_away_long; /* so long that deletions may be forgotten, and is still rejoining */
};

void identity_start(struct cluster_identity *self);
bool identity_wants_released_id(const struct cluster_identity *self);
/* Takes the reply to COMMAND_TIME. False if it makes no sense. */
bool identity_learn_time(struct cluster_identity *self, struct reader reply);
void identity_note_stream(struct cluster_identity *self, struct stream_id born, stamp steady_since);
void identity_note_peer(struct cluster_identity *self, uint64_t run_id);
void identity_go_live(struct cluster_identity *self);
/* All rooms have rejoined. At `read_at`, the Stream had been read up to the time `read_until`. */
void identity_note_in_step(struct cluster_identity *self, nanos read_until, nanos read_at);
/* For a broker that stops: its node id plus the second of its takeover, or 0 for none. */
uint64_t identity_id_to_release(const struct cluster_identity *self, nanos read_until);
