/* The path of an update, for every fold and QoS. The broker's thread. */
#pragma once

#include "config/route.h"
#include "engine/schedule.h"

/* Borrowed for the one call. */
struct update {
    const struct route *route;
    struct bytes payload;
    bool retained;
    const void *connection; /* see room/clients.h */
    bool is_unacknowledged; /* QoS 0, so it may wait for the journal */
};

/* Zero it, then set the first two, which it borrows. */
struct updater {
    struct rooms *rooms;
    struct schedule *schedule;
    struct buffer topic, keys, changes, parsed, event, scratch;
};

void updater_fini(struct updater *updater);

/* For a route of kind ROUTE_UPDATE. False, with a cause and nothing changed, if it is refused. */
bool update_apply(struct updater *updater, const struct update *update, struct problem *cause);

/* A connection has ended, and with it its presences. Quick for one that is not known. */
void update_disconnect(struct updater *updater, const void *connection);
