#include "room/pending.h"

#include "base/memory.h"

#include <assert.h>

enum {
    FIRST_CAPACITY = 384
};

/* The field's keys and the value follow it. */
struct stored_contribution {
    stamp at;
    const struct block *block;
    uint32_t keys_size;
    uint32_t value_size;
    uint8_t depth;
    bool is_update;
    bool retained;
};
static_assert(sizeof(struct stored_contribution) <= CONTRIBUTION_OVERHEAD, "sizes must be bounds");

void pending_init(struct pending_logs *logs)
{
    TAILQ_INIT(&logs->unrecorded);
}

bool pending_begin(struct pending_logs *logs, struct room *room, enum pending_kind kind)
{
    assert(!room->pending);
    struct pending_log *log = room->pending = memory_alloc(sizeof *log + FIRST_CAPACITY);
    if (log) {
        *log = (struct pending_log){.capacity = FIRST_CAPACITY, .room = room};
        room->pending_kind = (uint8_t)kind;
        room->pending_size = 0;
        logs->capacity += FIRST_CAPACITY;
    }
    return log;
}

static bool grow(struct pending_logs *logs, struct room *room, size_t needed)
{
    struct pending_log *old = room->pending;
    size_t capacity = 4 * old->capacity < old->limit ? 4 * old->capacity : old->limit;
    capacity = capacity > needed ? capacity : needed;
    struct pending_log *log = memory_alloc(sizeof *log + capacity);
    if (log) {
        room->pending = memcpy(log, old, sizeof *log + room->pending_size);
        log->capacity = (uint32_t)capacity;
        logs->capacity += capacity - old->capacity;
        if (old->serial) {
            TAILQ_INSERT_BEFORE(old, log, link);
            TAILQ_REMOVE(&logs->unrecorded, old, link);
        }
        memory_free(old);
    }
    return log;
}

/* Where so many more bytes go, or NULL. */
static inline char *extend(struct pending_logs *logs, struct room *room, size_t size)
{
    size_t needed = room->pending_size + size;
    if (needed > room->pending->capacity && !grow(logs, room, needed)) {
        return NULL;
    }
    room->pending_size = (uint32_t)needed;
    return room->pending->bytes + needed - size;
}

bool pending_add_changes(struct pending_logs *logs, struct room *room, struct bytes changes)
{
    assert(room->pending->changes_size == room->pending_size);
    char *to = extend(logs, room, changes.size);
    if (to) {
        bytes_copy(to, changes);
        room->pending->changes_size = room->pending_size;
    }
    return to;
}

bool pending_add_contribution(struct pending_logs *logs, struct room *room,
                              const struct pending_contribution *item)
{
    struct bytes keys = item->field.keys;
    struct bytes value = item->contribution.value;
    struct stored_contribution stored = {
        item->contribution.at,      item->block,     (uint32_t)keys.size, (uint32_t)value.size,
        (uint8_t)item->field.depth, item->is_update, item->retained};
    char *to = extend(logs, room, sizeof stored + keys.size + value.size);
    if (to) {
        room->pending->last_contribution = (uint32_t)(to - room->pending->bytes);
        bytes_copy(bytes_copy(mempcpy(to, &stored, sizeof stored), keys), value);
    }
    return to;
}

bool pending_read(const struct pending_log *log, size_t *at, struct pending_contribution *item)
{
    struct stored_contribution stored;
    if (*at == log->room->pending_size) {
        return false;
    }
    memcpy(&stored, log->bytes + *at, sizeof stored);
    const char *keys = log->bytes + *at + sizeof stored;
    *item = (struct pending_contribution){{stored.at, {keys + stored.keys_size, stored.value_size}},
                                          stored.block,
                                          {{keys, stored.keys_size}, stored.depth},
                                          stored.is_update,
                                          stored.retained};
    *at += sizeof stored + stored.keys_size + stored.value_size;
    return true;
}

bool pending_ends_at(const struct pending_log *log, struct field field)
{
    size_t at = log->last_contribution;
    struct pending_contribution last;
    return log->room->pending_size > log->changes_size && pending_read(log, &at, &last) &&
           bytes_equal(last.field.keys, field.keys);
}

void pending_end(struct pending_logs *logs, struct room *room)
{
    if (room->pending) {
        pending_note_recorded(logs, room->pending);
        logs->capacity -= room->pending->capacity;
        memory_free(room->pending);
        room->pending = NULL;
    }
}

static size_t slot_of(const void *connection)
{
    return ((uint64_t)(uintptr_t)connection * 0x9e3779b97f4a7c15 >> 32) % WRITER_SLOTS;
}

void pending_note_recorded(struct pending_logs *logs, struct pending_log *log)
{
    log->recorded = log->room->pending_size;
    if (log->serial) {
        log->serial = 0;
        TAILQ_REMOVE(&logs->unrecorded, log, link);
        logs->unrecorded_count--;
    }
}

void pending_note_unrecorded(struct pending_logs *logs, struct pending_log *log,
                             const void *connection, nanos now)
{
    if (!log->serial) {
        log->serial = ++logs->last_serial;
        log->unrecorded_since = now;
        TAILQ_INSERT_TAIL(&logs->unrecorded, log, link);
        logs->unrecorded_count++;
    }
    uint64_t *newest = &logs->newest_written[slot_of(connection)];
    *newest = log->serial > *newest ? log->serial : *newest;
}

struct pending_log *pending_oldest_of(const struct pending_logs *logs, const void *connection)
{
    struct pending_log *oldest = TAILQ_FIRST(&logs->unrecorded);
    return oldest && oldest->serial <= logs->newest_written[slot_of(connection)] ? oldest : NULL;
}
