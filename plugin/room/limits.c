#include "room/limits.h"

#include "base/memory.h"

enum {
    /* The most that one byte of a pending log can add: to the JSON, as a control character in a key
     * does; and to the memory, as a member of four bytes does by gaining a stamp. */
    JSON_PER_BYTE = 6,
    MEMORY_PER_BYTE = 4,

    /* A flush costs up to the size of the state, so a log is several times that, within these. */
    LEAST_PENDING_SIZE = 8 << 10,
    MOST_PENDING_SIZE = 64 << 10,
};

bool limits_allow_memory(const struct rooms *rooms, struct problem *cause)
{
    return memory_used() <= rooms->config->max_memory ||
           problem_set(cause, "max_memory (%zu bytes) is used up", rooms->config->max_memory);
}

bool limits_allow_room(const struct rooms *rooms, struct problem *cause)
{
    if (rooms->served_count >= rooms->config->max_rooms) {
        return problem_set(cause, "there are max_rooms (%zu) rooms", rooms->config->max_rooms);
    }
    return limits_allow_memory(rooms, cause);
}

bool limits_allow_growth(const struct rooms *rooms, const struct state *before,
                         const struct state *after, size_t item_size, struct problem *cause)
{
    size_t max_state = rooms->config->max_state;
    size_t old_size = state_size(before);
    size_t new_size = state_size(after);
    if (new_size + item_size > (old_size > max_state ? old_size : max_state)) {
        return problem_set(cause, "the room would grow past max_state (%zu bytes)", max_state);
    }
    /* Shares and tombstones take memory that the size does not show. */
    bool grows = new_size != old_size ? new_size > old_size
                                      : state_summary(after)->nodes > state_summary(before)->nodes;
    return !grows || limits_allow_memory(rooms, cause);
}

size_t limits_pending_size(const struct rooms *rooms, const struct room *room)
{
    size_t size = state_size(&room->state);
    size_t max_state = rooms->config->max_state;
    if (size >= max_state) {
        return 0;
    }
    nanos worthwhile = earlier(later(8 * (nanos)size, LEAST_PENDING_SIZE), MOST_PENDING_SIZE);
    return (size_t)earlier(worthwhile, (nanos)((max_state - size) / JSON_PER_BYTE));
}

bool limits_allow_waiting(const struct rooms *rooms)
{
    size_t may_add = MEMORY_PER_BYTE * (rooms->pending.capacity + MOST_PENDING_SIZE);
    return memory_used() + may_add <= rooms->config->max_memory;
}
