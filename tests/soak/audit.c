#include "soak/audit.h"

#include "support/text.h"

#include <jansson.h>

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

static json_t *parse_frame(const json_t *frames, const char *topic)
{
    const char *payload = json_string_value(json_object_get(frames, topic));
    return payload ? json_loads(payload, JSON_DECODE_ANY, NULL) : NULL;
}

static long member(const json_t *object, const char *key)
{
    return (long)json_integer_value(json_object_get(object, key));
}

/* However the nodes' lines interleave, those of each must be its newest, in order. */
static bool chat_is_right(const struct ledger_room *room, const json_t *chat)
{
    long next[NODES];
    long lines = 0;
    for (int node = 0; node < NODES; node++) {
        next[node] = room->by[node].chat_lines;
        lines += next[node];
    }
    for (size_t i = json_array_size(chat); i-- > 0;) {
        const json_t *item = json_array_get(chat, i);
        long node = member(item, "node");
        if (node < 0 || node >= NODES || member(item, "line") != next[node]--) {
            return false;
        }
    }
    return (long)json_array_size(chat) == (lines < LEDGER_KEEP ? lines : LEDGER_KEEP);
}

static const char *writer_difference(const struct ledger_writer *writer, int node, json_t *state)
{
    for (int key = 0; key < LEDGER_KEYS; key++) {
        const char *name = text("info%d_%d", node, key);
        if (member(state, name) != writer->info[key] ||
            json_is_null(json_object_get(state, name))) {
            return text("%s should be %ld (0 is absent)", name, writer->info[key]);
        }
    }
    if (member(json_object_get(state, "notes"), text("%d", node)) != writer->note) {
        return text("note %d should be %ld", node, writer->note);
    }
    return NULL;
}

static const char *room_difference(const struct ledger_room *room, json_t *state)
{
    long viewers = 0;
    for (int node = 0; node < NODES; node++) {
        viewers += room->by[node].watching;
        const char *difference = writer_difference(&room->by[node], node, state);
        if (difference) {
            return difference;
        }
    }
    if (member(state, "likes") != room->likes) {
        return text("likes should be %ld", room->likes);
    }
    if (json_number_value(json_object_get(state, "tips")) != (double)room->tip_cents / 100) {
        return text("tips should be %ld cents", room->tip_cents);
    }
    long risked = member(state, "risked");
    if (risked < room->risked_acknowledged || risked > room->risked_sent) {
        return text("risked should be %ld to %ld", room->risked_acknowledged, room->risked_sent);
    }
    if (member(state, "viewers") != viewers) {
        return text("viewers should be %ld", viewers);
    }
    return chat_is_right(room, json_object_get(state, "chat")) ? NULL : "chat is not the newest";
}

static const char *ledger_difference(const struct ledger *ledger, const json_t *frames)
{
    size_t rooms = LEDGER_ROOMS;
    for (int number = 0; number < LEDGER_ROOMS; number++) {
        const char *topic = text("live/%d", number);
        json_t *state = parse_frame(frames, topic);
        const char *difference = room_difference(&ledger->rooms[number], state);
        json_decref(state);
        if (difference) {
            const char *frame = json_string_value(json_object_get(frames, topic));
            return text("%s: %s in %s", topic, difference, frame ? frame : "a missing frame");
        }
    }
    for (size_t number = 0; number < LENGTH(ledger->plain); number++) {
        json_t *state = parse_frame(frames, text("plain/%zu", number));
        long found = (long)json_integer_value(state);
        json_decref(state);
        if (found != ledger->plain[number]) {
            return text("plain/%zu is %ld, not %ld", number, found, ledger->plain[number]);
        }
        rooms += found != 0;
    }
    if (json_object_size(frames) != rooms) {
        return text("%zu rooms are served, not %zu: some have not expired",
                    json_object_size(frames), rooms);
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
