/* The journal: two files beside the store, used in turn. Records are appended to one while a
 * checkpoint makes the other needless.
 *
 *   file  = "RSJ1", u64 store id, u64 generation, u64 checksum, blocks
 *   block = u64 size, u64 checksum seeded with id and generation, records (room/recorder.h)
 *
 * Generation N lives in file N % 2. An emptied file keeps the header of its next generation, which
 * shows if the database has lost a checkpoint since. Plain writes are used, not a mapping, so a
 * full disk is an error and never a signal. The broker's thread, unless it says otherwise.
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
    size_t dropped; /* bytes that journal_replay found torn */
    off_t size;     /* of the current file; 0 until its first block */
};

/* False, with errno set. */
bool journal_open(struct journal *journal, const char *store_path);
void journal_close(struct journal *journal);

/* Gets the records of one block. Sets a problem if it fails. */
typedef bool journal_reader(void *context, struct bytes records);

/* Passes `replay` each block of the generations after `saved`, in order, and makes the newest
 * generation current. Changes no file. False if a file is damaged, or `replay` fails. */
bool journal_replay(struct journal *journal, uint64_t saved, journal_reader *replay, void *context,
                    struct problem *problem);

/* The same for the bytes of the file that is to hold `generation`. */
bool journal_scan(struct journal *journal, struct bytes file, uint64_t generation,
                  journal_reader *replay, void *context, struct problem *problem);

/* Appends the file that is to hold `generation`, if there is one, to `copy`. For a reader beside a
 * running broker, which may cut the file short under a mapping. False, with errno set. */
bool journal_copy(const char *store_path, uint64_t generation, struct buffer *copy);

/* Cuts off what journal_replay passed over, so that appending can go on. False, with errno set. */
bool journal_resume(const struct journal *journal, uint64_t saved);

/* Bytes that both files take, and that their disk has left. Any thread. */
off_t journal_disk_use(const struct journal *journal);
off_t journal_disk_free(const struct journal *journal);

/* False, with errno set. Nothing more may then be appended to this generation. */
bool journal_append(struct journal *journal, struct bytes records);

/* Moves to the other file, which must have been emptied. */
void journal_switch(struct journal *journal);

/* The store's thread. These wait for the disk. False, with errno set. */
bool journal_sync(const struct journal *journal);
/* Empties the file that is to hold `generation`. */
bool journal_empty(const struct journal *journal, uint64_t generation);
