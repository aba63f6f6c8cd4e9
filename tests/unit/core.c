#include "unit/core.h"

#include "room/flush.h"
#include "state/render.h"
#include "unit/config_text.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define START HOUR

/* failing_malloc.c does not wrap reallocarray. */
static void *resized(void *block, size_t count, size_t size)
{
    block = reallocarray(block, count, size);
    if (!block) {
        abort();
    }
    return block;
}

static char *copy_of(struct bytes bytes)
{
    char *copy = resized(NULL, bytes.size + 1, 1);
    *(char *)mempcpy(copy, bytes.size ? bytes.data : "", bytes.size) = '\0';
    return copy;
}

static bool record_frame(void *context, const struct frame *frame)
{
    struct core *core = context;
    if (core->publishes_to_fail) {
        core->publishes_to_fail--;
        return false;
    }
    if ((core->frame_count & (core->frame_count + 1)) == 0) {
        core->frames = resized(core->frames, 2 * core->frame_count + 1, sizeof *core->frames);
    }
    core->frames[core->frame_count++] = (struct sent_frame){
        .at = core->rooms->clock.now - START,
        .topic = copy_of(bytes_of(frame->topic)),
        .payload = copy_of(frame->payload),
        .size = frame->payload.size,
        .seq = frame->seq,
        .qos = frame->qos,
        .retain = frame->retain,
    };
    return true;
}

static void record_line(void *context, enum severity severity, const char *line)
{
    (void)severity;
    problem_set(&((struct core *)context)->last_log, "%s", line);
}

static nanos read_clock(void *context)
{
    const struct core *core = context;
    return core->rooms ? core->rooms->clock.now : START;
}

struct buffer *core_journal(struct core *core)
{
    struct buffer *records = &core->rooms->recorder.records;
    struct buffer *journal = &core->journal;
    if (journal->size + records->size >= journal->capacity) {
        journal->capacity = 2 * (journal->size + records->size) + 1;
        journal->data = resized(journal->data, journal->capacity, 1);
    }
    buffer_put(journal, buffer_bytes(records));
    journal->failed |= records->failed;
    buffer_rewind(records, 0);
    return journal;
}

static void write_journal(void *context)
{
    struct core *core = context;
    if (core->write_journal) {
        core->write_journal();
    } else {
        core_journal(core);
    }
}

static struct config *config_of(const char *options)
{
    char text[CONFIG_TEXT_MAX_SIZE];
    snprintf(text, sizeof text, "store none\n%s", options);
    struct problem problem;
    struct config *config = config_of_bytes(bytes_of(text), &problem);
    if (!config) {
        errx(1, "%s\nwas rejected: %s", options, problem.text);
    }
    return config;
}

static struct config *config_of_rules(const char *rules)
{
    struct config *base = config_of("rules rules.conf");
    struct problem problem;
    struct config *config = config_with_rules(base, base->rules_path, bytes_of(rules), &problem);
    if (!config) {
        errx(1, "%s\nwas rejected: %s", rules, problem.text);
    }
    config_free(base);
    return config;
}

static struct core *create(struct config *config, uint64_t run_id, stamp clock)
{
    struct core *core = resized(NULL, 1, sizeof *core);
    *core = (struct core){.config = config};
    struct host host = {.context = core,
                        .now = read_clock,
                        .publish = record_frame,
                        .log = record_line,
                        .write_journal = write_journal};
    core->engine = engine_create(core->config, host, 1, run_id, clock);
    if (!core->engine) {
        abort();
    }
    core->rooms = core->engine->rooms;
    return core;
}

struct core *core_new(const char *options)
{
    return create(config_of(options), 1, CORE_EPOCH);
}

struct core *core_new_peer(const char *options, uint64_t run_id, stamp clock)
{
    struct core *core = create(config_of(options), run_id, clock);
    core->rooms->has_peers = true;
    return core;
}

struct core *core_new_with_rules(const char *rules)
{
    return create(config_of_rules(rules), 1, CORE_EPOCH);
}

void core_reload(struct core *core, const char *rules)
{
    while (engine_is_reloading(core->engine)) {
        core_run_for(core, 0);
        core->rooms->clock.now += engine_is_reloading(core->engine) ? RETRY_DELAY : 0;
    }
    config_free(core->old_config);
    core->old_config = core->config;
    core->config = config_of_rules(rules);
    engine_reload(core->engine, core->config);
}

void core_free(struct core *core)
{
    if (!core) {
        return;
    }
    engine_destroy(core->engine);
    buffer_free(&core->journal);
    config_free(core->config);
    config_free(core->old_config);
    for (size_t i = 0; i < core->frame_count; i++) {
        free(core->frames[i].topic);
        free(core->frames[i].payload);
    }
    free(core->frames);
    buffer_free(&core->shown);
    free(core);
}

void core_run_until(struct core *core, nanos time)
{
    struct rooms *rooms = core->rooms;
    for (long ticks = 0; !rooms->has_peers && engine_wake_time(core->engine) <= START + time;) {
        nanos at = engine_wake_time(core->engine);
        ticks = at > rooms->clock.now ? 0 : ticks + 1;
        if (ticks > 100000) {
            errx(1, "the engine asks for ticks without end");
        }
        rooms->clock.now = later(rooms->clock.now, at);
        engine_tick(core->engine, NULL);
    }
    rooms->clock.now = later(rooms->clock.now, START + time);
}

void core_run_for(struct core *core, nanos duration)
{
    core_run_until(core, core->rooms->clock.now - START + duration);
}

static const void *connection_of(unsigned client)
{
    static const char CONNECTIONS[10000];
    return &CONNECTIONS[client];
}

static void flush_room(void *rooms, struct table_entry *room)
{
    room_flush(rooms, (struct room *)room);
}

bool core_publish(struct core *core, struct publish publish)
{
    struct route route;
    if (route_find(core->config, publish.topic, &route) != ROUTE_UPDATE) {
        errx(1, "no block takes %s", publish.topic);
    }
    struct update update = {&route, publish.payload, publish.retained,
                            connection_of(publish.client), publish.at_qos_0};
    bool accepted = engine_update(core->engine, &update, &core->cause);
    /* A peer has no frames to do this. */
    for (size_t bucket = 0; core->rooms->has_peers && !publish.at_qos_0 &&
                            table_step(&core->rooms->table, &bucket, flush_room, core->rooms);) {
    }
    return accepted;
}

void core_disconnect(struct core *core, unsigned client)
{
    engine_disconnect(core->engine, connection_of(client));
}

struct bytes core_state(struct core *core, const char *topic)
{
    struct room *room = rooms_find(core->rooms, bytes_of(topic));
    buffer_rewind(&core->shown, 0);
    if (room) {
        room_flush(core->rooms, room);
        state_render(&room->state, core->config->max_state, &core->shown);
    }
    buffer_put_byte(&core->shown, 0);
    return (struct bytes){core->shown.data, core->shown.size - 1};
}

const struct sent_frame *core_last_frame(const struct core *core, const char *topic)
{
    for (size_t i = core->frame_count; i-- > 0;) {
        if (core->frames[i].seq && strcmp(core->frames[i].topic, topic) == 0) {
            return &core->frames[i];
        }
    }
    return NULL;
}
