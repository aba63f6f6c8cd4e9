#include "rooms/limits.h"

#include "base/memory.h"
#include "rooms/contents.h"

static bool memory_is_full(const struct rooms *rooms)
{
    return memory_used() > rooms->config->max_memory;
}

void limits_make_room(struct rooms *rooms)
{
    for (int i = 0; i < 8 && memory_is_full(rooms) && rooms_pack_oldest(rooms); i++) {
    }
}

bool limits_allow_memory(const struct rooms *rooms, struct problem *cause)
{
    return !memory_is_full(rooms) ||
           problem_set(cause, "max_memory (%zu bytes) is used up", rooms->config->max_memory);
}

bool limits_allow_room(const struct rooms *rooms, struct problem *cause)
{
    if (rooms->stats.rooms >= rooms->config->max_rooms) {
        return problem_set(cause, "there are max_rooms (%zu) rooms", rooms->config->max_rooms);
    }
    return limits_allow_memory(rooms, cause);
}

bool limits_allow_join(const struct rooms *rooms, const struct fold_input *input)
{
    const struct join *join = &rooms->join;
    size_t max_state = rooms->config->max_state;
    size_t before = node_size(&input->tree->top);
    bool lacks_memory = (join->added_nodes || join->grew_values) && memory_is_full(rooms);
    /* Most updates are too far from the limit to need measuring. */
    if (!lacks_memory &&
        before + input->needs_space + RENDERED_PER_BYTE * input->change->size <= max_state) {
        return true;
    }
    size_t after = join_size_after(join);
    if (after + input->needs_space > (before > max_state ? before : max_state)) {
        return problem_set(input->cause, "the room would grow past max_state (%zu bytes)",
                           max_state);
    }
    /* Memory also grows where the frame does not: by parts, and by remembered deletions. */
    bool grows_unseen = input->block->fold->collects ? !input->replaces_part : input->has_peers;
    bool grows = after > before || (after == before && grows_unseen);
    return !lacks_memory || !grows || limits_allow_memory(rooms, input->cause);
}

bool limits_are_far(const struct rooms *rooms, const struct tree *tree, size_t size)
{
    /* All rows together may claim a quarter of what is left. */
    size_t claimed = (rooms->row_weight + size) * MEMORY_PER_BYTE;
    return node_size(&tree->top) + RENDERED_PER_BYTE * size <= rooms->config->max_state &&
           memory_used() + 4 * claimed <= rooms->config->max_memory;
}
