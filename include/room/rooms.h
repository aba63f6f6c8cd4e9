/* The table of one broker's rooms, and what they all share. Like the rest of the core it does no
 * I/O. Set `clock.now` before each call from outside. The broker's thread. */
#pragma once

#include "base/log.h"
#include "base/timers.h"
#include "config/config.h"
#include "room/activity.h"
#include "room/clients.h"
#include "room/pending.h"
#include "room/recorder.h"
#include "state/join.h"

/* How soon to try again when memory ran out. */
#define RETRY_DELAY (100 * MILLISECOND)

/* Who this broker is among others. A store keeps it from run to run. */
struct identity {
    struct author author;
    uint64_t node_id;      /* to take on meeting the cluster, and to leave to the next run */
    stamp last_in_cluster; /* until when it was in step with a cluster; 0: it never was */
};

struct rooms {
    const struct config *config;
    bool generation;      /* flips with each reload (output/rebind.h) */
    size_t unbound_count; /* of rooms that still point into the config before */
    struct log log;
    struct hlc clock;
    struct identity identity;
    bool has_peers;      /* other brokers write to these rooms too */
    bool has_older_peer; /* one of them runs 0.1.0, which would overwrite a `_value` */
    /* Whether another run's clients count as present. NULL: none do. */
    bool (*is_alive)(void *context, uint64_t run_id);
    void *is_alive_context;

    struct table table;
    size_t served_count;   /* of rooms that exist and have a rule */
    size_t unserved_count; /* of those that exist and have none */
    size_t due_count;      /* of rooms with a frame waiting */
    struct timers timers;
    struct pending_logs pending;
    struct clients clients;
    struct recorder recorder;
    struct activity activity;
    struct joiner joiner;
    struct flush_scratch {
        struct buffer list, group, shares, value, changes;
    } scratch; /* nothing in it outlasts a flush or a save */
};

/* Borrows `config`. `secret` must be random, and `run_id` new. `clock` gives the monotonic time and
 * where stamps begin. NULL when out of memory. */
struct rooms *rooms_create(const struct config *config, struct log log, uint64_t secret,
                           uint64_t run_id, struct hlc clock);

/* Takes NULL. The cluster must have freed its replicas. */
void rooms_destroy(struct rooms *rooms);

static inline struct room *rooms_find(const struct rooms *rooms, struct bytes topic)
{
    return (struct room *)table_find(&rooms->table, topic);
}

static inline bool room_is_bound(const struct rooms *rooms, const struct room *room)
{
    return room->generation == rooms->generation;
}

/* Where a room with this rule, or with none, is counted while it exists. */
static inline size_t *rooms_count_of(struct rooms *rooms, const struct room_rule *rule)
{
    return rule ? &rooms->served_count : &rooms->unserved_count;
}

/* Adds an empty room. The caller must see that it is served or forgotten. NULL without memory. */
struct room *rooms_add(struct rooms *rooms, struct bytes topic, const struct room_rule *rule);

/* For a topic from the store or from Redis: whether it can be a room, and that room, added if
 * need be. NULL without memory. */
bool rooms_topic_is_valid(struct bytes topic);
struct room *rooms_obtain(struct rooms *rooms, struct bytes topic);

/* Takes over `state`, without a record. Memberships from before a deletion end. */
void room_set_state(struct rooms *rooms, struct room *room, struct state state);

/* Empties the room for good. It is freed now, or once the store has caught up. */
void room_forget(struct rooms *rooms, struct room *room);

/* Takes the room out of memory only. It must not be on the recorder's list. */
void room_free(struct rooms *rooms, struct room *room);

/* When the room is next to be served, or NEVER. */
static inline void room_wake_at(struct rooms *rooms, struct room *room, nanos at)
{
    timers_set(&rooms->timers, &room->output.timer, at);
}

static inline struct room *rooms_first_to_wake(const struct rooms *rooms)
{
    return (void *)((char *)timers_first(&rooms->timers) - offsetof(struct room, output.timer));
}

/* 0: no frame is due. It does not set the room's timer. */
static inline void room_set_due(struct rooms *rooms, struct room *room, nanos due)
{
    rooms->due_count += (size_t)((due != 0) - (room->output.due != 0));
    room->output.due = due;
}
