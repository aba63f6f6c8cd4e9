#include "rooms/clients.h"

#include "base/memory.h"

bool clients_init(struct rooms *rooms, uint64_t seed)
{
    return table_init(&rooms->clients, offsetof(struct client, key), seed) &&
           table_init(&rooms->crowds, offsetof(struct crowd, key), seed) &&
           table_init(&rooms->seats, offsetof(struct seat, key), seed);
}

static void delete_entry(void *table, struct table_entry *entry)
{
    table_delete(table, entry);
}

void clients_fini(struct rooms *rooms)
{
    struct table *tables[] = {&rooms->clients, &rooms->crowds, &rooms->seats};
    for (size_t i = 0; i < sizeof tables / sizeof(void *); i++) {
        for (size_t cursor = 0; table_step(tables[i], &cursor, delete_entry, tables[i]);) {
        }
        table_fini(tables[i]);
    }
}

static void *find_or_add(struct table *table, struct bytes key, bool add)
{
    void *found = table_find(table, key);
    return found || !add ? found : table_add(table, key);
}

struct client *client_find(struct rooms *rooms, const void *connection, bool add)
{
    struct bytes key = {(const char *)&connection, sizeof connection};
    return find_or_add(&rooms->clients, key, add);
}

struct crowd *crowd_find(struct rooms *rooms, struct room *room, struct field field, bool add)
{
    struct bytes topic;
    if (room->crowd && bytes_equal(crowd_field(room->crowd, &topic).keys, field.keys)) {
        return room->crowd;
    }
    buffer_rewind(&rooms->scratch, 0);
    buffer_put_sized(&rooms->scratch, room_topic(room));
    buffer_put(&rooms->scratch, field.keys);
    struct crowd *crowd = rooms->scratch.failed
                              ? NULL
                              : find_or_add(&rooms->crowds, buffer_bytes(&rooms->scratch), add);
    if (crowd) {
        crowd->depth = field.depth;
        room_set_crowd(rooms, room, crowd);
    }
    return crowd;
}

struct seat *seat_find(const struct rooms *rooms, struct client *client, struct crowd *crowd)
{
    if (crowd->count <= 1) {
        struct seat *only = LIST_FIRST(&crowd->seats);
        return only && only->key.client == client ? only : NULL;
    }
    struct seat_key key = {client, crowd};
    return (struct seat *)table_find(&rooms->seats, (struct bytes){(char *)&key, sizeof key});
}

struct seat *seat_add(struct rooms *rooms, struct client *client, struct crowd *crowd)
{
    struct seat_key key = {client, crowd};
    struct seat *seat = table_add(&rooms->seats, (struct bytes){(char *)&key, sizeof key});
    if (seat) {
        LIST_INSERT_HEAD(&client->seats, seat, of_client);
        LIST_INSERT_HEAD(&crowd->seats, seat, of_crowd);
        crowd->count++;
    }
    return seat;
}

void seat_remove(struct rooms *rooms, struct seat *seat)
{
    seat->key.crowd->count--;
    LIST_REMOVE(seat, of_client);
    LIST_REMOVE(seat, of_crowd);
    table_delete(&rooms->seats, &seat->entry);
}

static void leave_ring(struct crowd *crowd)
{
    if (crowd->next) {
        crowd->next->previous = crowd->previous;
        crowd->previous->next = crowd->next;
    }
    crowd->next = crowd->previous = crowd;
}

void crowd_drop_if_empty(struct rooms *rooms, struct crowd *crowd)
{
    if (crowd->count == 0 && !crowd->is_at_hand) {
        leave_ring(crowd);
        table_delete(&rooms->crowds, &crowd->entry);
    }
}

void room_set_crowd(struct rooms *rooms, struct room *room, struct crowd *crowd)
{
    struct crowd *before = room->crowd;
    if (crowd) {
        leave_ring(crowd);
    }
    if (before && crowd) {
        crowd->previous = before;
        crowd->next = before->next;
        crowd->next->previous = crowd;
        before->next = crowd;
    }
    if (before) {
        for (struct crowd *gone = before; !crowd && gone; gone = crowd_after(room, gone)) {
            gone->room_cleared = -1;
        }
        before->is_at_hand = false;
        crowd_drop_if_empty(rooms, before);
    }
    room->crowd = crowd;
    if (crowd) {
        crowd->is_at_hand = true;
    }
}

void client_end(struct rooms *rooms, struct client *client)
{
    table_remove(&rooms->clients, &client->entry);
    client->is_gone = true;
    if (client->rooms_written == 0) {
        memory_free(client);
    }
}

void room_set_last_writer(struct room *room, struct client *client)
{
    struct client *before = room->last_writer;
    if (client) {
        client->rooms_written++;
    }
    room->must_send = room_must_send(room);
    room->last_writer = client;
    if (before && --before->rooms_written == 0 && before->is_gone) {
        memory_free(before);
    }
}

void room_clear_must_send(struct room *room)
{
    if (room->last_writer && room->last_writer->is_gone) {
        room_set_last_writer(room, NULL);
    }
    room->must_send = false;
}
