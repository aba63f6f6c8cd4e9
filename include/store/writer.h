/* The store's thread: it writes checkpoints and syncs the journal, so that the broker's thread
 * never waits for the disk. Its functions are for the broker's thread. */
#pragma once

#include "base/mailbox.h"
#include "store/database.h"

enum writer_message {
    WRITER_ROOMS,      /* the body is rooms to save */
    WRITER_LAST_ROOMS, /* rooms, then a struct store_meta; the saved journal is emptied */
};

/* Each message comes back when it has been dealt with. */
enum writer_outcome {
    WRITER_DONE = 1,
    WRITER_FAILED, /* unchanged, to be sent again; writer_problem says why */
};

struct writer;

/* Borrows `path` until writer_stop. `wake_up` is called from the thread when writer_take has
 * something. NULL, with errno set. */
struct writer *writer_start(const char *path, struct wake_up wake_up);

/* Takes the message. Send one at a time. */
void writer_send(struct writer *writer, struct message *message);

/* The message, with its outcome as `tag`, or NULL. With `wait` it blocks until there is one. */
struct message *writer_take(struct writer *writer, bool wait);

/* Valid while no message is out. */
const char *writer_problem(const struct writer *writer);

/* The journal has been written to, and is to be synced within half a second. */
void writer_want_sync(struct writer *writer);

/* The errno of a sync that failed since the last call, or 0. */
int writer_take_sync_error(struct writer *writer);

/* Takes NULL. */
void writer_stop(struct writer *writer);
