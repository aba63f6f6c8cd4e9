/* What an admin sees: the `$SYS/roomstate/` topics, and refusals. The broker's thread. */
#pragma once

#include "engine/engine.h"
#include "store/store.h"

#define METRIC_COUNT 12

/* Zero it, then set the first two, which it borrows. `store` may be NULL. */
struct monitor {
    struct engine *engine;
    const struct store *store;

    uint64_t updates;  /* the caller counts these */
    bool rules_are_ok; /* and sets this */
    uint64_t refused;
    nanos next_at;
    char published[METRIC_COUNT][24];
    unsigned refusals_shown; /* in this second */
    uint64_t refusals_hidden;
    nanos rank_at;           /* the start of a second; in the past while a ranking is under way */
    uint64_t updates_ranked; /* `updates` at its last slice */
    uint64_t busiest_hash;   /* of the list that was published last */
};

static inline bool monitor_is_due(const struct monitor *monitor, nanos now)
{
    return now >= earlier(monitor->next_at, monitor->rank_at);
}

/* Once a second, publishes the metrics that changed. Ranking the rooms may take several calls, and
 * then it is still due after one. */
void monitor_step(struct monitor *monitor, nanos now);

/* Counts a refused update, and reports it unless there have been many in this second. */
void monitor_refusal(struct monitor *monitor, const char *topic, const char *client_id,
                     const char *cause);
