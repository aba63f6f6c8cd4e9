#include "folds/input.h"

#include "state/json.h"

static bool write_change(struct fold_input *input)
{
    if (input->payload.size == 0) {
        return fold_deletion(input);
    }
    if (input->field.depth || json_starts_object(input->payload)) {
        return fold_patch(input, 0);
    }
    if (node_is_object(&input->tree->top)) {
        return problem_set(input->cause,
                           "the payload is no JSON object, and would wipe the room's state");
    }
    fold_bytes(input, false);
    return true;
}

const struct fold fold_merge = {.name = "merge", .write_change = write_change, .patches = true};
