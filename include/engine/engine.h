/* The core as a whole: what happens in a tick, in which order, and when the journal is written. The
 * broker, the simulation and the unit tests all run this one loop, and differ only in their host.
 * The broker's thread. */
#pragma once

#include "engine/update.h"

/* All that the engine needs from outside. Each function is given `context`. */
struct host {
    void *context;
    nanos (*now)(void *context); /* monotonic, and above 0 */
    bool (*publish)(void *context, const struct frame *frame);
    void (*log)(void *context, enum severity severity, const char *line);

    /* With `redis`: takes a command for it (redis/messages.h). */
    void (*send)(void *context, struct message *command);

    /* With a store: takes the recorder's records, so that they survive the process. */
    void (*write_journal)(void *context);
    /* Optional: one small piece of the store's own work, or false if none is due; and when it is.
     */
    bool (*step_store)(void *context);
    nanos (*store_wake_time)(void *context);
};

/* The rooms and the schedule are there to be read, and for a store to be opened on. */
struct engine {
    struct host host;
    struct rooms *rooms;
    struct schedule schedule;
    struct updater updater;

    uint64_t frames_journaled;
    nanos journaled_at;
    nanos rest_until;       /* no room is served before then */
    nanos rest;             /* see engine.c */
    uint64_t slice;         /* how many frames one tick may send */
    uint64_t updates;       /* since the last tick */
    nanos full_slice_ended; /* 0 unless the last tick had to leave work undone */
    size_t walk;            /* a cursor through the rooms, to rebind them after a reload */
    nanos walk_at;          /* when it may go on */
};

/* Borrows `config`. `secret` must be random, and `run_id` new. `time_of_day` is where stamps begin.
 * NULL when out of memory. */
struct engine *engine_create(const struct config *config, struct host host, uint64_t secret,
                             uint64_t run_id, stamp time_of_day);

/* Takes NULL. */
void engine_destroy(struct engine *engine);

/* Call before the first tick, and after a store has restored the rooms. */
void engine_start(struct engine *engine);

/* Takes other rules from now on. Borrows `config`, whose global options must be those of the one
 * before. Rooms follow in slices, and until they have, the engine is reloading: it still borrows
 * the config before, and takes no further one. */
void engine_reload(struct engine *engine, const struct config *config);

static inline bool engine_is_reloading(const struct engine *engine)
{
    return engine->rooms->unbound_count > 0;
}

/* When these return, whatever a client is about to be told has been journaled. The first gives
 * false, with a cause and nothing changed, if the update is refused. */
bool engine_update(struct engine *engine, const struct update *update, struct problem *cause);
void engine_disconnect(struct engine *engine, const void *connection);

/* engine_update for any publish that does not pass (engine/passing.h). */
static inline bool engine_take(struct engine *engine, enum route_kind kind,
                               const struct update *update, struct problem *cause)
{
    return kind == ROUTE_UPDATE ? engine_update(engine, update, cause)
                                : problem_set(cause, "only the plugin publishes to a state topic");
}

/* Takes a list of messages from Redis, which may be NULL, and does a slice of what is due. */
void engine_tick(struct engine *engine, struct message *from_redis);

/* When the next tick is wanted. It changes with each call into the engine. */
nanos engine_wake_time(const struct engine *engine);

/* For a broker in a cluster that is stopping. Call this instead of engine_tick until it gives true:
 * it hands what this broker holds to the others, and sends no frame. */
bool engine_leave(struct engine *engine, struct message *from_redis);
