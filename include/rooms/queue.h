/* The delay queue: a heap in which each room stands at most once, at the time it next needs
 * attention. It borrows the rooms. A zeroed one is empty. The broker's thread. */
#pragma once

#include "rooms/room.h"

struct queue {
    struct queue_item {
        nanos at;
        struct room *room;
    } * items;
    size_t count;
    size_t capacity;
};

/* Called as rooms are made, so that queueing one never fails. */
bool queue_reserve(struct queue *queue, size_t room_count);

/* Adds or moves the room; NEVER takes it out. */
void queue_set(struct queue *queue, struct room *room, nanos at);

static inline nanos queue_first_time(const struct queue *queue)
{
    return queue->count ? queue->items[1].at : NEVER;
}

static inline struct room *queue_first_room(const struct queue *queue)
{
    return queue->items[1].room;
}

void queue_fini(struct queue *queue);
