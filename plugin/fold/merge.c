#include "fold/payload.h"

#include "json/scan.h"

static bool parse(const struct fold_input *input)
{
    if (input->payload.size == 0) {
        return payload_put_deletion(input);
    }
    if (input->field.depth || json_starts_object(input->payload)) {
        return payload_put_patch(input, 0);
    }
    if (input->is_object) {
        return problem_set(input->cause,
                           "the payload is no JSON object, and would wipe the room's state");
    }
    return payload_put_bytes(input, false);
}

const struct fold fold_merge = {.name = "merge", .parse = parse, .patches = true};
