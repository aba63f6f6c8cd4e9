#include "rooms/field_row.h"

#include "rooms/backlog.h"
#include "rooms/limits.h"
#include "rooms/records.h"

enum {
    MAX_ROWS = 4,
    MAX_CONTRIBUTIONS = 64,
    MAX_ROW_SIZE = 8 * 1024,
    NODE_OVERHEAD = 256
};

_Static_assert(MAX_ROW_SIZE <= RENDERED_PER_BYTE * USUAL_ROW_WEIGHT &&
                   2 * MAX_ROW_SIZE + MAX_CONTRIBUTIONS * NODE_OVERHEAD <=
                       MEMORY_PER_BYTE * USUAL_ROW_WEIGHT,
               "a row of list items must keep to its weight");

struct field_row {
    struct row row;
    const struct block *block;
    uint64_t writer; /* these two as they were for the update that began the row */
    stamp took_over;
    struct change_header header;
    uint16_t depth;
    uint16_t keys_size;
    uint16_t count;
    uint16_t size;
    uint16_t capacity;
    char bytes[]; /* the field's keys, then the contributions */
};

static struct field field_of(const struct field_row *row)
{
    return (struct field){{row->bytes, row->keys_size}, row->depth};
}

/* The change has to be made from the tree, so to record it is also to join it. */
static bool fold_row(struct rooms *rooms, struct row *base)
{
    struct field_row *row = (struct field_row *)base;
    if (row->count == 0) {
        return true;
    }
    struct problem unused;
    struct tree *tree = state_tree(&base->room->state);
    struct fold_input input = rooms_fold_input(rooms, row->block, field_of(row), &unused);
    input.tree = tree;
    input.header = row->header;
    input.writer = row->writer;
    input.took_over = row->took_over;
    input.contributions = bytes_between(row->bytes + row->keys_size, row->bytes + row->size);
    /* An update that is under way has the usual two. */
    input.change = &rooms->row_change;
    input.scratch = &rooms->row_scratch;
    if (!fold_write_change(&input) || !join_apply(&rooms->join, tree, buffer_bytes(input.change),
                                                  rooms_have_peers(rooms), NULL)) {
        return false;
    }
    record_change(rooms, base->room, buffer_bytes(input.change), true);
    row->header = (struct change_header){0};
    row->count = 0;
    row->size = row->keys_size;
    row->capacity = backlog_may_grow(rooms, base->room, base->weight) ? row->capacity : 0;
    return true;
}

static const struct row_kind FIELD_ROW = {.record = fold_row};

void field_row_begin(struct rooms *rooms, struct room *room, const struct block *block,
                     struct field field, size_t size)
{
    size_t others = 0;
    for (const struct row *other = room->backlog; other; other = other->next) {
        others++;
    }
    size_t capacity = field.keys.size + MAX_CONTRIBUTIONS * (CONTRIBUTION_OVERHEAD + size);
    capacity = capacity < MAX_ROW_SIZE ? capacity : MAX_ROW_SIZE;
    if (others == MAX_ROWS || field.keys.size + 2 * size > capacity) {
        return;
    }
    struct field_row *row =
        backlog_add_row(rooms, room, &FIELD_ROW, sizeof *row + capacity, USUAL_ROW_WEIGHT);
    if (row) {
        *row = (struct field_row){.row = row->row,
                                  .block = block,
                                  .writer = rooms->writer,
                                  .took_over = rooms->took_over,
                                  .depth = (uint16_t)field.depth,
                                  .keys_size = (uint16_t)field.keys.size,
                                  .size = (uint16_t)field.keys.size,
                                  .capacity = (uint16_t)capacity};
        bytes_copy(row->bytes, field.keys);
    }
}

struct field_row *field_row_find(const struct room *room, const struct block *block,
                                 struct field field)
{
    for (struct row *base = room->backlog; base && base->kind == &FIELD_ROW; base = base->next) {
        struct field_row *row = (struct field_row *)base;
        if ((!block || row->block == block) && bytes_equal(field_of(row).keys, field.keys)) {
            return row;
        }
    }
    return NULL;
}

static bool fits(const struct field_row *row, struct bytes contribution)
{
    return row->count < MAX_CONTRIBUTIONS &&
           row->size + CONTRIBUTION_OVERHEAD + contribution.size <= row->capacity;
}

/* Drops the items that newer ones in the row have already pushed out of their list. */
static void drop_surplus(struct field_row *row)
{
    char *start = row->bytes + row->keys_size;
    struct reader kept = reader_of(bytes_between(start, row->bytes + row->size));
    for (; row->count > row->block->keep; row->count--) {
        contribution_read(&kept);
    }
    memmove(start, kept.at, kept.left);
    row->size = (uint16_t)(row->keys_size + kept.left);
}

static bool make_room(struct rooms *rooms, struct field_row *row, struct bytes contribution)
{
    /* Unless half can go, moving the rest each time would cost more than joining it. */
    if (row->block->fold->uses_keep && row->count >= 2 * row->block->keep) {
        drop_surplus(row);
    }
    return fits(row, contribution) || (fold_row(rooms, &row->row) && fits(row, contribution));
}

bool field_row_add(struct rooms *rooms, struct field_row *row, struct change_header header,
                   struct bytes contribution)
{
    if (!fits(row, contribution) && !make_room(rooms, row, contribution)) {
        return false;
    }
    char *end = contribution_write(row->bytes + row->size, header.newest, contribution);
    row->size = (uint16_t)(end - row->bytes);
    row->row.tail = end;
    row->count++;
    change_header_join(&row->header, header);
    backlog_note(rooms, &row->row, header);
    return true;
}

/* Keys are sized, so one field holds the other just if its bytes begin the other's. */
static bool overlap(struct field a, struct field b)
{
    return memcmp(a.keys.data, b.keys.data,
                  a.keys.size < b.keys.size ? a.keys.size : b.keys.size) == 0;
}

bool field_row_make_way(struct rooms *rooms, struct room *room, struct field field)
{
    for (struct row *row = room->backlog; row; row = row->next) {
        if (row->kind != &FIELD_ROW || overlap(field_of((struct field_row *)row), field)) {
            return backlog_join(rooms, room);
        }
    }
    return true;
}
