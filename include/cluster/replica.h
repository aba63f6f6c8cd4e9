/* A room's replica is what the Stream has said about it. Frames are rendered from it, which is why
 * they are the same on every broker. Updates go into the room's own state only, so they cost the
 * same as on a lone broker. The two share all pages but those that have changed since the Stream
 * caught up. What returns a bool gives false when out of memory. The broker's thread. */
#pragma once

#include "cluster/identity.h"

/* How many of its newest deleted members a room is sure to remember. */
#define KEPT_TOMBSTONES 10000

struct replica {
    struct room *room;
    struct state state;
    struct agreed agreed;
    struct stream_id snapshot_position;
    TAILQ_ENTRY(replica) link; /* snapshots.c's, as is `saving` */
    uint32_t history;          /* that the fields above belong to */
    uint8_t saving;
    bool was_written; /* by this broker, so it may know of an update that others do not */
};

/* What all replicas share. A history begins each time that all rooms are read from Redis. */
struct replicas {
    struct rooms *rooms;
    const struct cluster_identity *identity;
    uint32_t history;         /* 0 before the first contact */
    uint64_t first_serial;    /* of this broker's first batch in this history */
    nanos first_offset;       /* the clock's offset when it began */
    struct buffer difference; /* see replica_compare; otherwise scratch */
};

/* Whether the room's own state may have more than its replica. */
static inline bool room_is_apart(const struct room *room)
{
    return room->pending || room->state.root != room->replica->state.root;
}

void replicas_begin_history(struct replicas *replicas, uint64_t first_serial);
/* Empties a replica of an earlier history, and moves the room's stamps to the cluster's time. */
bool replica_enter_history(struct replicas *replicas, struct room *room);

/* Joins a change from Redis into both states. `gained` tells whether the replica lacked any. */
bool replica_join(struct replicas *replicas, struct room *room, struct bytes change, bool *gained);
bool replica_load(struct replicas *replicas, struct room *room, const struct snapshot *snapshot);
/* Writes what the replica lacks to `difference`. If that is nothing, the two states become one.
 * Writes up to `forget_until` are left out. */
bool replica_compare(struct replicas *replicas, struct room *room, stamp forget_until);
/* The same, then makes the room's own state the replica plus that difference. */
bool replica_rebase(struct replicas *replicas, struct room *room, stamp forget_until);
/* After an absence, drops from the room's own state what the cluster may have deleted meanwhile. */
bool replica_drop_stale(struct replicas *replicas, struct room *room);

/* Drops tombstones that are an hour old, and `at_frame` those beyond the newest KEPT_TOMBSTONES. */
void replica_purge(struct replicas *replicas, struct room *room, bool at_frame);
nanos replica_purge_time(const struct replicas *replicas, const struct room *room);
