#include "soak/audit.h"

#include "support/text.h"

#define END_TOPIC "end"

/* An object of payloads by topic. */
static json_t *retained_frames(const struct rig *node)
{
    json_t *frames = json_object();
    struct wire wire = wire_open(node->broker->port);
    wire_queue_subscribe(&wire, "#");
    wire_publish(&wire, END_TOPIC, "end");
    for (;;) {
        struct delivery frame = wire_expect(&wire);
        if (bytes_equal(frame.topic, bytes_of(END_TOPIC))) {
            break;
        }
        json_object_setn_new(frames, frame.topic.data, frame.topic.size,
                             json_stringn(frame.payload.data, frame.payload.size));
    }
    wire_close(&wire);
    return frames;
}

static long member(const json_t *object, const char *key)
{
    return (long)json_number_value(json_object_get(object, key));
}

/* However the nodes' lines interleave, those of each must be its newest, in order. */
static bool chat_is_right(struct ledger_room room, const json_t *chat)
{
    for (size_t i = json_array_size(chat); i-- > 0;) {
        const json_t *item = json_array_get(chat, i);
        long node = member(item, "node");
        if (node < 0 || node >= NODES || member(item, "line") != room.chat_lines[node]--) {
            return false;
        }
    }
    return true;
}

/* Takes into `expected` what `shown` has instead, where the ledger allows that. */
static void allow(struct ledger_room room, json_t *expected, json_t *shown)
{
    json_t *chat = json_object_get(shown, "chat");
    if (json_array_size(chat) == json_array_size(json_object_get(expected, "chat")) &&
        chat_is_right(room, chat)) {
        json_object_set(expected, "chat", chat);
    }
    long more = member(shown, "risked") - member(expected, "risked");
    if (more > 0 && more <= room.in_doubt) {
        json_object_set(expected, "risked", json_object_get(shown, "risked"));
    }
}

static const char *room_difference(const struct ledger *ledger, const char *topic,
                                   const char *frame)
{
    json_t *expected = json_deep_copy(json_object_get(ledger->model.rooms, topic));
    if (json_is_object(expected)) {
        json_t *shown = model_load(bytes_of(frame));
        allow(ledger->rooms[wire_topic_number(bytes_of(topic))], expected, shown);
        json_decref(shown);
    }
    const char *difference = NULL;
    if (!model_matches(expected, bytes_of(frame))) {
        char *state = json_dumps(expected, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
        difference = text("%s\n  is     %s\n  is not %s", topic, frame, text_adopt(state));
    }
    json_decref(expected);
    return difference;
}

static const char *ledger_difference(const struct ledger *ledger, const json_t *frames)
{
    json_t *rooms = ledger->model.rooms;
    for (void *at = json_object_iter(rooms); at; at = json_object_iter_next(rooms, at)) {
        const char *topic = json_object_iter_key(at);
        const char *frame = json_string_value(json_object_get(frames, topic));
        const char *difference = room_difference(ledger, topic, frame ? frame : "");
        if (difference) {
            return difference;
        }
    }
    if (json_object_size(frames) != json_object_size(rooms)) {
        return text("%zu rooms are served, not %zu: some have not expired",
                    json_object_size(frames), json_object_size(rooms));
    }
    return NULL;
}

const char *audit(const struct ledger *ledger, const struct rig nodes[NODES])
{
    const char *difference = NULL;
    json_t *first = NULL;
    for (int node = 0; node < NODES && !difference; node++) {
        json_t *frames = retained_frames(&nodes[node]);
        first = first ? first : json_incref(frames);
        difference = ledger_difference(ledger, frames);
        if (!difference && !json_equal(first, frames)) {
            difference = "its frames differ from node 0's";
        }
        difference = difference ? text("node %d: %s", node, difference) : NULL;
        json_decref(frames);
    }
    json_decref(first);
    return difference;
}
