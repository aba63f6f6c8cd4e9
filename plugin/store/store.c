#include "store/store.h"

#include "base/clock.h"
#include "rooms/backlog.h"
#include "rooms/records.h"
#include "store/restore.h"
#include "store/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECKPOINT_PERIOD (5 * SECOND)
/* With no change at all, so that the store knows until when it was in the cluster. */
#define IDLE_PERIOD MINUTE
#define FAILURE_PERIOD SECOND
/* With the writer's SYNC_PERIOD, these keep a power cut's cost under a second. */
#define BACKLOG_PERIOD (500 * MILLISECOND)
#define FLUSH_PERIOD (20 * MILLISECOND)

enum {
    CHECKPOINT_JOURNAL_SIZE = 32 << 20,
    FLUSH_SIZE = 64 << 10,
    BATCH_SIZE = 1 << 20,
};

struct store {
    const char *path;
    struct rooms *rooms;
    int lock;
    struct journal journal;
    struct writer *writer;
    struct store_meta meta; /* as on disk */
    nanos flushed_at;

    /* After a failed write the journal has a hole, and nothing more is put in that generation.
     * All is well again once a checkpoint has begun a new one and finished. */
    bool is_ok;
    bool has_hole;

    nanos checkpoint_at;
    bool in_checkpoint;
    bool covers_holes;
    size_t rooms_left;
    struct message *filling;
    struct message *waiting; /* full, or failed, and to be sent at `retry_at` */
    bool is_writing;
    nanos retry_at;
};

static void fail(struct store *store, const char *what, const char *why)
{
    if (store->is_ok) {
        rooms_log(store->rooms, SEVERITY_WARNING,
                  "store %s %s%s; delivery goes on, but a crash would now lose updates",
                  store->path, what, why);
    }
    store->is_ok = false;
    store->has_hole = true;
    store->covers_holes = false;
}

void store_flush(struct store *store)
{
    struct buffer *records = &store->rooms->records;
    if (records->size == 0 && !records->failed) {
        return;
    }
    if (!store->has_hole) {
        errno = ENOMEM;
        if (records->failed || !journal_append(&store->journal, buffer_bytes(records))) {
            fail(store, "cannot write: ", strerror(errno));
        }
        writer_want_sync(store->writer);
    }
    buffer_rewind(records, 0);
    store->flushed_at = store->rooms->now;
}

void store_flush_if_large(struct store *store)
{
    if (store->rooms->records.size >= FLUSH_SIZE) {
        store_flush(store);
    }
}

static nanos checkpoint_time(const struct store *store)
{
    if (!store->is_ok) {
        return store->checkpoint_at + FAILURE_PERIOD;
    }
    if (store->journal.size >= CHECKPOINT_JOURNAL_SIZE) {
        return 0;
    }
    if (store->rooms->unsaved_count) {
        return store->checkpoint_at + CHECKPOINT_PERIOD;
    }
    return rooms_have_peers(store->rooms) ? store->checkpoint_at + IDLE_PERIOD : NEVER;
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
    store->rooms_left = store->rooms->unsaved_count;
}

static struct store_meta current_meta(const struct store *store, uint64_t saved_generation)
{
    const struct rooms *rooms = store->rooms;
    bool has_peers = rooms_have_peers(rooms);
    return (struct store_meta){
        .store_id = store->meta.store_id,
        .saved_generation = saved_generation,
        .writer = records_next_writer(rooms),
        .clock_ahead = clock_now() + rooms->clock_offset - clock_read(CLOCK_REALTIME),
        .last_in_cluster = has_peers ? rooms->last_in_cluster : 0,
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
        bool added = records_save_next(store->rooms, body);
        store->rooms_left -= added;
        return added;
    }
    if (!store->rooms_left) {
        struct store_meta meta = current_meta(store, store->journal.generation - 1);
        buffer_put(body, (struct bytes){(const char *)&meta, sizeof meta});
        if (body->failed) {
            buffer_rewind(body, body->size);
            return false;
        }
        store->filling->kind = WRITER_LAST_ROOMS;
        store->in_checkpoint = false;
    }
    /* The database must never be ahead of the journal. */
    store_flush(store);
    store->waiting = store->filling;
    store->filling = NULL;
    return true;
}

static void take_outcome(struct store *store, struct message *message)
{
    store->is_writing = false;
    if (message->tag == WRITER_FAILED) {
        fail(store, "", writer_problem(store->writer));
        store->waiting = message;
        store->retry_at = store->rooms->now + FAILURE_PERIOD;
        return;
    }
    if (message->kind == WRITER_LAST_ROOMS) {
        store->meta.saved_generation = store->journal.generation - 1;
        store->checkpoint_at = store->rooms->now;
        if (!store->is_ok && store->covers_holes) {
            store->is_ok = true;
            rooms_log(store->rooms, SEVERITY_NOTICE, "store %s is being written again",
                      store->path);
        }
    }
    message_free(message);
}

static nanos work_time(const struct store *store)
{
    if (store->is_writing) {
        return NEVER;
    }
    return store->waiting || store->in_checkpoint ? store->retry_at : checkpoint_time(store);
}

static void work(struct store *store)
{
    if (store->waiting) {
        writer_send(store->writer, store->waiting);
        store->waiting = NULL;
        store->is_writing = true;
    } else if (!store->in_checkpoint) {
        begin_checkpoint(store);
    } else if (!fill(store)) {
        store->retry_at = store->rooms->now + RETRY_DELAY;
    }
}

static nanos flush_time(const struct store *store)
{
    return store->rooms->records.size ? store->flushed_at + FLUSH_PERIOD : NEVER;
}

static nanos backlog_time(const struct store *store)
{
    nanos since = backlog_unrecorded_since(store->rooms);
    return since == NEVER ? NEVER : since + BACKLOG_PERIOD;
}

nanos store_wake_time(const struct store *store)
{
    /* Waking a little after the oldest backlog is due takes many at once. */
    nanos backlogs = backlog_time(store);
    return earlier(earlier(work_time(store), flush_time(store)),
                   backlogs == NEVER ? NEVER : backlogs + FLUSH_PERIOD);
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
    bool has_recorded =
        backlog_time(store) <= store->rooms->now && backlog_record_oldest(store->rooms);
    if (flush_time(store) <= store->rooms->now) {
        store_flush(store);
    }
    if (work_time(store) > store->rooms->now) {
        return has_recorded;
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
    while (backlog_record_oldest(store->rooms)) {
    }
    store_flush(store);
    bool saved = checkpoint_now(store);
    while (saved && (store->rooms->unsaved_count || store->journal.size || !store->is_ok)) {
        saved = checkpoint_now(store);
    }
    if (!saved) {
        journal_sync(&store->journal);
    }
    free_store(store);
}

static bool start_writing(struct store *store, struct wake_up wake_up, struct problem *problem)
{
    const struct journal *journal = &store->journal;
    uint64_t saved = store->meta.saved_generation;
    /* A crash can fall between a checkpoint and the emptying of its journal. */
    bool other_file_is_spent = journal->generation == saved + 1;
    return (journal_cut_tail(journal) && (!other_file_is_spent || journal_empty(journal, saved)) &&
            (store->writer = writer_start(store->path, wake_up))) ||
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
    store->meta =
        (struct store_meta){.store_id = rooms->writer, .writer = records_next_writer(rooms)};
    struct problem cause;
    store->lock = database_lock(path, &cause);
    if (store->lock < 0 || !store_restore(path, rooms, &store->meta, &store->journal, &cause) ||
        !start_writing(store, wake_up, &cause)) {
        problem_set(problem, "store %s %s", path, cause.text);
        free_store(store);
        return NULL;
    }
    store_resume(path, rooms, &store->journal);
    store->checkpoint_at = rooms->now;
    return store;
}
