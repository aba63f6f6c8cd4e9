/* What the rooms remember of connections: who is present where, and who wrote last.
 *
 * A connection is known by a pointer that the broker keeps unique until it says that the connection
 * has ended. Client ids are not unique while one session takes over another. The broker's thread.
 */
#pragma once

#include "config/config.h"
#include "fold/field.h"
#include "room/room.h"

/* It owns all that follows. */
struct clients {
    struct table by_connection;
    struct table groups;
    struct table memberships;
    struct buffer key; /* scratch */
};

struct client {
    struct table_entry entry;
    LIST_HEAD(, membership) memberships;
    size_t rooms_written; /* how many rooms have it as their last writer */
    bool is_gone;
    const void *key;
};

/* This broker's clients that are present at one field of one room. It is never empty. */
struct presence_group {
    struct table_entry entry;
    LIST_ENTRY(presence_group) of_room;
    LIST_HEAD(, membership) memberships;
    size_t count;
    size_t depth;
    const struct block *block; /* that took the first of them */
    bool has_other_blocks;     /* some came through another one */
    struct room *room;         /* the key: this pointer, then the field's keys */
    char keys[];
};

struct membership {
    struct table_entry entry;
    LIST_ENTRY(membership) of_client;
    LIST_ENTRY(membership) of_group;
    nanos renewed_at;  /* when the client last published there */
    uint64_t block_id; /* and through which block */
    struct membership_key {
        struct client *client;
        struct presence_group *group;
    } key;
};

bool clients_init(struct clients *clients, uint64_t secret);
void clients_fini(struct clients *clients);

/* With `add`, it gives NULL only when out of memory. */
struct client *client_find(struct clients *clients, const void *connection, bool add);

/* The connection has ended, and has no memberships left. */
void client_end(struct clients *clients, struct client *client);

static inline struct field group_field(const struct presence_group *group)
{
    return (struct field){{group->keys, group->entry.key_size - sizeof(struct room *)},
                          group->depth};
}

/* NULL if nobody is there, or memory ran out, which sets `clients->key.failed`. */
struct presence_group *group_find(struct clients *clients, struct room *room, struct field field);

/* Takes a NULL client or group. */
struct membership *membership_find(const struct clients *clients, struct client *client,
                                   struct presence_group *group);

/* The client must not be a member there yet. NULL when out of memory. */
struct membership *membership_add(struct clients *clients, struct client *client, struct room *room,
                                  const struct block *block, struct field field);

static inline void membership_renew(struct membership *membership, const struct block *block,
                                    nanos now)
{
    membership->renewed_at = now;
    membership->block_id = block->id;
    membership->key.group->has_other_blocks |= block != membership->key.group->block;
}

/* It frees the group with its last member. */
void membership_remove(struct clients *clients, struct membership *membership);

/* Ends the room's memberships that were last renewed before then. */
void room_end_memberships(struct clients *clients, struct room *room, nanos before);

/* For a room whose rule is of `config` already: moves its groups to the blocks there, and ends the
 * memberships whose block is gone. Returns whether there were any. */
bool room_rebind_memberships(struct clients *clients, struct room *room,
                             const struct config *config);

/* A writer's will may have replaced the retained frame behind the plugin's back. So once the last
 * writer is gone, the next frame is sent even if it is unchanged. `client` may be NULL. */
void room_set_last_writer(struct room *room, struct client *client);
void room_clear_must_send(struct room *room);

static inline bool room_must_send(const struct room *room)
{
    return room->output.must_send || (room->last_writer && room->last_writer->is_gone);
}
