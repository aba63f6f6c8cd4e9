#include "fold/payload.h"

#include "state/patch.h"

static bool parse(const struct fold_input *input)
{
    if (input->payload.size == 0) {
        return payload_put_deletion(input);
    }
    return input->field.depth ? payload_put_patch(input, PATCH_OVERWRITE)
                              : payload_put_bytes(input, true);
}

const struct fold fold_last = {.name = "last", .parse = parse};
