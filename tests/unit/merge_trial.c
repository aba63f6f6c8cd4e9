#include "unit/merge_trial.h"

#include "base/checksum.h"

#define ROOM "room/a"

struct merge_trial merge_trial_begin(bool keep_nulls)
{
    const char *options = keep_nulls ? "nulls keep" : "";
    return (struct merge_trial){
        .core = core_new(options), .unread = core_new(options), .keep_nulls = keep_nulls};
}

const char *merge_trial_end(struct merge_trial *trial)
{
    bool agree = bytes_equal(core_state(trial->core, ROOM), core_state(trial->unread, ROOM));
    core_free(trial->core);
    core_free(trial->unread);
    json_decref(trial->model);
    return agree ? NULL : "reading the state made a difference";
}

const char *merge_trial_update(struct merge_trial *trial, struct bytes payload)
{
    json_t *patch = NULL;
    enum model_reading reading = model_read_update(payload, &patch);
    bool is_patch = reading == MODEL_READ || reading == MODEL_BEYOND_JANSSON;
    bool is_plain = reading == MODEL_NO_OBJECT && (payload.size == 0 || !trial->model);
    if (is_patch) {
        trial->model = patch          ? model_merge(trial->model, patch, trial->keep_nulls)
                       : trial->model ? trial->model
                                      : json_object();
        trial->is_beyond_jansson |= !patch;
        json_decref(patch);
    } else if (is_plain) {
        json_decref(trial->model);
        trial->model = NULL;
        trial->is_beyond_jansson = false;
    }

    uint64_t before = checksum(core_state(trial->core, ROOM), 0);
    struct publish publish = {.topic = ROOM, .payload = payload, .retained = true};
    bool accepted = core_publish(trial->core, publish);
    publish.at_qos_0 = true;
    core_publish(trial->unread, publish);
    struct bytes state = core_state(trial->core, ROOM);
    if (accepted != (is_patch || is_plain)) {
        return accepted ? "it was accepted" : trial->core->cause.text;
    }
    if (!accepted) {
        return checksum(state, 0) == before ? NULL : "a refused update changed the state";
    }
    if (state_size(&rooms_find(trial->core->rooms, bytes_of(ROOM))->state) != state.size) {
        return "the state's size was misjudged";
    }
    bool is_right = is_plain                   ? bytes_equal(state, payload)
                    : trial->is_beyond_jansson ? model_is_json(state)
                                               : model_matches(trial->model, state);
    return is_right ? NULL : "the state is not the model's";
}
