/* The store's thread: it writes checkpoints and syncs the journal, so that the broker's thread
 * never waits for the disk. Its functions are for the broker's thread. */
#pragma once

#include "base/mailbox.h"
#include "store/database.h"
#include "store/journal.h"

/* Each body is rooms to save, then a struct store_meta. If a message's `number` is not 0 and a save
 * finds the disk full, a journal of more than that many bytes is given up to make space. Nobody
 * may be appending to it then. */
enum writer_message {
    WRITER_ROOMS,
    WRITER_LAST_ROOMS, /* of a checkpoint; the saved journal is emptied */
};

/* Each message comes back when it has been dealt with. */
enum writer_outcome {
    WRITER_DONE = 1,
    WRITER_FAILED, /* unchanged; writer_problem says why */
};

struct writer;

/* Borrows the database and the journal's files until writer_stop. `wake_up` is called from the
 * thread when writer_take has something. NULL, with errno set. */
struct writer *writer_start(struct database *database, const struct journal *journal,
                            struct wake_up wake_up);

/* The rooms in a message. */
struct bytes writer_rooms_of(const struct message *message);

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
