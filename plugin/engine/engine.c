#include "engine/engine.h"

#include "output/rebind.h"
#include "room/flush.h"
#include "room/presence.h"

#include <stdlib.h>

/* The plugin's own work in one tick, and what the broker should then need to deliver it. */
#define SLICE_TIME MILLISECOND
#define LONGEST_SLICE_TIME (4 * MILLISECOND)
/* How long an update at QoS 0 may be without a record, and then the record stay in memory. With the
 * store's time between syncs, they keep the cost of a power cut under a second. */
#define PENDING_PERIOD (500 * MILLISECOND)
#define JOURNAL_PERIOD (20 * MILLISECOND)
#define LONGEST_REST (8 * MILLISECOND)

enum {
    FIRST_SLICE = 16,
    MAX_SLICE = 1024,
    JOURNAL_SIZE = 64 << 10, /* of records in memory */
    MANY_DUE = 256,          /* with fewer, a rest would seldom gather two frames */
    WALK_BUCKETS = 8,        /* in one step, unless a room is rebound before */
    MAX_UNRECORDED = 2048,   /* logs, since one acknowledgement may have to wait for them all */
};

/* Waking the broker costs more than a frame does. So while many frames are waiting, it rests
 * between two turns for 1% of the shortest interval, and then sends all that have come due. A
 * cluster has its batches instead. */
static nanos rest_for(const struct config *config)
{
    nanos rest = config->redis.enabled ? 0 : LONGEST_REST;
    for (size_t i = 0; i < config->block_count; i++) {
        rest = earlier(rest, config->blocks[i].rule->interval / 100);
    }
    return rest;
}

struct engine *engine_create(const struct config *config, struct host host, uint64_t secret,
                             uint64_t run_id, stamp time_of_day)
{
    struct engine *engine = calloc(1, sizeof *engine);
    if (!engine) {
        return NULL;
    }
    nanos now = host.now(host.context);
    struct rooms *rooms = rooms_create(config, (struct log){host.log, host.context}, secret, run_id,
                                       (struct hlc){.now = now, .offset = time_of_day - now});
    struct schedule *schedule = &engine->schedule;
    engine->host = host;
    engine->rest = rest_for(config);
    engine->rooms = engine->updater.rooms = schedule->frames.rooms = rooms;
    engine->updater.schedule = schedule;
    schedule->frames.publisher = (struct publisher){host.publish, host.context};
    if (!rooms || (rooms->has_peers && !(schedule->cluster = cluster_create(&schedule->frames)))) {
        engine_destroy(engine);
        return NULL;
    }
    return engine;
}

void engine_destroy(struct engine *engine)
{
    if (engine) {
        cluster_destroy(engine->schedule.cluster);
        rooms_destroy(engine->rooms);
        frames_fini(&engine->schedule.frames);
        updater_fini(&engine->updater);
        free(engine);
    }
}

static nanos read_clock(struct engine *engine)
{
    return engine->rooms->clock.now = engine->host.now(engine->host.context);
}

void engine_start(struct engine *engine)
{
    read_clock(engine);
    if (engine->schedule.cluster) {
        cluster_start(engine->schedule.cluster);
    }
}

void engine_reload(struct engine *engine, const struct config *config)
{
    rooms_switch_config(engine->rooms, config);
    engine->rest = rest_for(config);
    engine->rest_until = 0;
    engine->walk = 0;
}

static nanos walk_time(const struct engine *engine)
{
    return engine_is_reloading(engine) ? engine->walk_at : NEVER;
}

static void rebind_room(void *context, struct table_entry *entry)
{
    struct engine *engine = context;
    if (!schedule_rebind(&engine->schedule, (struct room *)entry)) {
        engine->walk_at = engine->rooms->clock.now + RETRY_DELAY;
    }
}

/* It starts over for the rooms that memory did not suffice for. */
static void walk_on(struct engine *engine)
{
    const struct rooms *rooms = engine->rooms;
    size_t unbound = rooms->unbound_count;
    for (int i = 0; i < WALK_BUCKETS && rooms->unbound_count == unbound; i++) {
        if (!table_step(&rooms->table, &engine->walk, rebind_room, engine)) {
            engine->walk = 0;
        }
    }
}

static nanos journal_time(const struct engine *engine)
{
    const struct buffer *records = &engine->rooms->recorder.records;
    if (records->size >= JOURNAL_SIZE || records->failed) {
        return 0;
    }
    return records->size ? engine->journaled_at + JOURNAL_PERIOD : NEVER;
}

/* Ends each call into the engine. Frames and acknowledgements leave only once the broker has
 * control again, so to journal here is to journal first. */
static void journal_and_send(struct engine *engine, bool is_acknowledged)
{
    const struct host *host = &engine->host;
    struct cluster *cluster = engine->schedule.cluster;
    struct message *command = cluster ? cluster_take_command(cluster) : NULL;
    nanos at = journal_time(engine);
    bool is_told =
        is_acknowledged || command || engine->frames_journaled != engine->schedule.frames.sent;
    if (at != NEVER && (is_told || at <= engine->rooms->clock.now)) {
        host->write_journal(host->context);
        engine->journaled_at = engine->rooms->clock.now;
    }
    engine->frames_journaled = engine->schedule.frames.sent;
    for (; command; command = cluster_take_command(cluster)) {
        host->send(host->context, command);
    }
}

bool engine_update(struct engine *engine, const struct update *update, struct problem *cause)
{
    struct rooms *rooms = engine->rooms;
    read_clock(engine);
    engine->updates++;
    bool accepted = update_apply(&engine->updater, update, cause);
    /* An acknowledgement vouches for all that its client has sent, at QoS 0 too. */
    while (rooms->pending.unrecorded_count > MAX_UNRECORDED ||
           (!update->is_unacknowledged && pending_oldest_of(&rooms->pending, update->connection))) {
        rooms_record_oldest(rooms);
    }
    journal_and_send(engine, !update->is_unacknowledged);
    return accepted;
}

void engine_disconnect(struct engine *engine, const void *connection)
{
    read_clock(engine);
    update_disconnect(&engine->updater, connection);
    journal_and_send(engine, false);
}

static nanos pending_time(const struct rooms *rooms)
{
    const struct pending_log *oldest = TAILQ_FIRST(&rooms->pending.unrecorded);
    return oldest ? oldest->unrecorded_since + PENDING_PERIOD : NEVER;
}

static nanos rooms_time(const struct engine *engine)
{
    const struct cluster *cluster = engine->schedule.cluster;
    return later(timers_first_time(&engine->rooms->timers),
                 cluster ? cluster_holds_frames_until(cluster) : engine->rest_until);
}

nanos engine_wake_time(const struct engine *engine)
{
    const struct host *host = &engine->host;
    nanos at = earlier(earlier(rooms_time(engine), walk_time(engine)), journal_time(engine));
    /* Waking a little after the oldest log is due takes many at once. */
    at = earlier(at - JOURNAL_PERIOD, pending_time(engine->rooms)) + JOURNAL_PERIOD;
    at = host->store_wake_time ? earlier(at, host->store_wake_time(host->context)) : at;
    return engine->schedule.cluster ? earlier(at, cluster_wake_time(engine->schedule.cluster)) : at;
}

/* What a frame costs the broker depends on its subscribers, which a plugin cannot see. So the
 * slice follows how long the broker took to come back after the last one. */
static void adapt_slice(struct engine *engine, nanos now)
{
    if (!engine->full_slice_ended) {
        engine->slice = FIRST_SLICE;
    } else if (now - engine->full_slice_ended > 2 * SLICE_TIME) {
        engine->slice = (uint64_t)later(FIRST_SLICE / 4, (nanos)engine->slice / 2);
    } else if (now - engine->full_slice_ended < SLICE_TIME && engine->slice < MAX_SLICE) {
        engine->slice *= 2;
    }
}

/* One small piece of each kind of work that is due. False if none was. */
static bool step(struct engine *engine)
{
    struct rooms *rooms = engine->rooms;
    const struct host *host = &engine->host;
    bool worked = engine->schedule.cluster && cluster_step(engine->schedule.cluster);
    if (rooms_time(engine) <= rooms->clock.now) {
        schedule_serve(&engine->schedule, rooms_first_to_wake(rooms));
        worked = true;
    }
    if (pending_time(rooms) <= rooms->clock.now) {
        rooms_record_oldest(rooms);
        worked = true;
    }
    if (walk_time(engine) <= rooms->clock.now) {
        walk_on(engine);
        worked = true;
    }
    return (host->step_store && host->step_store(host->context)) || worked;
}

void engine_tick(struct engine *engine, struct message *from_redis)
{
    const struct frames *frames = &engine->schedule.frames;
    nanos start = read_clock(engine);
    if (from_redis) {
        cluster_receive(engine->schedule.cluster, from_redis);
    }
    adapt_slice(engine, start);
    /* When it is updates that keep the broker away, frames must still keep up with them. */
    uint64_t slice = engine->slice + engine->updates;
    nanos until =
        start + earlier(SLICE_TIME + (nanos)engine->updates * MICROSECOND, LONGEST_SLICE_TIME);
    engine->updates = 0;
    uint64_t sent_before = frames->sent;
    bool has_more = true;
    nanos now = start;
    for (; has_more && frames->sent - sent_before < slice && now < until;
         now = read_clock(engine)) {
        has_more = step(engine);
    }
    engine->full_slice_ended = has_more ? now : 0;
    if (!has_more && frames->sent != sent_before && engine->rooms->due_count >= MANY_DUE) {
        engine->rest_until = now + engine->rest;
    }
    journal_and_send(engine, false);
}

bool engine_leave(struct engine *engine, struct message *from_redis)
{
    struct cluster *cluster = engine->schedule.cluster;
    read_clock(engine);
    cluster_leave(cluster);
    cluster_receive(cluster, from_redis);
    while (cluster_step(cluster)) {
        journal_and_send(engine, false);
    }
    journal_and_send(engine, false);
    return cluster_has_left(cluster);
}
