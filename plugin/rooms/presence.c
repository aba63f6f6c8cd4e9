#include "rooms/presence.h"

#include "folds/presence.h"

static const struct node *own_part(const struct rooms *rooms, const struct tree *tree,
                                   struct field field)
{
    const struct node *node = field_find(tree, field, NULL);
    return node && node_kind(node) == &presence_kind
               ? node_own_part(node, &presence_kind, rooms->writer, 0)
               : NULL;
}

/* Rewrites a part that exists, so the tree keeps its shape. It is no update, and revives nothing.
 */
static bool write_part(struct rooms *rooms, struct room *room, struct field field,
                       const struct node *part, size_t headcount)
{
    char value[VARINT_MAX];
    struct fold_input input = {
        .field = field, .now = rooms_new_stamp(rooms), .change = &rooms->change};
    buffer_rewind(input.change, 0);
    change_put_header(input.change, (struct change_header){.newest = input.now});
    struct entry member = {.key = field_open(&input, false), .has_children = true};
    struct entry entry = {.key = node_key(part),
                          .value = bytes_between(value, varint_write(value, headcount)),
                          .cleared = part->cleared,
                          .value_at = input.now};
    change_put_entry(input.change, input.now, &member);
    change_put_entry(input.change, input.now, &entry);
    change_put_end(input.change);
    field_close(&input);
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
    if (!own_part(rooms, state_tree(&room->state), field)) {
        /* The room was deleted since they came, and nothing from before comes back. */
        while (!LIST_EMPTY(&crowd->seats)) {
            seat_remove(rooms, LIST_FIRST(&crowd->seats));
        }
    }
    bool seated = seat_find(rooms, client, crowd) || (*added = seat_add(rooms, client, crowd));
    *headcount = crowd->count;
    crowd_drop_if_empty(rooms, crowd);
    return seated;
}

void presence_undo(struct rooms *rooms, struct seat *added)
{
    struct crowd *crowd = added->key.crowd;
    seat_remove(rooms, added);
    crowd_drop_if_empty(rooms, crowd);
}

static void vacate(struct rooms *rooms, struct seat *seat)
{
    struct crowd *crowd = seat->key.crowd;
    seat_remove(rooms, seat);

    struct reader key = reader_of((struct bytes){crowd->key, crowd->entry.key_size});
    struct room *room = rooms_find(rooms, read_sized(&key));
    struct field field = {read_rest(&key), crowd->depth};
    bool written = false;
    if (room && room->exists) {
        const struct tree *tree = room_open(rooms, room, false);
        const struct node *part = tree ? own_part(rooms, tree, field) : NULL;
        written = part && write_part(rooms, room, field, part, crowd->count);
        if (!tree || (part && !written)) {
            presence_settle_all(rooms);
        }
    }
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
        vacate(rooms, seat);
    }
}

void presence_disconnect(struct rooms *rooms, const void *connection)
{
    struct client *client = rooms->clients.count ? client_find(rooms, connection, false) : NULL;
    if (client) {
        while (!LIST_EMPTY(&client->seats)) {
            vacate(rooms, LIST_FIRST(&client->seats));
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
    const struct node *own = node_own_part(node, &presence_kind, rooms->writer, 0);
    for (const struct node *part = NULL; (part = node_next_part(node, &presence_kind, part));) {
        uint64_t writer = part_id_of(node_key(part)).writer;
        if (writer != rooms->writer && rooms->pacer->is_alive &&
            rooms->pacer->is_alive(rooms, writer)) {
            continue;
        }
        const struct crowd *crowd =
            part == own ? crowd_find(rooms, settling->room, field, false) : NULL;
        if (part == own && rooms->scratch.failed) {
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
