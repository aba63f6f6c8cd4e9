#include "rooms/intake.h"

#include "rooms/backlog.h"

/* Waking the broker more often than this would cost more than the intake saves. */
#define OPEN_TIME (8 * MILLISECOND)
/* So many updates, each so soon after the last, are a flood. */
#define FLOOD_GAP (50 * MICROSECOND)

enum {
    FLOOD_UPDATES = 128
};

static bool may_wait(const struct update *update)
{
    const struct block *block = update->route->block;
    return update->is_unacknowledged && !block->urgent.count && !block->urgent_words &&
           !block->events.count && block->rule->delay > OPEN_TIME;
}

/* A gap only halves the streak, since a flood comes in bursts. */
static bool is_flooded(struct intake *intake, nanos now)
{
    bool is_close = now - intake->last_seen < FLOOD_GAP;
    intake->streak =
        is_close ? intake->streak + (intake->streak < 4 * FLOOD_UPDATES) : intake->streak / 2;
    intake->last_seen = now;
    return is_close && intake->streak >= FLOOD_UPDATES;
}

static struct bytes keep(struct intake *intake, struct bytes bytes)
{
    char *copy = intake->bytes + intake->size;
    intake->size += bytes.size;
    return bytes_between(copy, bytes_copy(copy, bytes));
}

/* Step by step for all at once, so that each step's waits overlap. */
PREFETCHER void fetch_ahead(const struct intake *intake)
{
    const struct table *table = &intake->rooms->table;
    const struct room *rooms[INTAKE_UPDATES];
#pragma GCC unroll 4
    for (size_t step = 0; step < 4; step++) {
        for (size_t i = 0; i < intake->count; i++) {
            rooms[i] = (const void *)table_approach(table, intake->updates[i].place.hash, step);
        }
    }
    for (size_t i = 0; i < intake->count; i++) {
        if (rooms[i]) {
            room_prefetch(rooms[i]);
        }
    }
    for (size_t i = 0; i < intake->count; i++) {
        if (rooms[i] && rooms[i]->backlog) {
            prefetch_lines(rooms[i]->backlog->tail, 3);
        }
    }
}

bool intake_take(struct intake *intake, const struct update *update, struct sender sender,
                 nanos now)
{
    if (!may_wait(update)) {
        return false;
    }
    bool is_flood = is_flooded(intake, now);
    if (!intake->open_until) {
        /* This one goes the usual way, on which the timer is set. */
        intake->open_until = is_flood ? now + OPEN_TIME : 0;
        return false;
    }
    struct waiting *waiting = &intake->updates[intake->count];
    struct place *place = &waiting->place;
    struct problem unused;
    if (intake->count == INTAKE_UPDATES || !update_locate(intake->rooms, update, place, &unused)) {
        return false;
    }
    struct bytes topic = {sender.topic, update->route->topic.size + 1};
    struct bytes client_id = {sender.client_id, strlen(sender.client_id) + 1};
    size_t size = update->payload.size + place->topic.size + place->field.keys.size + topic.size +
                  client_id.size;
    if (size > INTAKE_BYTES - intake->size) {
        return false;
    }
    waiting->came_at = now;
    waiting->update = *update;
    waiting->update.route = NULL;
    waiting->update.payload = keep(intake, update->payload);
    waiting->sender = (struct sender){keep(intake, topic).data, keep(intake, client_id).data};
    place->topic = keep(intake, place->topic);
    place->field.keys = keep(intake, place->field.keys);
    intake->count++;
    return true;
}

void intake_apply(struct intake *intake, nanos now)
{
    struct rooms *rooms = intake->rooms;
    fetch_ahead(intake);
    for (struct waiting *next = intake->updates; next < intake->updates + intake->count; next++) {
        struct problem cause;
        rooms->now = next->came_at;
        if (!update_apply_at(rooms, &next->update, &next->place, &cause)) {
            intake->refused(intake->context, next->sender, cause.text);
        }
    }
    intake->count = intake->size = 0;
    rooms->now = now;
    if (intake->open_until && now >= intake->open_until) {
        intake->open_until = intake->streak >= FLOOD_UPDATES && now - intake->last_seen < FLOOD_GAP
                                 ? now + OPEN_TIME
                                 : 0;
    }
}
