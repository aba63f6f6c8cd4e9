#include "rooms/presence.h"

#include "folds/presence.h"
#include "rooms/contents.h"
#include "rooms/field_row.h"

static const struct node *own_part(const struct rooms *rooms, const struct tree *tree,
                                   struct field field)
{
    return presence_own_part(field_find(tree, field, NULL), rooms->writer);
}

/* Rewrites a part that exists, so the tree keeps its shape. It is no update, and revives nothing.
 */
static bool write_part(struct rooms *rooms, struct room *room, struct field field,
                       const struct node *part, size_t headcount)
{
    char value[VARINT_MAX];
    stamp now = rooms_new_stamp(rooms);
    struct fold_input input = {.field = field, .header.newest = now, .change = &rooms->change};
    buffer_rewind(input.change, 0);
    change_put_header(input.change, input.header);
    field_open_parts(&input, NULL, (struct entry){0});
    field_put_part(&input, (struct part){part_id_of(node_key(part)),
                                         bytes_between(value, varint_write(value, headcount)), now,
                                         part->cleared});
    field_close_parts(&input);
    bool gained;
    return !input.change->failed && room_open(rooms, room, true) &&
           room_join(rooms, room, buffer_bytes(input.change), true, &gained);
}

bool presence_enter(struct rooms *rooms, struct room *room, struct field field,
                    const void *connection, size_t *headcount, struct seat **added)
{
    struct client *client = client_find(rooms, connection, true);
    struct crowd *crowd = client ? crowd_find(rooms, room, field, true) : NULL;
    if (!crowd) {
        return false;
    }
    if (!field_row_find(room, NULL, field) && !own_part(rooms, state_tree(&room->state), field)) {
        /* The room was deleted since they came, and nothing from before comes back. */
        while (!LIST_EMPTY(&crowd->seats)) {
            seat_remove(rooms, LIST_FIRST(&crowd->seats));
        }
    }
    bool seated = seat_find(rooms, client, crowd) || (*added = seat_add(rooms, client, crowd));
    *headcount = crowd->count;
    return seated;
}

static bool add_to_row(struct rooms *rooms, struct room *room, struct field field, size_t headcount)
{
    char value[VARINT_MAX];
    struct field_row *row =
        room->backlog && room_open_top(rooms, room) ? field_row_find(room, NULL, field) : NULL;
    return row &&
           field_row_add(rooms, row, (struct change_header){.newest = rooms_new_stamp(rooms)},
                         bytes_between(value, varint_write(value, headcount)));
}

/* Returns whether the room changed. */
static bool write_headcount(struct rooms *rooms, struct room *room, struct field field,
                            size_t headcount)
{
    if (add_to_row(rooms, room, field, headcount)) {
        return true;
    }
    const struct tree *tree = room_open(rooms, room, false);
    const struct node *part = tree ? own_part(rooms, tree, field) : NULL;
    bool written = part && write_part(rooms, room, field, part, headcount);
    if (!tree || (part && !written)) {
        presence_settle_all(rooms);
    }
    return written;
}

/* `room` is the seat's, or NULL to look it up. */
static void vacate(struct rooms *rooms, struct room *room, struct seat *seat)
{
    struct crowd *crowd = seat->key.crowd;
    seat_remove(rooms, seat);

    struct bytes topic;
    struct field field = crowd_field(crowd, &topic);
    room = room ? room : rooms_find(rooms, topic);
    bool written = room && room->exists && write_headcount(rooms, room, field, crowd->count);
    crowd_drop_if_empty(rooms, crowd);
    if (written) {
        rooms->pacer->changed(rooms, room, false);
    }
}

void presence_leave(struct rooms *rooms, struct room *room, struct field field,
                    const void *connection)
{
    struct client *client = client_find(rooms, connection, false);
    struct crowd *crowd = client ? crowd_find(rooms, room, field, false) : NULL;
    struct seat *seat = crowd ? seat_find(rooms, client, crowd) : NULL;
    if (seat) {
        vacate(rooms, room, seat);
    }
}

void presence_disconnect(struct rooms *rooms, const void *connection)
{
    struct client *client = rooms->clients.count ? client_find(rooms, connection, false) : NULL;
    if (client) {
        while (!LIST_EMPTY(&client->seats)) {
            vacate(rooms, NULL, LIST_FIRST(&client->seats));
        }
        client_end(rooms, client);
    }
}

struct settling {
    struct rooms *rooms;
    struct room *room;
    struct buffer *keys;
    bool changed;
};

static bool settle_parts(struct settling *settling, const struct node *node, size_t depth)
{
    struct rooms *rooms = settling->rooms;
    struct field field = {buffer_bytes(settling->keys), depth};
    const struct node *own = presence_own_part(node, rooms->writer);
    for (const struct node *part = NULL; (part = node_next_part(node, &presence_kind, part));) {
        uint64_t writer = part_id_of(node_key(part)).writer;
        if (writer != rooms->writer && rooms->pacer->is_alive &&
            rooms->pacer->is_alive(rooms, writer)) {
            continue;
        }
        const struct crowd *crowd =
            part == own ? crowd_find(rooms, settling->room, field, false) : NULL;
        if (part == own && !crowd && rooms->scratch.failed) {
            return false;
        }
        size_t headcount = crowd ? crowd->count : 0;
        if (presence_of_part(part) != headcount) {
            if (!write_part(rooms, settling->room, field, part, headcount)) {
                return false;
            }
            settling->changed = true;
        }
    }
    return true;
}

static bool settle_node(struct settling *settling, const struct node *node, size_t depth)
{
    if (node->part_count) {
        return node_kind(node) != &presence_kind || settle_parts(settling, node, depth);
    }
    size_t size = settling->keys->size;
    for (const struct node *child = node_first(node); child; child = node_next(child)) {
        if (!RB_EMPTY(&child->children)) {
            buffer_put_sized(settling->keys, node_key(child));
            if (settling->keys->failed || !settle_node(settling, child, depth + 1)) {
                return false;
            }
            buffer_rewind(settling->keys, size);
        }
    }
    return true;
}

bool presence_settle(struct rooms *rooms, struct room *room, bool *changed)
{
    struct settling settling = {rooms, room, &rooms->keys, false};
    buffer_rewind(settling.keys, 0);
    const struct tree *tree = room_open(rooms, room, false);
    room->unsettled = !tree || !settle_node(&settling, &tree->top, 0);
    if (changed) {
        *changed = settling.changed;
    }
    return !room->unsettled;
}

void presence_settle_all(struct rooms *rooms)
{
    rooms->presence_cursor = 0;
}

static void settle_entry(void *context, struct table_entry *entry)
{
    struct rooms *rooms = context;
    struct room *room = (struct room *)entry;
    bool changed = false;
    if (room->rule && room->rule->presence_fields.count && room->exists &&
        (!presence_settle(rooms, room, &changed) || changed)) {
        /* A room that is still unsettled is tried again before its frame. */
        rooms->pacer->changed(rooms, room, false);
    }
}

void presence_step(struct rooms *rooms)
{
    for (int i = 0; i < 16 && rooms->presence_cursor != SIZE_MAX; i++) {
        if (!table_step(&rooms->table, &rooms->presence_cursor, settle_entry, rooms)) {
            rooms->presence_cursor = SIZE_MAX;
        }
    }
}
