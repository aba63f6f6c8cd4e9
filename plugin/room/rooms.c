#include "room/rooms.h"

#include "config/route.h"
#include "json/scan.h"
#include "json/string.h"

#include <assert.h>
#include <stdlib.h>

struct rooms *rooms_create(const struct config *config, struct log log, uint64_t secret,
                           uint64_t run_id, struct hlc clock)
{
    struct rooms *rooms = calloc(1, sizeof *rooms);
    if (!rooms) {
        return NULL;
    }
    rooms->config = config;
    rooms->log = log;
    rooms->clock = clock;
    rooms->identity = (struct identity){.author.run_id = run_id, .node_id = node_id_of(run_id)};
    rooms->has_peers = config->redis.enabled;
    rooms->joiner.combiner.secret = secret * 0x9e3779b97f4a7c15;
    pending_init(&rooms->pending);
    if (!table_init(&rooms->table, offsetof(struct room, topic), secret) ||
        !clients_init(&rooms->clients, secret)) {
        rooms_destroy(rooms);
        return NULL;
    }
    return rooms;
}

static void free_entry(void *rooms, struct table_entry *entry)
{
    ((struct room *)entry)->unsaved = false;
    room_free(rooms, (struct room *)entry);
}

void rooms_destroy(struct rooms *rooms)
{
    if (!rooms) {
        return;
    }
    for (size_t cursor = 0; table_step(&rooms->table, &cursor, free_entry, rooms);) {
    }
    activity_fini(&rooms->activity);
    clients_fini(&rooms->clients);
    table_fini(&rooms->table);
    timers_fini(&rooms->timers);
    joiner_fini(&rooms->joiner);
    buffer_free(&rooms->recorder.records);
    buffer_free(&rooms->scratch.list);
    buffer_free(&rooms->scratch.group);
    buffer_free(&rooms->scratch.shares);
    buffer_free(&rooms->scratch.value);
    buffer_free(&rooms->scratch.changes);
    free(rooms);
}

struct room *rooms_add(struct rooms *rooms, struct bytes topic, const struct room_rule *rule)
{
    struct room *room = timers_reserve(&rooms->timers, rooms->table.count + 1)
                            ? table_add(&rooms->table, topic)
                            : NULL;
    if (room) {
        room->rule = rule;
        room->generation = rooms->generation;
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

static enum content content_of(const struct entry *top)
{
    if (top->object_at) {
        return CONTENT_MEMBERS;
    }
    if (top->value.size == 0) {
        return CONTENT_NONE;
    }
    return json_starts_object(top->value) ? CONTENT_OBJECT_BYTES : CONTENT_BYTES;
}

void room_set_state(struct rooms *rooms, struct room *room, struct state state)
{
    struct entry top = state_top(&state).entry;
    bool existed = room_exists(room);
    room->content = (uint8_t)content_of(&top);
    if (!LIST_EMPTY(&room->groups) &&
        (!room_exists(room) || top.cleared != state_top(&room->state).entry.cleared)) {
        room_end_memberships(&rooms->clients, room,
                             room_exists(room) ? top.cleared - rooms->clock.offset : NEVER);
    }
    state_replace(&room->state, state);
    *rooms_count_of(rooms, room->rule) += (size_t)(room_exists(room) - existed);
    if (room_exists(room) && !room->last_update) {
        room->last_update = rooms->clock.now;
    }
}

static void empty(struct rooms *rooms, struct room *room)
{
    assert(!room->replica);
    pending_end(&rooms->pending, room);
    room_set_state(rooms, room, (struct state){0});
    room_set_due(rooms, room, 0);
    room_wake_at(rooms, room, NEVER);
    room_set_last_writer(room, NULL);
    room->output.unsent = false;
    room->output.seq = 0;
    room->unshared_since = 0;
}

void room_free(struct rooms *rooms, struct room *room)
{
    assert(!room->unsaved);
    empty(rooms, room);
    activity_release(&rooms->activity, room);
    rooms->unbound_count -= !room_is_bound(rooms, room);
    table_delete(&rooms->table, &room->entry);
}

void room_forget(struct rooms *rooms, struct room *room)
{
    if (rooms->recorder.is_on && (room->unsaved || room->state.root)) {
        empty(rooms, room);
        record_state(&rooms->recorder, room, bytes_of(""));
    } else {
        room_free(rooms, room);
    }
}
