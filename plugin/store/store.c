#include "store/store.h"

#include "base/clock.h"
#include "base/memory.h"
#include "room/flush.h"
#include "room/restore.h"
#include "store/restore.h"
#include "store/writer.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#define CHECKPOINT_PERIOD (5 * SECOND)
/* With no change at all, to save the clock and until when the broker was in its cluster. */
#define IDLE_PERIOD MINUTE
#define FAILURE_PERIOD SECOND

enum {
    CHECKPOINT_JOURNAL_SIZE = 32 << 20,
    BATCH_SIZE = 1 << 20,       /* the journal is not synced during a transaction */
    SPARE_SIZE = 1 << 20,       /* what a save needs on the disk besides the rooms */
    DISK_CHECK_SIZE = 64 << 10, /* of journal, between two looks at the free space */
};

/* A checkpoint goes IDLE, then FILLING, READY and WRITING for each batch, then IDLE again. */
enum phase {
    PHASE_IDLE,
    PHASE_FILLING, /* each step adds a room to the batch */
    PHASE_READY,   /* the batch is to be sent */
    PHASE_WRITING, /* the store's thread has the batch */
};

enum health {
    HEALTH_OK,
    HEALTH_FAILED,     /* the journal may have a hole, so its generation takes no more records */
    HEALTH_RECOVERING, /* a checkpoint has begun a new generation; all is well once it finishes */
};

struct store {
    const char *path;
    struct rooms *rooms;
    uint64_t boot;
    struct database *database;
    struct journal journal;
    struct writer *writer;
    struct store_meta meta; /* of the last finished checkpoint */
    enum health health;
    enum phase phase;
    struct batch batch;
    size_t rooms_left; /* for this checkpoint to put in a batch */
    nanos retry_at;    /* a checkpoint that has met a failure waits until then */
    nanos checkpoint_at;
    nanos idle_period;
    bool is_short_of_space;
};

static void fail(struct store *store, const char *what, const char *why)
{
    if (store_is_ok(store)) {
        log_printf(store->rooms->log, SEVERITY_WARNING,
                   "store %s %s%s; delivery goes on, but a crash would now lose updates",
                   store->path, what, why);
    }
    store->health = HEALTH_FAILED;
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
    if (store->health != HEALTH_FAILED) {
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
    if (!store_is_ok(store)) {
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
    if (store->journal.generation == store->meta.saved_generation + 1) {
        journal_switch(&store->journal);
        store->health = store_is_ok(store) ? HEALTH_OK : HEALTH_RECOVERING;
    }
    store->phase = PHASE_FILLING;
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
    return (struct store_meta){
        .store_id = store->meta.store_id,
        .saved_generation = saved_generation,
        .identity = rooms_saved_identity(rooms),
        .clock_ahead = clock_now() + rooms->clock.offset - clock_read(CLOCK_REALTIME),
        .last_in_cluster = rooms->has_peers ? rooms->identity.last_in_cluster : 0,
    };
}

/* Adds one room to the batch, or closes the batch. */
static void fill(struct store *store)
{
    struct batch *batch = &store->batch;
    if (store->rooms_left && batch->rooms.size < BATCH_SIZE) {
        if (rooms_save_next(store->rooms, &batch->rooms)) {
            store->rooms_left--;
        } else {
            store->retry_at = store->rooms->clock.now + RETRY_DELAY;
        }
        return;
    }
    batch->is_last = !store->rooms_left;
    batch->meta = batch->is_last ? current_meta(store, store->journal.generation - 1) : store->meta;
    batch->meta.clock = read_clock(store);
    /* The database must never be ahead of the journal. */
    store_flush(store);
    store->phase = PHASE_READY;
}

/* Lists the batch's rooms as unsaved again. False when out of memory. */
static bool unsave(struct store *store)
{
    for (struct reader in = reader_of(buffer_bytes(&store->batch.rooms)); in.left;) {
        struct bytes topic = read_sized(&in);
        if (!rooms_unsave(store->rooms, topic, read_sized(&in))) {
            return false;
        }
    }
    return true;
}

static void take_outcome(struct store *store, bool wait)
{
    if (store->phase != PHASE_WRITING || !writer_has_finished(store->writer, wait)) {
        return;
    }
    struct batch *batch = &store->batch;
    if (!batch->is_saved) {
        fail(store, "", batch->problem.text);
        store->retry_at = store->rooms->clock.now + FAILURE_PERIOD;
        /* The next checkpoint begins with other rooms, and takes these as they are by then. If
         * they did not fit, some may have been deleted. */
        if (!unsave(store)) {
            store->phase = PHASE_READY;
            return;
        }
    } else if (!batch->is_last) {
        buffer_rewind(&batch->rooms, 0);
        store->phase = PHASE_FILLING;
        return;
    } else {
        store->meta = batch->meta;
    }
    if (store->health == HEALTH_RECOVERING) {
        store->health = HEALTH_OK;
        log_printf(store->rooms->log, SEVERITY_NOTICE, "store %s is being written again",
                   store->path);
    }
    buffer_free(&batch->rooms);
    store->checkpoint_at = store->rooms->clock.now;
    store->phase = PHASE_IDLE;
}

nanos store_wake_time(const struct store *store)
{
    if (store->phase == PHASE_WRITING) {
        return NEVER;
    }
    return store->phase == PHASE_IDLE ? checkpoint_time(store) : store->retry_at;
}

static void work(struct store *store)
{
    if (store->phase == PHASE_IDLE) {
        begin_checkpoint(store);
    } else if (store->phase == PHASE_FILLING) {
        fill(store);
    } else {
        assert(store->phase == PHASE_READY);
        /* The last resort on a full disk, and only if all rooms are sure to fit in its place. */
        store->batch.journal_limit =
            store->health == HEALTH_FAILED ? 2 * (off_t)memory_used() + SPARE_SIZE : 0;
        writer_send(store->writer, &store->batch);
        store->phase = PHASE_WRITING;
    }
}

bool store_step(struct store *store)
{
    take_outcome(store, false);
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
    return store->health == HEALTH_OK;
}

/* Finishes the checkpoint that is under way, or does a new one. False at the first failure. */
static bool checkpoint_now(struct store *store)
{
    store->retry_at = 0;
    do {
        if (store->phase == PHASE_WRITING) {
            take_outcome(store, true);
        } else {
            work(store);
        }
    } while (!store->retry_at && store->phase != PHASE_IDLE);
    return !store->retry_at;
}

static void free_store(struct store *store)
{
    writer_stop(store->writer);
    database_close(store->database);
    buffer_free(&store->batch.rooms);
    journal_close(&store->journal);
    free(store);
}

bool store_close(struct store *store)
{
    if (!store) {
        return true;
    }
    while (store->rooms->pending.unrecorded_count) {
        rooms_record_oldest(store->rooms);
    }
    store_flush(store);
    /* A failure that is only now seen may have passed, or be cured by the last resort. */
    bool saved = checkpoint_now(store);
    saved = saved || checkpoint_now(store);
    while (saved &&
           (store->rooms->recorder.unsaved_count || store->journal.size || !store_is_ok(store))) {
        saved = checkpoint_now(store);
    }
    if (!saved) {
        journal_sync(&store->journal);
    }
    free_store(store);
    return saved;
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
    *store = (struct store){.path = path, .rooms = rooms, .journal.files = {-1, -1}};
    store->boot = store_clock_boot();
    store->meta = (struct store_meta){.store_id = rooms->identity.author.run_id,
                                      .identity = rooms_saved_identity(rooms),
                                      .clock = read_clock(store)};
    struct problem cause = {""};
    store->database = store_restore(path, rooms, &store->meta, &store->journal, &cause);
    if (!store->database || !start_writing(store, wake_up, &cause)) {
        problem_set(problem, "store %s %s", path, cause.text);
        free_store(store);
        return NULL;
    }
    store_resume(path, rooms, &store->journal);
    store->checkpoint_at = rooms->clock.now;
    store->idle_period = CHECKPOINT_PERIOD; /* the first one saves the boot */
    return store;
}
