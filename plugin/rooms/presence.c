#include "rooms/presence.h"

#include "folds/presence.h"
#include "rooms/contents.h"
#include "rooms/field_row.h"
#include "rooms/watch.h"

/* A broker's share of a presence is its part: at the field, or at `_value` if that is an object. */
static const struct node *own_part(const struct rooms *rooms, const struct tree *tree,
                                   struct field field)
{
    const struct node *node = field_find(tree, field, NULL);
    return presence_own_part(node && node_is_object(node) ? node_own_value(node) : node,
                             rooms->writer);
}

static bool is_captured(const struct room *room, struct field field)
{
    return room->rule && watch_is_captured(&room->rule->presence_fields, field);
}

/* For a crowd without a share. Another broker deletes a member whose shares are all 0 as far as it
 * knows, which leaves the top alone. A deleted room does not. */
static bool has_outlived_its_member(const struct room *room, const struct crowd *crowd)
{
    struct bytes topic;
    return room->exists && crowd->room_cleared == state_tree(&room->state)->top.cleared &&
           is_captured(room, crowd_field(crowd, &topic));
}

/* These changes are no updates, and revive no room. */
static struct fold_input begin_change(struct rooms *rooms, struct field field)
{
    struct fold_input input = {
        .field = field, .header.newest = rooms_new_stamp(rooms), .change = &rooms->change};
    buffer_rewind(input.change, 0);
    change_put_header(input.change, input.header);
    return input;
}

static bool join_change(struct rooms *rooms, struct room *room)
{
    bool gained;
    return !rooms->change.failed && room_open(rooms, room, true) &&
           room_join(rooms, room, buffer_bytes(&rooms->change), true, &gained);
}

/* `part` is the one to rewrite, or NULL for a new one of our own. It is below the field, at
 * `_value`, if `is_own_value` or the field is an object. */
static bool write_part(struct rooms *rooms, struct room *room, struct field field,
                       const struct node *part, bool is_own_value, size_t headcount)
{
    struct fold_input input = begin_change(rooms, field);
    stamp now = input.header.newest;
    struct reader keys = reader_of(field.keys);
    const struct node *node = &state_tree(&room->state)->top;
    struct entry entry = {.key = bytes_of(""), .has_children = true};
    for (size_t depth = 0; depth < field.depth; depth++) {
        /* Another broker may be deleting a captured level, up to the stamps that it knows. */
        struct field above = {bytes_between(field.keys.data, keys.at), depth};
        entry.object_at = is_captured(room, above) || !node || !node_is_object(node) ? now : 0;
        change_put_entry(input.change, now, &entry);
        entry.key = read_sized(&keys);
        node = node ? node_find(node, entry.key) : NULL;
    }
    input.is_own_value = is_own_value || (node && node_is_object(node));
    entry.object_at = input.is_own_value ? now : 0;
    change_put_entry(input.change, now, &entry);
    if (input.is_own_value) {
        change_put_entry(input.change, now,
                         &(struct entry){.key = OWN_VALUE_KEY, .has_children = true});
        input.field.depth++;
    }
    char value[VARINT_MAX];
    struct part share = {{now, rooms->writer, &presence_kind},
                         bytes_between(value, varint_write(value, headcount)),
                         now,
                         rooms->took_over};
    if (part) {
        share.id = part_id_of(node_key(part));
        share.took_over = part->cleared;
    }
    field_put_part(&input, share);
    field_close_parts(&input);
    return join_change(rooms, room);
}

/* Whether all that shows at and under the node is presence at 0. Raises `newest` to its stamps. */
static bool holds_nobody(const struct node *node, stamp *newest)
{
    *newest = later(*newest, later(node->value_at, node->object_at));
    if (key_is_part(node_key(node))) {
        return part_id_of(node_key(node)).kind == &presence_kind && presence_of_part(node) == 0;
    }
    for (const struct node *child = node_first(node); child; child = node_next(child)) {
        if (!holds_nobody(child, newest)) {
            return false;
        }
    }
    return !node->value_at || node->part_count;
}

/* Captured names come and go without end, so they must not stay as zeros. This clears only what is
 * known. It may free `node`, which is at `field`. False when out of memory. */
static bool delete_if_deserted(struct rooms *rooms, struct room *room, struct field field,
                               const struct node *node, bool *deleted)
{
    stamp newest = 0;
    if (!is_captured(room, field) || !holds_nobody(node, &newest) || !newest) {
        return true;
    }
    struct fold_input input = begin_change(rooms, field);
    struct entry entry = {.key = field_open(&input, false), .cleared = newest + 1};
    change_put_entry(input.change, input.header.newest, &entry);
    field_close(&input);
    *deleted = true;
    return join_change(rooms, room);
}

/* The same for the outermost member that was left empty on the way to the field's share. */
static bool delete_deserted_path(struct rooms *rooms, struct room *room, struct field field)
{
    struct buffer path = {0};
    buffer_put(&path, field.keys);
    buffer_put_sized(&path, OWN_VALUE_KEY);
    struct reader keys = reader_of(buffer_bytes(&path));
    const struct node *node = &state_tree(&room->state)->top;
    bool deleted = false;
    bool done = !path.failed;
    for (size_t depth = 1;
         done && !deleted && keys.left && (node = node_find(node, read_sized(&keys))); depth++) {
        struct field member = {bytes_between(path.data, keys.at), depth};
        done = delete_if_deserted(rooms, room, member, node, &deleted);
    }
    buffer_free(&path);
    return done;
}

bool presence_enter(struct rooms *rooms, struct room *room, struct field field,
                    const void *connection, size_t *headcount, struct seat **added)
{
    struct client *client = client_find(rooms, connection, true);
    struct crowd *crowd = client ? crowd_find(rooms, room, field, true) : NULL;
    if (!crowd) {
        return false;
    }
    const struct tree *tree = state_tree(&room->state);
    if (!field_row_find(room, NULL, field) && !own_part(rooms, tree, field) &&
        !has_outlived_its_member(room, crowd)) {
        /* The room was deleted since they came, and nothing from before comes back. */
        while (!LIST_EMPTY(&crowd->seats)) {
            seat_remove(rooms, LIST_FIRST(&crowd->seats));
        }
    }
    crowd->room_cleared = tree->top.cleared;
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
    bool may_vanish = headcount == 0 && is_captured(room, field);
    if (!may_vanish && add_to_row(rooms, room, field, headcount)) {
        return true;
    }
    const struct tree *tree = room_open(rooms, room, false);
    const struct node *part = tree ? own_part(rooms, tree, field) : NULL;
    bool written = part && write_part(rooms, room, field, part, false, headcount);
    if (!tree || (part && !written) ||
        (written && may_vanish && !delete_deserted_path(rooms, room, field))) {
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

/* `node` holds the parts of the presence at `field`. */
static bool settle_parts(struct settling *settling, const struct node *node, struct field field)
{
    struct rooms *rooms = settling->rooms;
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
            if (!write_part(rooms, settling->room, field, part, false, headcount)) {
                return false;
            }
            settling->changed = true;
        }
    }
    return true;
}

static bool settle_node(struct settling *settling, const struct node *node, size_t depth)
{
    struct buffer *keys = settling->keys;
    const struct node *own_value = node_own_value(node);
    const struct node *holder = own_value ? own_value : node;
    if (node_kind(holder) == &presence_kind &&
        !settle_parts(settling, holder, (struct field){buffer_bytes(keys), depth})) {
        return false;
    }
    size_t size = keys->size;
    const struct node *next;
    for (const struct node *child = node->part_count ? NULL : node_first(node); child;
         child = next) {
        next = node_next(child);
        if (!RB_EMPTY(&child->children)) {
            buffer_put_sized(keys, node_key(child));
            if (keys->failed || (child != own_value && !settle_node(settling, child, depth + 1)) ||
                !delete_if_deserted(settling->rooms, settling->room,
                                    (struct field){buffer_bytes(keys), depth + 1}, child,
                                    &settling->changed)) {
                return false;
            }
            buffer_rewind(keys, size);
        }
    }
    return true;
}

/* Writes our shares again where another broker deleted the member without knowing of them. */
static bool restore_shares(struct settling *settling, const struct tree *tree)
{
    struct room *room = settling->room;
    for (struct crowd *crowd = room->crowd; crowd; crowd = crowd_after(room, crowd)) {
        struct bytes topic;
        struct field field = crowd_field(crowd, &topic);
        if (own_part(settling->rooms, tree, field)) {
            crowd->room_cleared = tree->top.cleared;
        } else if (crowd->count && has_outlived_its_member(room, crowd)) {
            if (!write_part(settling->rooms, room, field, NULL, crowd->is_own_value,
                            crowd->count)) {
                return false;
            }
            settling->changed = true;
        }
    }
    return true;
}

bool presence_settle(struct rooms *rooms, struct room *room, bool *changed)
{
    struct settling settling = {rooms, room, &rooms->keys, false};
    buffer_rewind(settling.keys, 0);
    const struct tree *tree = room_open(rooms, room, false);
    room->unsettled =
        !tree || !restore_shares(&settling, tree) || !settle_node(&settling, &tree->top, 0);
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
