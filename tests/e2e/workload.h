/*
 * An endless, numbered series of updates through every fold, and the check that a restart leaves
 * the rooms as some prefix of it does in the model.
 */
#ifndef E2E_WORKLOAD_H
#define E2E_WORKLOAD_H

#include "e2e/solo.h"
#include "support/model.h"

/* The frames' topics match WORKLOAD_FRAMES. The second interval is for the plain rooms. */
#define WORKLOAD_CONFIG OPT "interval 5ms\n" OPT "qos 0\n" MODEL_BLOCKS OPT "interval 100ms\n"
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
