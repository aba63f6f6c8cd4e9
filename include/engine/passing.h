/* Which publishes reach their topic's subscribers as they were sent. The broker's thread. */
#pragma once

#include "engine/update.h"

/* Whether the publish is no update after all: a word under `words pass`, or a state topic with a
 * pass level, where there is no room. `kind` is its route's. */
bool update_passes(struct updater *updater, const struct update *update, enum route_kind kind);

/* Whether subscribers of an update's own topic get it as well. */
bool update_is_forwarded(const struct update *update);
