/*
 * An endless, numbered series of updates through every fold, and a model of the rooms that any
 * prefix of it leaves after a restart.
 */
#ifndef E2E_WORKLOAD_H
#define E2E_WORKLOAD_H

#include "e2e/solo.h"

#include <jansson.h>

/* Every block may create its room. The frames' topics match WORKLOAD_FRAMES. */
#define WORKLOAD_CONFIG                                                                            \
    OPT "interval 5ms\n" OPT "qos 0\n" OPT "create true\n" LIVE("info")                            \
        LIVE_FOLD("song", "last", "/song") LIVE_FOLD("like", "count", "/likes")                    \
            LIVE_FOLD("tip", "sum", "/tips") LIVE_FOLD("here", "presence", "/viewers")             \
                LIVE_FOLD("chat", "recent", "/chat") OPT "keep 3\n" OPT "room plain/+\n" OPT       \
                                                         "fold last\n" OPT "interval 100ms\n"
#define WORKLOAD_FRAMES "+/+"

enum {
    WORKLOAD_LIVE_ROOMS = 5
};

struct workload {
    size_t plain_rooms, plain_size;
    size_t applied; /* how many updates the model has had */
    json_t *rooms;  /* by topic; a plain room is its update's number. The caller frees it */
};

/* Sends the update with this number at QoS 1. */
void workload_send(const struct workload *workload, struct client *client, size_t number);

/* Waits until the client's newest frames show the rooms after exactly n updates, for some n from
 * `least` to `most`, and moves the model there. Sending goes on at `applied`. */
void workload_expect(struct workload *workload, struct client *client, size_t least, size_t most);

#endif
