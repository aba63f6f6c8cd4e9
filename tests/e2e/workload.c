#include "e2e/workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum input {
    INFO,
    SONG,
    LIKE,
    TIP,
    HERE,
    CHAT,
    PLAIN,
    INPUTS
};
static const char *const INPUT_NAMES[] = {"info", "song", "like", "tip", "here", "chat"};

enum {
    KEEP = 3,
    LARGEST_PAYLOAD = 64 << 10
};

struct update {
    enum input input;
    char room[32], key[8];
    bool deletes;
};

static struct update update_number(const struct workload *workload, size_t number)
{
    size_t turn = number / INPUTS;
    struct update update = {.input = number % INPUTS, .deletes = turn % 11 == 10};
    snprintf(update.key, sizeof update.key, "k%zu", turn % 13);
    if (update.input == PLAIN) {
        snprintf(update.room, sizeof update.room, "plain/%zu", turn % workload->plain_rooms);
    } else {
        snprintf(update.room, sizeof update.room, "live/%zu", turn % WORKLOAD_LIVE_ROOMS);
    }
    return update;
}

void workload_send(const struct workload *workload, struct client *client, size_t number)
{
    static char payload[LARGEST_PAYLOAD];
    char topic[64];
    struct update update = update_number(workload, number);
    snprintf(payload, sizeof payload, "%zu", number);
    if (update.input == PLAIN) {
        snprintf(topic, sizeof topic, "%s", update.room);
        snprintf(payload, sizeof payload, "%-*zu", (int)workload->plain_size, number);
        payload[update.deletes ? 0 : workload->plain_size] = '\0';
    } else {
        snprintf(topic, sizeof topic, "%s/%s", update.room, INPUT_NAMES[update.input]);
    }
    if (update.input == INFO) {
        snprintf(payload, sizeof payload, update.deletes ? "{\"%s\":null}" : "{\"%s\":%zu}",
                 update.key, number);
    }
    assert_true(client_send(client, topic, payload, .qos = 1));
}

static void add_to(json_t *room, const char *key, size_t amount)
{
    json_int_t total = json_integer_value(json_object_get(room, key)) + (json_int_t)amount;
    json_object_set_new(room, key, json_integer(total));
}

static json_t *member(json_t *object, const char *key, json_t *(*create)(void))
{
    if (!json_object_get(object, key)) {
        json_object_set_new(object, key, create());
    }
    return json_object_get(object, key);
}

static void set_or_delete(json_t *object, const char *key, size_t number, bool deletes)
{
    if (deletes) {
        json_object_del(object, key);
    } else {
        json_object_set_new(object, key, json_integer((json_int_t)number));
    }
}

static void apply_next(struct workload *workload)
{
    size_t number = workload->applied++;
    struct update update = update_number(workload, number);
    if (update.input == PLAIN) {
        set_or_delete(workload->rooms, update.room, number, update.deletes);
        return;
    }
    json_t *room = member(workload->rooms, update.room, json_object);
    if (update.input == INFO) {
        set_or_delete(room, update.key, number, update.deletes);
    } else if (update.input == SONG) {
        set_or_delete(room, "song", number, false);
    } else if (update.input == LIKE) {
        add_to(room, "likes", 1);
    } else if (update.input == TIP) {
        add_to(room, "tips", number);
    } else if (update.input == HERE) {
        add_to(room, "viewers", 0);
    } else {
        json_t *chat = member(room, "chat", json_array);
        json_array_append_new(chat, json_integer((json_int_t)number));
        if (json_array_size(chat) > KEEP) {
            json_array_remove(chat, 0);
        }
    }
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
        json_t *state = json_loads(frame->payload, JSON_DECODE_ANY, NULL);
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
