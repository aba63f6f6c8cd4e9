#include "rooms/patch_row.h"

#include "rooms/backlog.h"
#include "rooms/records.h"
#include "state/json.h"
#include "state/shortcuts.h"

enum {
    MAX_PATCH_SIZE = 12 * 1024,
    MAX_PREFETCHED = 384,
    /* The patches in a row mostly meet the same ones of so few. */
    FEW_MEMBERS = 64
};

struct patch_row {
    struct row row;
    bool is_to_an_object; /* else each is new bytes for the whole state */
    uint16_t size;
    uint16_t last;     /* where the last patch starts */
    uint16_t recorded; /* how far they have records */
    char changes[];    /* each sized, and in all at most the row's weight */
};

static struct reader changes_from(const struct patch_row *row, size_t start)
{
    return reader_of(bytes_between(row->changes + start, row->changes + row->size));
}

/* A size in a row takes one byte or two. */
static inline const char *skip_sized(const char *at)
{
    size_t low = (unsigned char)at[0];
    return low < 0x80 ? at + 1 + low : at + 2 + (low & 0x7f) + ((size_t)at[1] << 7);
}

/* Whether the two write the same members in the same way. They are our own and have no ages, so
 * while they agree, one ends where the other does. */
static bool have_one_shape(struct bytes older, struct bytes newer)
{
    const char *a = change_open(older).in.at;
    const char *b = change_open(newer).in.at;
    const char *older_end = older.data + older.size;
    while (a < older_end) {
        char tag = *b;
        size_t size = tag == ENTRY_END ? 1 : (size_t)(skip_sized(b + 1) - b);
        if (size > (size_t)(older_end - a) ||
            !bytes_equal((struct bytes){a, size}, (struct bytes){b, size})) {
            return false;
        }
        a = tag & ENTRY_VALUE ? skip_sized(a + size) : a + size;
        b = tag & ENTRY_VALUE ? skip_sized(b + size) : b + size;
    }
    return older.size > 0;
}

static bool record(struct rooms *rooms, struct row *base)
{
    struct patch_row *row = (struct patch_row *)base;
    for (struct reader in = changes_from(row, row->recorded); in.left;) {
        record_change(rooms, base->room, read_sized(&in), true);
    }
    row->recorded = row->size;
    return true;
}

/* Waits for memory overlap only if they begin together. So first all the shortcuts are asked for,
 * then all the members that they lead to. */
PREFETCHER void prefetch_members(const struct node *top, struct reader changes)
{
    struct node **slots[MAX_PREFETCHED];
    size_t found = 0;
    while (changes.left) {
        struct change_reader reader = change_open(read_sized(&changes));
        struct entry entry;
        change_read_entry(&reader, &entry);
        while (found < MAX_PREFETCHED && change_read_entry(&reader, &entry)) {
            slots[found] = shortcuts_slot(top->shortcuts, key_prefix(entry.key), entry.key);
            __builtin_prefetch(slots[found++]);
            change_skip_children(&reader, &entry);
        }
    }
    for (size_t i = 0; i < 2 * found; i++) {
        const struct node *member = slots[i / 2][i % 2];
        if (member) {
            __builtin_prefetch(&member->children);
            __builtin_prefetch(&member->key_size);
            __builtin_prefetch((const char *)(member + 1) + 24);
        }
    }
}

static bool join(struct rooms *rooms, struct row *row)
{
    struct tree *tree = state_tree(&row->room->state);
    struct reader changes = changes_from((struct patch_row *)row, 0);
    if (tree->top.shortcuts && tree->top.member_count > FEW_MEMBERS) {
        prefetch_members(&tree->top, changes);
    }
    while (changes.left) {
        if (!join_apply(&rooms->join, tree, read_sized(&changes), rooms_have_peers(rooms), NULL)) {
            return false;
        }
    }
    return true;
}

static const struct row_kind PATCH_ROW = {.record = record, .join = join};

/* What waits must leave the kind of the state as it is, since folds go by that. */
static struct patch_row *row_for(struct rooms *rooms, struct room *room, struct bytes change)
{
    struct change_reader reader = change_open(change);
    struct entry top = {0};
    change_read_entry(&reader, &top);
    bool is_to_an_object = top.object_at;
    const struct node *state = &state_tree(&room->state)->top;
    if (!is_to_an_object && (!top.value.size || json_starts_object(top.value) !=
                                                    json_starts_object(node_value(state)))) {
        return NULL;
    }
    struct patch_row *row = (struct patch_row *)room->backlog;
    if (row) {
        return row->row.kind == &PATCH_ROW && row->is_to_an_object == is_to_an_object ? row : NULL;
    }
    bool keeps_kind = is_to_an_object ? state->object_at != 0 : state->value_size != 0;
    /* A large patch gets a row to itself, with room for a longer one to take its place. */
    size_t weight = change.size + change.size / 4;
    weight = weight > USUAL_ROW_WEIGHT ? weight : USUAL_ROW_WEIGHT;
    row = keeps_kind && backlog_may_grow(rooms, room, weight)
              ? backlog_add_row(rooms, room, &PATCH_ROW, sizeof *row + weight, weight)
              : NULL;
    if (row) {
        row->is_to_an_object = is_to_an_object;
        row->size = row->last = row->recorded = 0;
    }
    return row;
}

bool patch_row_add(struct rooms *rooms, struct room *room, struct bytes change)
{
    struct patch_row *row = change.size <= MAX_PATCH_SIZE ? row_for(rooms, room, change) : NULL;
    if (!row) {
        return false;
    }
    struct reader last = changes_from(row, row->last);
    uint16_t start = have_one_shape(read_sized(&last), change) ? row->last : row->size;
    if (start + change.size + VARINT_MAX > row->row.weight) {
        return false;
    }
    row->recorded = row->recorded < start ? row->recorded : start;
    row->last = start;
    row->row.tail = row->changes + start;
    row->size = (uint16_t)(varint_write_sized(row->changes + start, change) - row->changes);
    backlog_note(rooms, &row->row, change_open(change).header);
    return true;
}
