#include "state/state.h"

#include "base/memory.h"
#include "state/encode.h"

struct tree *state_unpack(struct state *state, struct join *join)
{
    if (state_tree(state)) {
        return state->data;
    }
    struct tree *tree = tree_new();
    struct bytes packed = {state->data, state->packed_size};
    if (!tree || (packed.size && !join_apply(join, tree, packed, true, NULL))) {
        tree_free(tree);
        return NULL;
    }
    state_clear(state);
    state->data = tree;
    return tree;
}

bool state_set(struct state *state, struct bytes change)
{
    void *copy = NULL;
    if (change.size) {
        copy = memory_alloc(change.size);
        if (!copy) {
            return false;
        }
        memcpy(copy, change.data, change.size);
    }
    state_clear(state);
    *state = (struct state){.data = copy, .packed_size = (uint32_t)change.size};
    return true;
}

struct bytes state_bytes(const struct state *state, struct buffer *scratch)
{
    buffer_rewind(scratch, 0);
    if (!state_tree(state)) {
        return (struct bytes){state->data, state->packed_size};
    }
    tree_encode(state->data, &(struct encoding){0}, scratch);
    return (struct bytes){scratch->data, scratch->failed ? 0 : scratch->size};
}

static struct change_reader open_packed(const struct state *state)
{
    return change_open((struct bytes){state->data, state->packed_size});
}

struct change_header state_header(const struct state *state)
{
    const struct tree *tree = state_tree(state);
    return tree ? tree->header : open_packed(state).header;
}

static struct entry packed_top(const struct state *state)
{
    struct change_reader reader = open_packed(state);
    struct entry top = {0};
    change_read_entry(&reader, &top);
    return top;
}

bool state_exists(const struct state *state)
{
    const struct tree *tree = state_tree(state);
    if (tree) {
        return node_size(&tree->top) > 0;
    }
    struct entry top = packed_top(state);
    return top.object_at || top.value.size;
}

bool state_is_blank(const struct state *state)
{
    const struct tree *tree = state_tree(state);
    if (tree) {
        return node_is_blank(&tree->top) && !tree->top.cleared;
    }
    struct entry top = packed_top(state);
    return !top.cleared && !top.value_at && !top.object_at && !top.has_children;
}

void state_clear(struct state *state)
{
    if (state->packed_size) {
        memory_free(state->data);
    } else {
        tree_free(state->data);
    }
    *state = (struct state){0};
}
