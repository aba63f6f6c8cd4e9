#include "store/store.h"

#include "base/clock.h"
#include "base/memory.h"
#include "room/flush.h"
#include "room/restore.h"
#include "store/restore.h"
#include "store/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECKPOINT_PERIOD (5 * SECOND)
/* With no change at all, to save the clock and until when the broker was in its cluster. */
#define IDLE_PERIOD MINUTE
#define FAILURE_PERIOD SECOND

enum {
    CHECKPOINT_JOURNAL_SIZE = 32 << 20,
    BATCH_SIZE = 1 << 20,
    DISK_CHECK_SIZE = 64 << 10, /* of journal, between two looks at the free space */
};

struct store {
    const char *path;
    struct rooms *rooms;
    int lock;
    uint64_t boot;
    struct database *database;
    struct journal journal;
    struct writer *writer;
    struct store_meta meta; /* as on disk */

    /* After a failed write the journal has a hole, and nothing more is put in that generation.
     * All is well again once a checkpoint has begun a new one and finished. */
    bool is_ok;
    bool has_hole;

    nanos checkpoint_at;
    nanos idle_period;
    bool is_short_of_space;
    bool in_checkpoint;
    bool covers_holes;
    size_t rooms_left;
    struct message *filling;
    struct message *waiting; /* to be sent at `retry_at` */
    bool is_writing;
    nanos retry_at;
};

static void fail(struct store *store, const char *what, const char *why)
{
    if (store->is_ok) {
        log_printf(store->rooms->log, SEVERITY_WARNING,
                   "store %s %s%s; delivery goes on, but a crash would now lose updates",
                   store->path, what, why);
    }
    store->is_ok = false;
    store->has_hole = true;
    store->covers_holes = false;
}

/* Emptying the journal takes a checkpoint, which needs space. So on a small disk checkpoints come
 * early, and the journal stops while the disk has twice its size left. False, with errno set. */
static bool append(struct store *store, struct bytes records)
{
    off_t size = store->journal.size + (off_t)records.size;
    if (size / DISK_CHECK_SIZE != store->journal.size / DISK_CHECK_SIZE) {
        off_t disk_free = journal_disk_free(&store->journal);
        store->is_short_of_space = size > disk_free / 16;
        if (size > disk_free / 2) {
            errno = ENOSPC;
            return false;
        }
    }
    return journal_append(&store->journal, records);
}

void store_flush(struct store *store)
{
    struct buffer *records = &store->rooms->recorder.records;
    if (records->size == 0 && !records->failed) {
        return;
    }
    if (!store->has_hole) {
        errno = ENOMEM;
        if (records->failed || !append(store, buffer_bytes(records))) {
            fail(store, "cannot write: ", strerror(errno));
        }
        writer_want_sync(store->writer);
    }
    buffer_rewind(records, 0);
}

static nanos checkpoint_time(const struct store *store)
{
    if (!store->is_ok) {
        return store->checkpoint_at + FAILURE_PERIOD;
    }
    if (store->journal.size >= CHECKPOINT_JOURNAL_SIZE || store->is_short_of_space) {
        return 0;
    }
    return store->checkpoint_at +
           (store->rooms->recorder.unsaved_count ? CHECKPOINT_PERIOD : store->idle_period);
}

static void begin_checkpoint(struct store *store)
{
    store_flush(store);
    /* After a crash within a checkpoint both files are in use, and the older goes first. */
    store->covers_holes = store->journal.generation == store->meta.saved_generation + 1;
    if (store->covers_holes) {
        journal_switch(&store->journal);
        store->has_hole = false;
    }
    store->in_checkpoint = true;
    store->is_short_of_space = false;
    store->idle_period = IDLE_PERIOD;
    store->rooms_left = store->rooms->recorder.unsaved_count;
}

static struct clock_reading read_clock(const struct store *store)
{
    return (struct clock_reading){rooms_store_clock(store->rooms), store->boot,
                                  store_clock_uptime(store->rooms->clock.now)};
}

static struct store_meta current_meta(const struct store *store, uint64_t saved_generation)
{
    const struct rooms *rooms = store->rooms;
    bool has_peers = rooms->has_peers;
    return (struct store_meta){
        .store_id = store->meta.store_id,
        .saved_generation = saved_generation,
        .writer = rooms_saved_identity(rooms),
        .clock_ahead = clock_now() + rooms->clock.offset - clock_read(CLOCK_REALTIME),
        .last_in_cluster = has_peers ? rooms->identity.last_in_cluster : 0,
    };
}

/* Adds one room to the batch, or closes the batch. False when out of memory. */
static bool fill(struct store *store)
{
    if (!store->filling && !(store->filling = message_new(WRITER_ROOMS, 0, 0))) {
        return false;
    }
    struct buffer *body = &store->filling->body;
    if (store->rooms_left && body->size < BATCH_SIZE) {
        bool added = rooms_save_next(store->rooms, body);
        store->rooms_left -= added;
        return added;
    }
    bool is_last = !store->rooms_left;
    struct store_meta meta =
        is_last ? current_meta(store, store->journal.generation - 1) : store->meta;
    meta.clock = read_clock(store);
    buffer_put(body, (struct bytes){(const char *)&meta, sizeof meta});
    if (body->failed) {
        buffer_rewind(body, body->size);
        return false;
    }
    store->filling->kind = is_last ? WRITER_LAST_ROOMS : WRITER_ROOMS;
    store->in_checkpoint = !is_last;
    /* The database must never be ahead of the journal. */
    store_flush(store);
    store->waiting = store->filling;
    store->filling = NULL;
    return true;
}

static bool unsave(struct store *store, const struct message *message)
{
    for (struct reader in = reader_of(writer_rooms_of(message)); in.left;) {
        struct bytes topic = read_sized(&in);
        if (!rooms_unsave(store->rooms, topic, read_sized(&in))) {
            return false;
        }
    }
    return true;
}

static void take_outcome(struct store *store, struct message *message)
{
    store->is_writing = false;
    if (message->tag == WRITER_FAILED) {
        fail(store, "", writer_problem(store->writer));
        store->retry_at = store->rooms->clock.now + FAILURE_PERIOD;
        /* The next checkpoint begins with other rooms, and takes these as they are by then. If
         * they did not fit, some may have been deleted. */
        if (!unsave(store, message)) {
            store->waiting = message;
            return;
        }
        store->in_checkpoint = false;
        store->checkpoint_at = store->rooms->clock.now;
    } else if (message->kind == WRITER_LAST_ROOMS) {
        struct bytes rooms = writer_rooms_of(message);
        memcpy(&store->meta, rooms.data + rooms.size, sizeof store->meta);
        store->checkpoint_at = store->rooms->clock.now;
        if (!store->is_ok && store->covers_holes) {
            store->is_ok = true;
            log_printf(store->rooms->log, SEVERITY_NOTICE, "store %s is being written again",
                       store->path);
        }
    }
    message_free(message);
}

nanos store_wake_time(const struct store *store)
{
    if (store->is_writing) {
        return NEVER;
    }
    return store->waiting || store->in_checkpoint ? store->retry_at : checkpoint_time(store);
}

static void work(struct store *store)
{
    if (store->waiting) {
        /* The last resort on a full disk, and only if all rooms are sure to fit in its place. */
        store->waiting->number = store->has_hole ? 2 * memory_used() + BATCH_SIZE : 0;
        writer_send(store->writer, store->waiting);
        store->waiting = NULL;
        store->is_writing = true;
    } else if (!store->in_checkpoint) {
        begin_checkpoint(store);
    } else if (!fill(store)) {
        store->retry_at = store->rooms->clock.now + RETRY_DELAY;
    }
}

bool store_step(struct store *store)
{
    struct message *outcome = store->is_writing ? writer_take(store->writer, false) : NULL;
    if (outcome) {
        take_outcome(store, outcome);
    }
    int error = writer_take_sync_error(store->writer);
    if (error) {
        fail(store, "cannot write: ", strerror(error));
    }
    if (store_wake_time(store) > store->rooms->clock.now) {
        return false;
    }
    work(store);
    return true;
}

bool store_is_ok(const struct store *store)
{
    return store->is_ok;
}

/* Finishes the checkpoint that is under way, or does a new one. False at the first failure. */
static bool checkpoint_now(struct store *store)
{
    store->retry_at = 0;
    do {
        if (store->is_writing) {
            take_outcome(store, writer_take(store->writer, true));
        } else {
            work(store);
        }
    } while (!store->retry_at && (store->in_checkpoint || store->waiting || store->is_writing));
    return !store->retry_at;
}

static void free_store(struct store *store)
{
    writer_stop(store->writer);
    database_close(store->database);
    message_free(store->filling);
    message_free(store->waiting);
    journal_close(&store->journal);
    if (store->lock >= 0) {
        close(store->lock);
    }
    free(store);
}

void store_close(struct store *store)
{
    if (!store) {
        return;
    }
    while (store->rooms->pending.count && rooms_flush_oldest(store->rooms)) {
    }
    store_flush(store);
    /* A failure that is only now seen may have passed, or be cured by the last resort. */
    bool saved = checkpoint_now(store);
    saved = saved || checkpoint_now(store);
    while (saved &&
           (store->rooms->recorder.unsaved_count || store->journal.size || !store->is_ok)) {
        saved = checkpoint_now(store);
    }
    if (!saved) {
        journal_sync(&store->journal);
    }
    free_store(store);
}

static bool start_writing(struct store *store, struct wake_up wake_up, struct problem *problem)
{
    database_admit_readers(store->database);
    return (journal_resume(&store->journal, store->meta.saved_generation) &&
            (store->writer = writer_start(store->database, &store->journal, wake_up))) ||
           problem_set(problem, "cannot write: %m");
}

struct store *store_open(const char *path, struct rooms *rooms, struct wake_up wake_up,
                         struct problem *problem)
{
    struct store *store = malloc(sizeof *store);
    if (!store) {
        problem_no_memory(problem);
        return NULL;
    }
    *store = (struct store){.path = path, .rooms = rooms, .journal.files = {-1, -1}, .is_ok = true};
    store->boot = store_clock_boot();
    store->meta = (struct store_meta){.store_id = rooms->identity.author.run_id,
                                      .writer = rooms_saved_identity(rooms),
                                      .clock = read_clock(store)};
    struct problem cause;
    store->lock = database_lock(path, &cause);
    if (store->lock < 0 ||
        !(store->database = store_restore(path, rooms, &store->meta, &store->journal, &cause)) ||
        !start_writing(store, wake_up, &cause)) {
        problem_set(problem, "store %s %s", path, cause.text);
        free_store(store);
        return NULL;
    }
    store_resume(path, rooms, &store->journal);
    store->checkpoint_at = rooms->clock.now;
    store->idle_period = CHECKPOINT_PERIOD; /* the first one saves the boot */
    return store;
}
