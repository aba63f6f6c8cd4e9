#include "e2e/workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const LIVE_INPUTS[] = {"info", "note/song", "like", "tip", "here", "chat"};

enum {
    INFO = 0,
    PLAIN = sizeof LIVE_INPUTS / sizeof *LIVE_INPUTS,
    INPUTS
};

/* The payload lasts until the next call. */
struct update {
    char topic[64];
    const char *payload;
};

/* A plain payload is its number, padded with spaces to `plain_size`. */
static struct update update_number(size_t number, size_t plain_rooms, size_t plain_size)
{
    static char payload[64 << 10];
    struct update update = {.payload = payload};
    size_t input = number % INPUTS, turn = number / INPUTS;
    bool deletes = turn % 11 == 10;
    if (input == PLAIN) {
        snprintf(update.topic, sizeof update.topic, "plain/%zu", turn % plain_rooms);
        snprintf(payload, sizeof payload, "%-*zu", (int)plain_size, number);
        update.payload = deletes ? "" : payload;
        return update;
    }
    snprintf(update.topic, sizeof update.topic, "live/%zu/%s", turn % WORKLOAD_LIVE_ROOMS,
             LIVE_INPUTS[input]);
    if (input == INFO) {
        snprintf(payload, sizeof payload, deletes ? "{\"k%zu\":null}" : "{\"k%zu\":%zu}", turn % 13,
                 number);
    } else {
        snprintf(payload, sizeof payload, "%zu", number);
    }
    return update;
}

void workload_send(const struct workload *workload, struct client *client, size_t number)
{
    struct update update = update_number(number, workload->plain_rooms, workload->plain_size);
    assert_true(client_send(client, update.topic, update.payload, .qos = 1));
}

/* Without the padding, which the model does not keep. A restart ends every presence. */
static void apply_next(struct workload *workload)
{
    struct update update = update_number(workload->applied++, workload->plain_rooms, 0);
    struct model model = {workload->rooms, json_object()};
    model_publish(&model, 0, update.topic, update.payload);
    model_disconnect(&model, 0);
    json_decref(model.present);
}

static json_t *rooms_shown(const struct workload *workload, struct client *client)
{
    json_t *rooms = json_object();
    for (size_t i = 0; i < client_count(client, NULL); i++) {
        const struct received *frame = client_await(client, NULL, i);
        if (frame->size == 0) {
            json_object_del(rooms, frame->topic);
            continue;
        }
        json_t *state = model_load(bytes_of(frame->payload));
        assert_non_null(state);
        assert_true(json_is_object(state) || frame->size == workload->plain_size);
        json_object_set_new(rooms, frame->topic, state);
    }
    return rooms;
}

/* Moves the model on only if some prefix matches. */
static bool advance_to(struct workload *workload, const json_t *shown, size_t most)
{
    struct workload trial = *workload;
    trial.rooms = json_deep_copy(workload->rooms);
    while (!json_equal(trial.rooms, shown) && trial.applied < most) {
        apply_next(&trial);
    }
    bool matches = json_equal(trial.rooms, shown);
    json_decref(matches ? workload->rooms : trial.rooms);
    if (matches) {
        *workload = trial;
    }
    return matches;
}

static bool advance_to_shown(struct workload *workload, struct client *client, size_t most)
{
    json_t *shown = rooms_shown(workload, client);
    bool matches = advance_to(workload, shown, most);
    json_decref(shown);
    return matches;
}

void workload_expect(struct workload *workload, struct client *client, size_t least, size_t most)
{
    while (workload->applied < least) {
        apply_next(workload);
    }
    require(holds_within(PATIENCE_MS, advance_to_shown(workload, client, most)),
            "after %zu acknowledged and %zu sent\n  the model has %s\n  the broker has %s", least,
            most, json_dumps(workload->rooms, JSON_SORT_KEYS | JSON_COMPACT),
            json_dumps(rooms_shown(workload, client), JSON_SORT_KEYS | JSON_COMPACT));
    /* A plain room whose frame is still on its way looks deleted, so the last update may not have
     * been applied after all. Repeating it does no harm. */
    if (workload->applied > least && (workload->applied - 1) % INPUTS == PLAIN) {
        workload->applied--;
    }
}
