/* The journal: two files beside the store, used in turn. Records are appended to one while a
 * checkpoint makes the other needless.
 *
 *   file  = "RSJ1", u64 store id, u64 generation, u64 checksum, blocks
 *   block = u64 size, u64 checksum seeded with id and generation, records (rooms/records.h)
 *
 * Generation N lives in file N % 2. Plain writes are used, not a mapping, so a full disk is an
 * error and never a signal. The broker's thread, unless it says otherwise.
 */
#pragma once

#include "base/buffer.h"
#include "base/problem.h"

#include <sys/types.h>

/* Set both descriptors to -1 first. */
struct journal {
    int files[2];
    uint64_t store_id;
    uint64_t generation;
    size_t dropped; /* bytes that journal_replay found torn or damaged */
    off_t size;     /* of the current file; 0 if it has no header yet */
};

/* False, with errno set. */
bool journal_open(struct journal *journal, const char *store_path);
void journal_close(struct journal *journal);

/* Passes `replay` the records of each whole block of the generations after `saved`, in order, and
 * makes the newest generation current. Changes no file. False if reading fails, or `replay` does.
 */
bool journal_replay(struct journal *journal, uint64_t saved,
                    bool (*replay)(void *context, struct bytes records), void *context,
                    struct problem *problem);

/* The same for one file's bytes. Returns how many of them are good; 0 if it is not this
 * generation. `*stopped` is set if `replay` fails. */
size_t journal_scan(struct bytes file, uint64_t store_id, uint64_t generation,
                    bool (*replay)(void *context, struct bytes records), void *context,
                    bool *stopped);

/* Cuts off a torn tail, so that appending can go on. False, with errno set. */
bool journal_cut_tail(const struct journal *journal);

/* False, with errno set. Nothing more may then be appended to this generation. */
bool journal_append(struct journal *journal, struct bytes records);

/* Moves to the other file, which must have been emptied. */
void journal_switch(struct journal *journal);

/* The store's thread. These wait for the disk. False, with errno set. */
bool journal_sync(const struct journal *journal);
bool journal_empty(const struct journal *journal, uint64_t generation);
