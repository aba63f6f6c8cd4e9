/* What the rooms remember of connections: who is present where, and who wrote last.
 *
 * A connection is known by a pointer that the broker keeps unique until it says the connection
 * has ended; client ids are not, during a takeover. The broker's thread.
 */
#pragma once

#include "folds/input.h"
#include "rooms/rooms.h"

#include <sys/queue.h>

LIST_HEAD(seats, seat);

struct client {
    struct table_entry entry;
    struct seats seats;
    size_t rooms_written; /* how many rooms have it as their last writer */
    bool is_gone;
    const void *key;
};

/* The clients that are present at one field of one room. */
struct crowd {
    struct table_entry entry;
    struct seats seats;
    size_t count;
    size_t depth;
    struct crowd *next; /* a ring of the room's crowds, which starts at the one at hand */
    struct crowd *previous;
    stamp room_cleared; /* the top's `cleared` when they were last counted; -1: the room is gone */
    bool is_own_value;  /* their count was last written to `_value` below the field */
    bool is_at_hand;    /* its room points to it, so it stays even when empty */
    char key[];         /* the sized topic, then the field's keys */
};

static inline struct field crowd_field(const struct crowd *crowd, struct bytes *topic)
{
    struct reader key = reader_of((struct bytes){crowd->key, crowd->entry.key_size});
    *topic = read_sized(&key);
    return (struct field){read_rest(&key), crowd->depth};
}

struct seat {
    struct table_entry entry;
    LIST_ENTRY(seat) of_client;
    LIST_ENTRY(seat) of_crowd;
    struct seat_key {
        struct client *client;
        struct crowd *crowd;
    } key;
};

bool clients_init(struct rooms *rooms, uint64_t seed);
void clients_fini(struct rooms *rooms);

/* With `add`, these return NULL only when out of memory. They use `rooms->scratch`. */
struct client *client_find(struct rooms *rooms, const void *connection, bool add);
struct crowd *crowd_find(struct rooms *rooms, struct room *room, struct field field, bool add);
struct seat *seat_find(const struct rooms *rooms, struct client *client, struct crowd *crowd);
struct seat *seat_add(struct rooms *rooms, struct client *client, struct crowd *crowd);

void seat_remove(struct rooms *rooms, struct seat *seat);
void crowd_drop_if_empty(struct rooms *rooms, struct crowd *crowd);

/* Walks the room's crowds from `room->crowd`. NULL at the end. */
static inline struct crowd *crowd_after(const struct room *room, const struct crowd *crowd)
{
    return crowd->next == room->crowd ? NULL : crowd->next;
}

/* `crowd` is another than the room has, or NULL when the room is gone. */
void room_set_crowd(struct rooms *rooms, struct room *room, struct crowd *crowd);

/* The connection has ended, and holds no seats. */
void client_end(struct rooms *rooms, struct client *client);

/* A writer's will may have replaced the retained frame behind the plugin's back. So once the last
 * writer is gone, the next frame is sent even if it is unchanged. `client` may be NULL. */
void room_set_last_writer(struct room *room, struct client *client);
void room_clear_must_send(struct room *room);

static inline bool room_must_send(const struct room *room)
{
    return room->must_send || (room->last_writer && room->last_writer->is_gone);
}
