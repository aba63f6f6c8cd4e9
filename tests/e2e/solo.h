/* The usual cast of a test on one broker: a client that writes, and one that watches `#`. */
#ifndef E2E_SOLO_H
#define E2E_SOLO_H

#include "e2e/harness.h"

#define OPT "plugin_opt_"
#define NO_STORE OPT "store none\n"
#define STORE_NAME "rooms.db"
#define STORE_FILES                                                                                \
    WORDS(STORE_NAME, STORE_NAME "-wal", STORE_NAME "-shm", STORE_NAME ".log0", STORE_NAME ".log1")
#define STORE OPT "store @DIR@/" STORE_NAME "\n"
#define QUICK OPT "interval 10ms\n"
/* A block that feeds the room live/ID from live/ID/INPUT. */
#define LIVE(input) OPT "room live/+/" input "\n" OPT "state_topic live/{1}\n"
#define LIVE_FOLD(input, fold, field) LIVE(input) OPT "fold " fold "\n" OPT "field " field "\n"

extern struct solo {
    struct broker *broker;
    struct client *writer, *watcher;
    size_t markers; /* how many the watcher has had */
} solo;

/* Starts a broker as broker_start does, and connects both clients. */
#define solo_start(...) solo_attach(broker_start(__VA_ARGS__))
/* Connects both clients anew. */
void solo_attach(struct broker *broker);
/* Launches the stopped broker, and connects both clients anew. */
void solo_relaunch(void);
#define solo_client(...) client_connect(.port = solo.broker->port, __VA_ARGS__)

/* The writer publishes at QoS 1, and the acknowledgement must say so. */
void accepted(const char *topic, const char *payload);
void accepted_retained(const char *topic, const char *payload);
void refused(const char *topic, const char *payload);

/* Waits until this is the watcher's newest message on the topic. */
const struct received *expect(const char *topic, const char *payload);
/* An update, and the frame that it leads to on its own topic. */
const struct received *folds_to(const char *topic, const char *update, const char *frame);
/* The writer's publish has reached the watcher, as it was, by the time it is acknowledged. */
void passes(const char *topic, const char *payload);
void expect_metric(const char *name, const char *value);
double read_metric(const char *name);

/* How many messages the watcher has on the topic (NULL for all), once the broker is up to date. */
size_t seen(const char *topic);
/* The same once a later update's frame has come. Frames leave in the order of their deadlines, so
 * one that should not come has then shown itself. `marker` is a topic such as "room/marker" or
 * "live/marker/info", whose block sends {"marker":1} no sooner than the frame in question. Each
 * call makes a new room, which no count of all topics includes. */
size_t seen_by_marker(const char *topic, const char *marker);
/* What a new subscriber is given, or NULL. */
const struct received *retained_on(const char *topic);

/* Gives cmocka's "skipped" with the reason. */
#define skip_because(reason)                                                                       \
    do {                                                                                           \
        print_message("%s\n", reason);                                                             \
        skip();                                                                                    \
    } while (0)

#endif
