#include "room/clients.h"

#include "base/memory.h"

#include <assert.h>

bool clients_init(struct clients *clients, uint64_t secret)
{
    return table_init(&clients->by_connection, offsetof(struct client, key), secret) &&
           table_init(&clients->groups, offsetof(struct presence_group, room), secret) &&
           table_init(&clients->memberships, offsetof(struct membership, key), secret);
}

static void delete_entry(void *table, struct table_entry *entry)
{
    table_delete(table, entry);
}

void clients_fini(struct clients *clients)
{
    assert(clients->groups.count == 0); /* they go with their rooms */
    struct table *all = &clients->by_connection;
    for (size_t cursor = 0; table_step(all, &cursor, delete_entry, all);) {
    }
    table_fini(all);
    table_fini(&clients->groups);
    table_fini(&clients->memberships);
    buffer_free(&clients->key);
}

struct client *client_find(struct clients *clients, const void *connection, bool add)
{
    struct bytes key = {(const char *)&connection, sizeof connection};
    void *found = clients->by_connection.count ? table_find(&clients->by_connection, key) : NULL;
    return found || !add ? found : table_add(&clients->by_connection, key);
}

void client_end(struct clients *clients, struct client *client)
{
    assert(LIST_EMPTY(&client->memberships));
    table_remove(&clients->by_connection, &client->entry);
    client->is_gone = true;
    if (client->rooms_written == 0) {
        memory_free(client);
    }
}

/* Leaves the group's key in `clients->key` if it finds none. */
struct presence_group *group_find(struct clients *clients, struct room *room, struct field field)
{
    struct presence_group *first = LIST_FIRST(&room->groups);
    buffer_rewind(&clients->key, 0);
    if (first && bytes_equal(group_field(first).keys, field.keys)) {
        return first;
    }
    buffer_put(&clients->key, (struct bytes){(const char *)&room, sizeof(struct room *)});
    buffer_put(&clients->key, field.keys);
    return first && !clients->key.failed
               ? (void *)table_find(&clients->groups, buffer_bytes(&clients->key))
               : NULL;
}

struct membership *membership_find(const struct clients *clients, struct client *client,
                                   struct presence_group *group)
{
    if (!client || !group) {
        return NULL;
    }
    struct membership *newest = LIST_FIRST(&group->memberships);
    if (newest->key.client == client || group->count == 1) {
        return newest->key.client == client ? newest : NULL;
    }
    struct membership_key key = {client, group};
    return (void *)table_find(&clients->memberships, (struct bytes){(char *)&key, sizeof key});
}

static void drop_if_empty(struct clients *clients, struct presence_group *group)
{
    if (group->count == 0) {
        LIST_REMOVE(group, of_room);
        table_delete(&clients->groups, &group->entry);
    }
}

struct membership *membership_add(struct clients *clients, struct client *client, struct room *room,
                                  const struct block *block, struct field field)
{
    struct presence_group *group = group_find(clients, room, field);
    if (!group) {
        group =
            clients->key.failed ? NULL : table_add(&clients->groups, buffer_bytes(&clients->key));
        if (!group) {
            return NULL;
        }
        group->depth = field.depth;
        group->block = block;
        LIST_INSERT_HEAD(&room->groups, group, of_room);
    }
    struct membership_key key = {client, group};
    struct membership *membership =
        table_add(&clients->memberships, (struct bytes){(char *)&key, sizeof key});
    if (membership) {
        LIST_INSERT_HEAD(&client->memberships, membership, of_client);
        LIST_INSERT_HEAD(&group->memberships, membership, of_group);
        group->count++;
    }
    drop_if_empty(clients, group);
    return membership;
}

void membership_remove(struct clients *clients, struct membership *membership)
{
    struct presence_group *group = membership->key.group;
    group->count--;
    LIST_REMOVE(membership, of_client);
    LIST_REMOVE(membership, of_group);
    table_delete(&clients->memberships, &membership->entry);
    drop_if_empty(clients, group);
}

void room_end_memberships(struct clients *clients, struct room *room, nanos before)
{
    for (struct presence_group *group, *next_group = LIST_FIRST(&room->groups);
         (group = next_group);) {
        next_group = LIST_NEXT(group, of_room);
        for (struct membership *member, *next = LIST_FIRST(&group->memberships); (member = next);) {
            next = LIST_NEXT(member, of_group);
            if (member->renewed_at < before) {
                membership_remove(clients, member);
            }
        }
    }
}

/* NULL if the block is gone, or has stopped feeding this room. */
static const struct block *successor(const struct config *config, const struct room *room,
                                     uint64_t id)
{
    const struct block *block = config_find_block(config, id);
    return block && block->rule == room->rule ? block : NULL;
}

bool room_rebind_memberships(struct clients *clients, struct room *room,
                             const struct config *config)
{
    size_t count_before = clients->memberships.count;
    for (struct presence_group *group, *next_group = LIST_FIRST(&room->groups);
         (group = next_group);) {
        next_group = LIST_NEXT(group, of_room);
        group->block = successor(config, room, group->block->id);
        if (group->block && !group->has_other_blocks) {
            continue;
        }
        for (struct membership *member, *next = LIST_FIRST(&group->memberships); (member = next);) {
            next = LIST_NEXT(member, of_group);
            const struct block *block = successor(config, room, member->block_id);
            if (block) {
                group->block = block;
            } else {
                membership_remove(clients, member);
            }
        }
    }
    return clients->memberships.count != count_before;
}

void room_set_last_writer(struct room *room, struct client *client)
{
    struct client *before = room->last_writer;
    if (client) {
        client->rooms_written++;
    }
    room->output.must_send = room_must_send(room);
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
    room->output.must_send = false;
}
