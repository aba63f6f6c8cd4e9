/* The store's thread: it writes checkpoints and syncs the journal, so that the broker's thread
 * never waits for the disk. Its functions are for the broker's thread. */
#pragma once

#include "base/mailbox.h"
#include "store/database.h"
#include "store/journal.h"

/* A part of a checkpoint, saved in one transaction. */
struct batch {
    struct buffer rooms; /* from rooms_save_next */
    struct store_meta meta;
    bool is_last; /* of its checkpoint, so the saved journal is then emptied */
    /* If this is not 0 and the disk is full, a journal of more bytes than this is given up to make
     * space. Nobody may be appending to it then. */
    off_t journal_limit;
    bool is_saved; /* the outcome; if false, `problem` says why */
    struct problem problem;
};

/* Borrows the database and the journal's files until writer_stop. `wake_up` is called from the
 * thread when it has finished a batch, or a sync has failed. NULL, with errno set. */
struct writer *writer_start(struct database *database, const struct journal *journal,
                            struct wake_up wake_up);

/* Lends the batch to the thread, until writer_has_finished says true. One at a time. A signal
 * can cut the wait short. */
void writer_send(struct writer *writer, struct batch *batch);
bool writer_has_finished(struct writer *writer, bool wait);

/* The journal has been written to, and is to be synced within half a second. */
void writer_want_sync(struct writer *writer);

/* The errno of a sync that failed since the last call, or 0. */
int writer_take_sync_error(struct writer *writer);

/* Takes NULL. */
void writer_stop(struct writer *writer);
