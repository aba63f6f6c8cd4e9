#include "rooms/rooms.h"

#include "base/memory.h"
#include "config/route.h"
#include "rooms/clients.h"
#include "rooms/contents.h"
#include "rooms/frames.h"
#include "rooms/presence.h"
#include "rooms/records.h"
#include "rooms/solo.h"
#include "state/json.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct rooms *rooms_create(const struct config *config, struct outlet outlet, uint64_t seed,
                           uint64_t writer, nanos now, stamp clock)
{
    struct rooms *rooms = calloc(1, sizeof *rooms);
    if (!rooms) {
        return NULL;
    }
    rooms->config = config;
    rooms->outlet = outlet;
    rooms->pacer = &solo_pacer;
    rooms->writer = writer;
    rooms->lineage = lineage_of(writer);
    rooms->now = now;
    rooms->clock_offset = clock - now;
    rooms->presence_cursor = SIZE_MAX;
    TAILQ_INIT(&rooms->unrecorded);
    if (!table_init(&rooms->table, offsetof(struct room, topic), seed) ||
        !clients_init(rooms, seed)) {
        rooms_destroy(rooms);
        return NULL;
    }
    return rooms;
}

static void free_entry(void *rooms, struct table_entry *entry)
{
    room_free(rooms, (struct room *)entry);
}

void rooms_destroy(struct rooms *rooms)
{
    if (!rooms) {
        return;
    }
    for (size_t cursor = 0; table_step(&rooms->table, &cursor, free_entry, rooms);) {
    }
    clients_fini(rooms);
    table_fini(&rooms->table);
    queue_fini(&rooms->queue);
    join_fini(&rooms->join);
    struct buffer *buffers[] = {&rooms->records,    &rooms->topic,      &rooms->keys,
                                &rooms->change,     &rooms->spare,      &rooms->event,
                                &rooms->scratch,    &rooms->payload,    &rooms->contribution,
                                &rooms->row_change, &rooms->row_scratch};
    for (size_t i = 0; i < sizeof buffers / sizeof(void *); i++) {
        buffer_free(buffers[i]);
    }
    free(rooms);
}

bool rooms_step(struct rooms *rooms)
{
    if (rooms->now < rooms_wake_time(rooms)) {
        return false;
    }
    if (queue_first_time(&rooms->queue) <= rooms->now) {
        rooms->pacer->serve(rooms, queue_first_room(&rooms->queue));
    }
    presence_step(rooms);
    return true;
}

void rooms_log(const struct rooms *rooms, enum severity severity, const char *format, ...)
{
    char line[900];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    rooms->outlet.log(rooms->outlet.context, severity, line);
}

struct room *rooms_add(struct rooms *rooms, struct bytes topic, const struct room_rule *rule)
{
    struct room *room = queue_reserve(&rooms->queue, rooms->table.count + 1)
                            ? table_add(&rooms->table, topic)
                            : NULL;
    if (!room) {
        return NULL;
    }
    room->rule = rule;
    if (rooms_have_peers(rooms)) {
        room->shared = memory_alloc(rooms->pacer->shared_room_size);
        if (!room->shared) {
            table_delete(&rooms->table, &room->entry);
            return NULL;
        }
        memset(room->shared, 0, rooms->pacer->shared_room_size);
    }
    return room;
}

bool rooms_topic_is_valid(struct bytes topic)
{
    for (size_t i = 0; i < topic.size; i++) {
        if ((unsigned char)topic.data[i] < ' ' || topic.data[i] == '+' || topic.data[i] == '#') {
            return false;
        }
    }
    return topic.size > 0 && topic.size <= UINT16_MAX && topic.data[0] != '$' &&
           utf8_is_valid(topic);
}

struct room *rooms_obtain(struct rooms *rooms, struct bytes topic)
{
    struct room *room = rooms_find(rooms, topic);
    if (!room && (room = rooms_add(rooms, topic, NULL))) {
        room->rule = route_rule_of_room(rooms->config, room->topic);
    }
    return room;
}

static void empty(struct rooms *rooms, struct room *room)
{
    if (rooms->pacer->release) {
        rooms->pacer->release(rooms, room);
    }
    room_drop_state(rooms, room);
    room_set_due(rooms, room, 0);
    queue_set(&rooms->queue, room, NEVER);
    room_set_last_writer(room, NULL);
    room_set_crowd(rooms, room, NULL);
    room->unsent = false;
    room->unshared_since = 0;
    room->seq = 0;
}

void room_free(struct rooms *rooms, struct room *room)
{
    empty(rooms, room);
    memory_free(room->shared);
    table_delete(&rooms->table, &room->entry);
}

void room_forget(struct rooms *rooms, struct room *room)
{
    if (rooms->recording && (room->unsaved || !state_is_blank(&room->state))) {
        empty(rooms, room);
        record_state(rooms, room, bytes_of(""));
    } else {
        room_free(rooms, room);
    }
}
