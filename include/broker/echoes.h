/* Recognises this broker's own frames when a bridge brings them back.
 *
 * To a second broker with the plugin, a frame is an update, and it answers with a frame of its own.
 * So the latest frames are remembered, by hash, and an update from a bridge is compared with those
 * of its topic. Each frame can match once per bridge, and only for a while.
 *
 * - The room's newest frame, or an event, is dropped.
 * - An older frame is a late echo, or a real return to that value, and only what follows tells
 *   which. It is held. If a newer frame comes back, it was an echo; otherwise it is released.
 *
 * Memory is at most 13 MB, and 48 KB until a bridge brings an update. No I/O. The broker's thread.
 */
#pragma once

#include "broker/bridges.h"
#include "engine/update.h"

struct echoes;

/* Gets an update that was held and turned out to be real. It borrows the topic and the update,
 * which has no route. */
typedef void echoes_release(void *context, const char *topic, struct update update);

/* `seed` must be secret. NULL when out of memory. */
struct echoes *echoes_create(uint64_t seed, echoes_release *release, void *context);

/* Takes NULL. */
void echoes_destroy(struct echoes *echoes);

void echoes_note_frame(struct echoes *echoes, const struct frame *frame, nanos now);

/* Call before each update is applied. True if it was dropped or held, and must not be applied. */
bool echoes_intercept(struct echoes *echoes, const char *topic, const struct update *update,
                      enum origin origin, nanos now);

/* Releases the held updates whose time has come. Call at least ten times a second. */
void echoes_step(struct echoes *echoes, nanos now);

/* Nothing more will come over this bridge's connection, so what is held from it is released or
 * dropped now. */
void echoes_end_connection(struct echoes *echoes, const void *connection, nanos now);
