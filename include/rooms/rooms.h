/* All the rooms of one broker: the core. It does no I/O and is given the time.
 *
 *   update.h -> attempt.h -> state/join.h -> the pacer -> queue.h -> frames.h -> the outlet
 *
 * Set `now` before each call from outside. The broker's thread.
 */
#pragma once

#include "folds/input.h"
#include "rooms/queue.h"
#include "rooms/stats.h"

#include <sys/queue.h>

struct rooms;

/* Borrowed for the one call. */
struct frame {
    const char *topic;
    struct bytes payload;
    uint64_t seq; /* 0 for an event */
    int qos;
    bool retain;
};

enum severity {
    SEVERITY_NOTICE,
    SEVERITY_WARNING,
};

struct outlet {
    /* False if the broker has no memory for it now. */
    bool (*publish)(void *context, const struct frame *frame);
    void (*log)(void *context, enum severity severity, const char *line);
    void *context;
};

/* Who decides when frames go out: this broker alone (solo.h), or a cluster. */
struct pacer {
    size_t shared_room_size; /* allocated, zeroed, with each room; 0 when alone */
    /* The state is about to be read, or written. False when out of memory. May be NULL. */
    bool (*prepare)(struct rooms *rooms, struct room *room, bool to_write);
    /* This broker wrote to the state. */
    void (*changed)(struct rooms *rooms, struct room *room, bool urgent);
    /* This broker sent an event. May be NULL. */
    void (*sent_event)(struct rooms *rooms, struct room *room, struct bytes event);
    /* Does what is due and queues the room again. May free it. */
    void (*serve)(struct rooms *rooms, struct room *room);
    /* Whether another broker's clients count. May be NULL: none do. */
    bool (*is_alive)(struct rooms *rooms, uint64_t writer);
    /* The room is about to be freed or emptied. May be NULL. */
    void (*release)(struct rooms *rooms, struct room *room);
};

/* So many small rooms stay open as trees; the rest are packed. */
#define OPEN_ROOMS 16384

/* How soon to try again when memory ran out. */
#define RETRY_DELAY (100 * MILLISECOND)

struct rooms {
    const struct config *config;
    struct outlet outlet;
    const struct pacer *pacer;
    void *pacer_context;

    nanos now;
    nanos clock_offset; /* from `now` to the clock of stamps */
    stamp last_stamp;
    stamp last_in_cluster; /* until when this broker was in step with a cluster; 0: it never was */
    uint64_t writer;       /* names this run's parts */
    stamp took_over;       /* when it took over those of its lineage (state/parts.h), or 0 */
    uint64_t lineage;   /* the one to join on meeting the cluster, and to leave to the next run */
    nanos paused_until; /* no room is served before then */

    struct table table;
    struct queue queue;
    struct room *open[OPEN_ROOMS]; /* a ring, in the order of opening, with gaps */
    size_t open_first;
    size_t open_end;
    size_t row_weight;                /* of all backlogs */
    TAILQ_HEAD(rows, row) unrecorded; /* oldest first */

    struct table clients;
    struct table crowds;
    struct table seats;
    size_t presence_cursor; /* of a walk through `table`; SIZE_MAX: none */

    /* With a store: records for its journal (records.h), and the rooms it has yet to save. */
    bool recording;
    nanos store_offset; /* from `now` to the store's clock */
    struct buffer records;
    struct room *first_unsaved;
    struct room *last_unsaved;
    size_t unsaved_count;

    struct stats stats;

    /* Scratch space. Nothing here lasts from one outside call to the next. */
    struct join join;
    struct buffer topic, keys, change, spare, event, scratch, payload, contribution, row_change,
        row_scratch;
};

/* Borrows `config`. `seed` must be secret and `writer` new. `clock` is the time of day in
 * nanoseconds, where stamps begin. NULL when out of memory. */
struct rooms *rooms_create(const struct config *config, struct outlet outlet, uint64_t seed,
                           uint64_t writer, nanos now, stamp clock);

/* Takes NULL. */
void rooms_destroy(struct rooms *rooms);

/* Does one small piece of what is due. False if nothing was. */
bool rooms_step(struct rooms *rooms);

/* When rooms_step next has something to do. */
static inline nanos rooms_wake_time(const struct rooms *rooms)
{
    nanos at = rooms->presence_cursor == SIZE_MAX ? queue_first_time(&rooms->queue) : rooms->now;
    return later(at, rooms->paused_until);
}

void rooms_log(const struct rooms *rooms, enum severity severity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline stamp rooms_clock(const struct rooms *rooms)
{
    return rooms->now + rooms->clock_offset;
}

/* Newer than every stamp seen. It leaves a gap, for clearing just what is older. */
static inline stamp rooms_new_stamp(struct rooms *rooms)
{
    return rooms->last_stamp = later(rooms->last_stamp + 2, rooms_clock(rooms));
}

/* Keeps the clock from being behind a stamp from elsewhere. */
static inline void rooms_see_stamp(struct rooms *rooms, stamp seen)
{
    rooms->last_stamp = later(rooms->last_stamp, seen);
    rooms->clock_offset = later(rooms->clock_offset, seen - rooms->now);
}

static inline bool rooms_have_peers(const struct rooms *rooms)
{
    return rooms->pacer->shared_room_size > 0;
}

/* The part of a fold's input that is the same for every room and update. */
static inline struct fold_input rooms_fold_input(struct rooms *rooms, const struct block *block,
                                                 struct field field, struct problem *cause)
{
    /* Naming every member spares the compiler a slow clearing of the whole. */
    return (struct fold_input){.block = block,
                               .payload = {NULL, 0},
                               .contributions = {NULL, 0},
                               .header = {0, 0, false},
                               .tree = NULL,
                               .field = field,
                               .writer = rooms->writer,
                               .took_over = rooms->took_over,
                               .has_peers = rooms_have_peers(rooms),
                               .headcount = 0,
                               .max_state = rooms->config->max_state,
                               .change = &rooms->change,
                               .scratch = &rooms->scratch,
                               .cause = cause,
                               .needs_space = 0,
                               .replaces_part = false};
}

static inline struct room *rooms_find(const struct rooms *rooms, struct bytes topic)
{
    return (struct room *)table_find(&rooms->table, topic);
}

/* Adds an empty room, which the caller must leave to the pacer or forget. NULL without memory. */
struct room *rooms_add(struct rooms *rooms, struct bytes topic, const struct room_rule *rule);

/* For a topic from the store or from Redis: whether it can be a room, and that room, added if
 * need be. NULL without memory. */
bool rooms_topic_is_valid(struct bytes topic);
struct room *rooms_obtain(struct rooms *rooms, struct bytes topic);

/* Empties the room for good. It is freed now, or once the store has caught up. */
void room_forget(struct rooms *rooms, struct room *room);

/* Takes the room out of memory only. It must not be on the store's list. */
void room_free(struct rooms *rooms, struct room *room);
