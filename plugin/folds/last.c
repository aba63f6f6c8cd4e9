#include "folds/input.h"

#include "state/json.h"

static bool write_change(struct fold_input *input)
{
    if (input->payload.size == 0) {
        return fold_deletion(input);
    }
    if (input->field.depth) {
        return fold_patch(input, JSON_OVERWRITE);
    }
    fold_bytes(input, true);
    return true;
}

const struct fold fold_last = {.name = "last", .write_change = write_change};
