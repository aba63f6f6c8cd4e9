#include "unit/core.h"

#include "rooms/contents.h"
#include "rooms/presence.h"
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
        .at = core->rooms->now - START,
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

static struct core *create(const char *options, uint64_t writer, stamp clock)
{
    struct core *core = resized(NULL, 1, sizeof *core);
    *core = (struct core){0};
    char text[CONFIG_TEXT_MAX_SIZE];
    snprintf(text, sizeof text, "store none\n%s", options);
    core->config = config_of_bytes(bytes_of(text), &core->cause);
    if (!core->config) {
        errx(1, "%s\nwas rejected: %s", options, core->cause.text);
    }
    struct outlet outlet = {record_frame, record_line, core};
    core->rooms = rooms_create(core->config, outlet, 1, writer, START, clock);
    if (!core->rooms) {
        abort();
    }
    return core;
}

struct core *core_new(const char *options)
{
    return create(options, 1, CORE_EPOCH);
}

static void ignore_change(struct rooms *rooms, struct room *room, bool urgent)
{
    (void)rooms;
    (void)room;
    (void)urgent;
}

static void leave_queue(struct rooms *rooms, struct room *room)
{
    queue_set(&rooms->queue, room, NEVER);
}

struct core *core_new_peer(const char *options, uint64_t writer, stamp clock)
{
    static const struct pacer SILENT = {
        .shared_room_size = 1, .changed = ignore_change, .serve = leave_queue};
    struct core *core = create(options, writer, clock);
    core->rooms->pacer = &SILENT;
    return core;
}

void core_free(struct core *core)
{
    if (!core) {
        return;
    }
    rooms_destroy(core->rooms);
    config_free(core->config);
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
    while (rooms_wake_time(rooms) <= START + time) {
        rooms->now = later(rooms->now, rooms_wake_time(rooms));
        if (!rooms_step(rooms)) {
            errx(1, "the rooms asked to be woken, and had nothing to do");
        }
    }
    rooms->now = later(rooms->now, START + time);
}

void core_run_for(struct core *core, nanos duration)
{
    core_run_until(core, core->rooms->now - START + duration);
}

static const void *connection_of(unsigned client)
{
    static const char CONNECTIONS[10000];
    return &CONNECTIONS[client];
}

bool core_publish(struct core *core, struct publish publish)
{
    struct route route;
    if (route_find(core->config, publish.topic, &route) != ROUTE_UPDATE) {
        errx(1, "no block takes %s", publish.topic);
    }
    struct update update = {&route, publish.payload, publish.retained,
                            connection_of(publish.client), publish.at_qos_0};
    return update_apply(core->rooms, &update, &core->cause);
}

void core_disconnect(struct core *core, unsigned client)
{
    presence_disconnect(core->rooms, connection_of(client));
}

struct bytes core_state(struct core *core, const char *topic)
{
    struct room *room = rooms_find(core->rooms, bytes_of(topic));
    buffer_rewind(&core->shown, 0);
    if (room) {
        tree_render(room_unpack(core->rooms, room), core->config->max_state, &core->shown);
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
