/* An update's way into its room. The broker's thread. */
#pragma once

#include "config/route.h"
#include "rooms/rooms.h"

/* Borrowed for the one call. */
struct update {
    const struct route *route;
    struct bytes payload;
    bool retained;
    const void *connection; /* see rooms/clients.h */
    bool is_unacknowledged; /* QoS 0, so its record may come late: see rooms/backlog.h */
};

/* False, with a cause and nothing changed, if the update is refused. */
bool update_apply(struct rooms *rooms, const struct update *update, struct problem *cause);

/* Where an update goes. It borrows from the route, and from the rooms' scratch space. */
struct place {
    const struct block *block;
    struct bytes topic;
    uint32_t hash; /* of the topic, in the table of rooms */
    struct field field;
};

/* The two halves of update_apply. The first does not look at any room, nor the second at the route.
 */
bool update_locate(struct rooms *rooms, const struct update *update, struct place *place,
                   struct problem *cause);
bool update_apply_at(struct rooms *rooms, const struct update *update, const struct place *place,
                     struct problem *cause);

/* Whether the publish is of a kind that is delivered as sent unless it meets a room: a word under
 * `words pass`, or a state topic with a pass level. Cheap, as it looks at no room. */
bool update_may_pass(const struct update *update, enum route_kind kind);

/* For a publish that may pass: whether it does. It is then neither applied nor counted. */
bool update_passes(struct rooms *rooms, const struct update *update, enum route_kind kind);

/* Whether subscribers of the update's own topic get it as well. */
bool update_is_forwarded(const struct update *update);
