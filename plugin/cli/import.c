#include "cli/import.h"

#include "base/clock.h"
#include "cli/capture.h"
#include "cli/print.h"
#include "cli/user.h"
#include "engine/engine.h"
#include "engine/passing.h"
#include "fold/fold.h"
#include "room/flush.h"
#include "room/match.h"
#include "store/store.h"

#include <sodium.h>
#include <stdlib.h>

/* What is to become of a message. */
enum fate {
    FATE_STATE,  /* it is a room's whole state */
    FATE_UPDATE, /* a block folds it */
    FATE_HELD,   /* it is on the topic of a room that the store holds */
    FATE_PASSED, /* it belongs to no room */
    FATE_REFUSED,
    FATE_COUNT,
};

struct item {
    struct item *next;
    struct captured message;
    enum fate fate;
    char text[]; /* the payload, then the topic */
};

static void free_items(struct item *item)
{
    for (struct item *next; item; item = next) {
        next = item->next;
        free(item);
    }
}

/* All of it is read before the store is opened, so that a bad line changes nothing. */
static bool read_items(struct item **last)
{
    struct capture capture = {.file = stdin};
    bool has_memory = true;
    for (struct captured message; capture_next(&capture, &message); last = &(*last)->next) {
        struct item *item = malloc(sizeof *item + message.payload.size + strlen(message.topic) + 1);
        if (!item) {
            has_memory = complain("out of memory");
            break;
        }
        *item = (struct item){.message = message};
        char *topic = bytes_copy(item->text, message.payload);
        item->message.payload.data = item->text;
        item->message.topic = memcpy(topic, message.topic, strlen(message.topic) + 1);
        *last = item;
    }
    capture_fini(&capture);
    return has_memory && (!capture.has_mistake || complain("nothing was imported"));
}

static struct update update_of(const struct captured *message, const struct route *route)
{
    static const char CONNECTION; /* a capture names no clients */
    return (struct update){.route = route,
                           .payload = message->payload,
                           .retained = message->retained,
                           .connection = &CONNECTION,
                           .is_unacknowledged = true};
}

static enum fate choose_fate(struct engine *engine, const struct captured *message)
{
    struct route route;
    enum route_kind kind = route_find(engine->rooms->config, message->topic, &route);
    struct update update = update_of(message, &route);
    if (kind == ROUTE_OTHER ||
        (kind == ROUTE_STATE_TOPIC && update_passes(&engine->updater, &update, kind))) {
        return FATE_PASSED;
    }
    if (!route.is_state_topic && route.block->state_topic) {
        return FATE_UPDATE;
    }
    const struct room *room = rooms_find(engine->rooms, bytes_of(message->topic));
    if (room && room_exists(room)) {
        return FATE_HELD;
    }
    /* A block that writes the whole state of its own topic knows best what is a state. */
    bool is_plain = kind == ROUTE_UPDATE && !route.block->state_topic && !route.block->field;
    return is_plain ? FATE_UPDATE : FATE_STATE;
}

/* A presence in a frame counts clients that are gone, and no update could overwrite it. */
static bool drop_presences(struct rooms *rooms, struct room *room)
{
    struct buffer deletions = {0};
    bool done = room_flush(rooms, room);
    match_put_deletions(&room->rule->presence_fields, &room->state, hlc_next(&rooms->clock),
                        &deletions);
    done = done && !deletions.failed &&
           (!deletions.size || room_join(rooms, room, buffer_bytes(&deletions), true, NULL));
    buffer_free(&deletions);
    return done;
}

/* The state goes in as an update, through a block made for it, so that all limits apply. */
static bool set_state(struct engine *engine, const struct captured *message, struct problem *cause)
{
    struct rooms *rooms = engine->rooms;
    struct bytes topic = bytes_of(message->topic);
    struct room *room = rooms_obtain(rooms, topic);
    if (!room) {
        return problem_no_memory(cause);
    }
    struct room_rule rule = *room->rule;
    rule.presence_fields.count = 0;
    bool has_presence = room->rule->presence_fields.count > 0;
    /* `last` keeps the bytes, but a presence can only be dropped from among members. */
    struct block block = {.fold = has_presence ? &fold_merge : &fold_last,
                          .rule = &rule,
                          .keep_nulls = true,
                          .create = true,
                          .max_update = rooms->config->max_state,
                          .events = rule.events};
    struct route route = {.block = &block, .topic = topic};
    struct update update = update_of(message, &route);
    struct update deletion = update;
    deletion.payload.size = 0;
    if (has_presence && room_exists(room) && !engine_update(engine, &deletion, cause)) {
        return false;
    }
    return engine_update(engine, &update, cause) &&
           (!has_presence || !(room = rooms_find(rooms, topic)) || drop_presences(rooms, room) ||
            problem_no_memory(cause));
}

static void apply(struct engine *engine, struct item *item)
{
    struct problem cause;
    struct route route;
    route_find(engine->rooms->config, item->message.topic, &route);
    struct update update = update_of(&item->message, &route);
    if (item->fate == FATE_UPDATE && (route.block->fold->follows_clients ||
                                      update_passes(&engine->updater, &update, ROUTE_UPDATE))) {
        item->fate = FATE_PASSED;
    } else if (item->fate == FATE_UPDATE ? !engine_update(engine, &update, &cause)
                                         : !set_state(engine, &item->message, &cause)) {
        item->fate = FATE_REFUSED;
        capture_report_refusal(&item->message, cause.text);
    }
}

/* Retained messages come in no particular order, so states go in before the updates to them. */
static void fold_items(struct engine *engine, struct item *items)
{
    for (struct item *item = items; item; item = item->next) {
        item->fate = choose_fate(engine, &item->message);
    }
    for (enum fate fate = FATE_STATE; fate <= FATE_UPDATE; fate++) {
        for (struct item *item = items; item; item = item->next) {
            if (item->fate == fate) {
                apply(engine, item);
            }
        }
    }
}

static void summarize(const struct item *items, size_t rooms)
{
    size_t counts[FATE_COUNT] = {0};
    for (const struct item *item = items; item; item = item->next) {
        counts[item->fate]++;
    }
    printf("imported: %zu messages\nalready in the store: %zu\nnot for a room: %zu\nrefused: %zu\n"
           "rooms: %zu\n",
           counts[FATE_STATE] + counts[FATE_UPDATE], counts[FATE_HELD], counts[FATE_PASSED],
           counts[FATE_REFUSED], rooms);
}

static nanos now(void *unused)
{
    (void)unused;
    return clock_now();
}

/* The frames stay owed, and the broker sends them when it starts. */
static bool decline_frame(void *unused, const struct frame *frame)
{
    (void)unused;
    (void)frame;
    return false;
}

/* With `redis` this is a broker that has yet to reach it, whose store keeps track of what the
 * cluster lacks. */
static void drop_command(void *unused, struct message *command)
{
    (void)unused;
    message_free(command);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static bool fold_into_store(const struct config *config, struct item *items)
{
    /* The journal is left to store_close. As one block, it survives a crash whole or not at all. */
    struct host host = {.now = now,
                        .publish = decline_frame,
                        .log = print_warning,
                        .send = drop_command,
                        .write_journal = do_nothing};
    uint64_t random[2];
    randombytes_buf(random, sizeof random);
    struct engine *engine =
        engine_create(config, host, random[0], random[1] | 1, clock_read(CLOCK_REALTIME));
    if (!engine) {
        return complain("out of memory");
    }
    struct problem problem;
    struct store *store =
        store_open(config->store_path, engine->rooms, (struct wake_up){do_nothing, NULL}, &problem);
    bool good = store || complain("%s", problem.text);
    if (good) {
        engine_start(engine);
        fold_items(engine, items);
        good = store_close(store) ||
               complain("store %s was not saved, and may hold only a part of the capture",
                        config->store_path);
    }
    if (good) {
        summarize(items, engine->rooms->served_count);
    }
    engine_destroy(engine);
    return good;
}

bool import(const struct config *config, const char *user)
{
    struct item *items = NULL;
    bool good = read_items(&items) && become_broker_user(config->store_path, user) &&
                fold_into_store(config, items);
    free_items(items);
    return good;
}
