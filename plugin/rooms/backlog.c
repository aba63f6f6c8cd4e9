#include "rooms/backlog.h"

#include "base/memory.h"
#include "rooms/limits.h"
#include "rooms/records.h"

bool backlog_may_grow(const struct rooms *rooms, const struct room *room, size_t weight)
{
    return room->due && limits_are_far(rooms, state_tree(&room->state), weight);
}

void *backlog_add_row(struct rooms *rooms, struct room *room, const struct row_kind *kind,
                      size_t size, size_t weight)
{
    struct row *row = memory_alloc(size);
    if (row) {
        *row = (struct row){.next = room->backlog,
                            .kind = kind,
                            .room = room,
                            .weight = weight,
                            .tail = (char *)(row + 1)};
        room->backlog = row;
        rooms->row_weight += weight;
    }
    return row;
}

void backlog_note(struct rooms *rooms, struct row *row, struct change_header header)
{
    if (!row->unrecorded_since) {
        row->unrecorded_since = rooms->now;
        TAILQ_INSERT_TAIL(&rooms->unrecorded, row, link);
    }
    struct room *room = row->room;
    room->last_update = header.updated ? rooms->now : room->last_update;
    room_note_write(room, header, true);
}

static void unlist(struct rooms *rooms, struct row *row)
{
    if (row->unrecorded_since) {
        row->unrecorded_since = 0;
        TAILQ_REMOVE(&rooms->unrecorded, row, link);
    }
}

nanos backlog_unrecorded_since(const struct rooms *rooms)
{
    return TAILQ_EMPTY(&rooms->unrecorded) ? NEVER
                                           : TAILQ_FIRST(&rooms->unrecorded)->unrecorded_since;
}

bool backlog_record_oldest(struct rooms *rooms)
{
    struct row *oldest = TAILQ_FIRST(&rooms->unrecorded);
    if (!oldest) {
        return false;
    }
    unlist(rooms, oldest);
    if (!oldest->kind->record(rooms, oldest)) {
        record_failure(rooms, oldest->room);
    }
    return true;
}

static void drop_first_row(struct rooms *rooms, struct room *room)
{
    struct row *row = room->backlog;
    room->backlog = row->next;
    rooms->row_weight -= row->weight;
    unlist(rooms, row);
    memory_free(row);
}

bool backlog_join(struct rooms *rooms, struct room *room)
{
    for (struct row *row; (row = room->backlog); drop_first_row(rooms, room)) {
        if (!row->kind->record(rooms, row) || (row->kind->join && !row->kind->join(rooms, row))) {
            return false;
        }
    }
    return true;
}

void backlog_discard(struct rooms *rooms, struct room *room)
{
    while (room->backlog) {
        drop_first_row(rooms, room);
    }
}
