/* From a topic to its block, its room and its field. Any thread; nothing here allocates except
 * through the caller's buffer. */
#pragma once

#include "base/buffer.h"
#include "config/config.h"
#include "config/template.h"

enum route_kind {
    ROUTE_OTHER,       /* no block matches it, or it is passed */
    ROUTE_UPDATE,      /* a block takes it */
    ROUTE_STATE_TOPIC, /* only the plugin may publish here */
};

/* Borrows from the topic and the config. A `#` that matched no level (`a/#` on `a`) has a capture
 * with NULL data: it adds no level to the room's topic, and no key to the field. */
struct route {
    const struct block *block;
    struct bytes topic;
    struct bytes captures[MAX_CAPTURES];
    bool is_state_topic; /* some block's state_topic can name this topic */
    bool has_pass_level; /* such a state topic is passed, unless a room has it */
};

/* Fills all of `route` for ROUTE_UPDATE. For ROUTE_STATE_TOPIC it sets the two flags, and `topic`
 * if there is a pass level. Runs for every publish on the broker. */
enum route_kind route_find(const struct config *config, const char *topic, struct route *route);

/* The room's topic: the update's own, or the template's, appended to the empty `scratch`. */
struct bytes route_room(const struct route *route, struct buffer *scratch);

/* Appends the keys of the block's field, each with buffer_put_sized. Returns how many. */
size_t route_field(const struct route *route, struct buffer *keys);

/* The rule of a room that came from the store or from Redis. NULL if no block can produce it. */
const struct room_rule *route_rule_of_room(const struct config *config, const char *room_topic);
