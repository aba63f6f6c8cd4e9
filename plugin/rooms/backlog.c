#include "rooms/backlog.h"

#include "base/memory.h"
#include "rooms/records.h"
#include "state/shortcuts.h"

/* The patches in a backlog mostly meet the same ones of so few. */
enum {
    FEW_MEMBERS = 64
};

struct backlog {
    TAILQ_ENTRY(backlog) link; /* in `rooms->unrecorded`, while `recorded` is short of `size` */
    struct room *room;
    nanos unrecorded_since;
    uint16_t size;
    uint16_t last;              /* where the last patch starts */
    uint16_t recorded;          /* how far they have records */
    char changes[BACKLOG_SIZE]; /* each sized */
};

static struct reader changes_from(const struct backlog *backlog, size_t start)
{
    return reader_of(bytes_between(backlog->changes + start, backlog->changes + backlog->size));
}

/* A size in a backlog takes one byte or two. */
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

static bool start_backlog(struct rooms *rooms, struct room *room)
{
    room->backlog = memory_alloc(sizeof *room->backlog);
    if (room->backlog) {
        memset(room->backlog, 0, offsetof(struct backlog, changes));
        room->backlog->room = room;
        rooms->backlog_count++;
    }
    return room->backlog;
}

bool backlog_add(struct rooms *rooms, struct room *room, struct bytes change)
{
    if (change.size + VARINT_MAX > BACKLOG_SIZE ||
        (!room->backlog && !start_backlog(rooms, room))) {
        return false;
    }
    struct backlog *backlog = room->backlog;
    struct reader last = changes_from(backlog, backlog->last);
    uint16_t start = have_one_shape(read_sized(&last), change) ? backlog->last : backlog->size;
    if (start + change.size + VARINT_MAX > BACKLOG_SIZE) {
        return false;
    }
    if (backlog->recorded == backlog->size) {
        backlog->recorded = start;
        backlog->unrecorded_since = rooms->now;
        TAILQ_INSERT_TAIL(&rooms->unrecorded, backlog, link);
    }
    backlog->last = start;
    backlog->size =
        (uint16_t)(varint_write_sized(backlog->changes + start, change) - backlog->changes);
    struct change_header header = change_open(change).header;
    tree_take_header(state_tree(&room->state), header);
    room_note_header(rooms, room, header, true);
    return true;
}

static void unlist(struct rooms *rooms, struct backlog *backlog)
{
    if (backlog->recorded < backlog->size) {
        backlog->recorded = backlog->size;
        TAILQ_REMOVE(&rooms->unrecorded, backlog, link);
    }
}

static void record(struct rooms *rooms, struct backlog *backlog)
{
    for (struct reader in = changes_from(backlog, backlog->recorded); in.left;) {
        record_change(rooms, backlog->room, read_sized(&in), true);
    }
    unlist(rooms, backlog);
}

nanos backlog_unrecorded_since(const struct rooms *rooms)
{
    return TAILQ_EMPTY(&rooms->unrecorded) ? NEVER
                                           : TAILQ_FIRST(&rooms->unrecorded)->unrecorded_since;
}

bool backlog_record_oldest(struct rooms *rooms)
{
    struct backlog *oldest = TAILQ_FIRST(&rooms->unrecorded);
    if (oldest) {
        record(rooms, oldest);
    }
    return oldest;
}

/* Waits for memory overlap only if they begin together. So first all the shortcuts are asked for,
 * then all the members that they lead to. */
static void prefetch_members(const struct node *top, struct reader changes)
{
    struct node **slots[BACKLOG_SIZE / 4];
    size_t found = 0;
    while (changes.left) {
        struct change_reader reader = change_open(read_sized(&changes));
        struct entry entry;
        change_read_entry(&reader, &entry);
        while (found < BACKLOG_SIZE / 4 && change_read_entry(&reader, &entry)) {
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

bool backlog_join(struct rooms *rooms, struct room *room)
{
    if (!room->backlog) {
        return true;
    }
    record(rooms, room->backlog);
    struct tree *tree = state_tree(&room->state);
    struct reader changes = changes_from(room->backlog, 0);
    if (tree->top.shortcuts && tree->top.member_count > FEW_MEMBERS) {
        prefetch_members(&tree->top, changes);
    }
    while (changes.left) {
        if (!join_apply(&rooms->join, tree, read_sized(&changes), rooms_have_peers(rooms), NULL)) {
            return false;
        }
    }
    backlog_discard(rooms, room);
    return true;
}

void backlog_discard(struct rooms *rooms, struct room *room)
{
    if (room->backlog) {
        unlist(rooms, room->backlog);
        memory_free(room->backlog);
        room->backlog = NULL;
        rooms->backlog_count--;
    }
}
