/* Keeps the rooms across restarts: their records go to the journal before anyone is told of them,
 * and checkpoints move the rooms that changed into the database behind.
 *
 * Set `rooms->clock.now` before each call. The broker's thread.
 */
#pragma once

#include "base/mailbox.h"
#include "base/problem.h"
#include "room/rooms.h"

struct store;

/* Restores the rooms, which must have none yet, and starts the store's thread. Borrows `rooms`
 * and `path` until store_close. `wake_up` is called from that thread when store_step has work.
 * NULL, with a problem, on failure; the files are then as they were. */
struct store *store_open(const char *path, struct rooms *rooms, struct wake_up wake_up,
                         struct problem *problem);

/* Saves everything, waits for the disk, and frees the store. False if saving failed. Takes NULL. */
bool store_close(struct store *store);

/* Hands the records so far to the kernel, which is enough to survive kill -9. Call it before an
 * acknowledgement, a frame or a command for Redis leaves. */
void store_flush(struct store *store);

/* Does one small piece of what is due. False if nothing was. */
bool store_step(struct store *store);
nanos store_wake_time(const struct store *store);

/* Whether everything acknowledged would survive a crash now. */
bool store_is_ok(const struct store *store);
