#include "rooms/queue.h"

#include "base/memory.h"

bool queue_reserve(struct queue *queue, size_t room_count)
{
    if (room_count < queue->capacity) {
        return true;
    }
    size_t capacity = room_count + room_count / 4 + 16;
    void *items = memory_resize(queue->items, capacity * sizeof *queue->items);
    if (items) {
        queue->items = items;
        queue->capacity = capacity;
    }
    return items;
}

static void put(struct queue *queue, size_t place, struct queue_item item)
{
    queue->items[place] = item;
    item.room->queue_place = (uint32_t)place;
}

/* Moves the hole at `place` up or down to where `item` belongs. */
static void settle(struct queue *queue, size_t place, struct queue_item item)
{
    const struct queue_item *items = queue->items;
    for (; place > 1 && item.at < items[place / 2].at; place /= 2) {
        put(queue, place, items[place / 2]);
    }
    for (size_t child; (child = 2 * place) <= queue->count; place = child) {
        child += child < queue->count && items[child + 1].at < items[child].at;
        if (items[child].at >= item.at) {
            break;
        }
        put(queue, place, items[child]);
    }
    put(queue, place, item);
}

void queue_set(struct queue *queue, struct room *room, nanos at)
{
    size_t place = room->queue_place;
    if (at != NEVER) {
        settle(queue, place ? place : ++queue->count, (struct queue_item){at, room});
    } else if (place) {
        room->queue_place = 0;
        struct queue_item last = queue->items[queue->count--];
        if (last.room != room) {
            settle(queue, place, last);
        }
    }
}

void queue_fini(struct queue *queue)
{
    memory_free(queue->items);
    *queue = (struct queue){0};
}
