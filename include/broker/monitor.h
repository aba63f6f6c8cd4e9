/* What an admin sees: the `$SYS/roomstate/` topics, and refusals. The broker's thread. */
#pragma once

#include "cluster/cluster.h"
#include "rooms/intake.h"
#include "store/store.h"

#define METRIC_COUNT 11

/* Zero it, then set the first three, which it borrows. `store` and `cluster` may be NULL. */
struct monitor {
    struct rooms *rooms;
    const struct store *store;
    const struct cluster *cluster;

    nanos next_at;
    char published[METRIC_COUNT][24];
    unsigned refusals_shown; /* in this second */
    uint64_t refusals_hidden;
};

/* Publishes the metrics that changed, if `next_at` has come. */
void monitor_step(struct monitor *monitor);

/* Counts a refused update, and reports it unless there have been many in this second. */
void monitor_refusal(struct monitor *monitor, struct sender sender, const char *cause);
