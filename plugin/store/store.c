#include "store/store.h"

#include "base/clock.h"
#include "rooms/records.h"
#include "store/writer.h"

#include <errno.h>
#include <stdlib.h>

#define CHECKPOINT_PERIOD (5 * SECOND)
/* With no change at all, so that the store knows until when it was in the cluster. */
#define IDLE_PERIOD MINUTE
#define FAILURE_PERIOD SECOND
#define FLUSH_PERIOD (20 * MILLISECOND)

enum {
    CHECKPOINT_JOURNAL_SIZE = 16 << 20,
    FLUSH_SIZE = 64 << 10,
    BATCH_SIZE = 1 << 20,
};

struct store {
    const char *path;
    struct rooms *rooms;
    struct database *database;
    struct journal journal;
    struct writer *writer;
    struct store_meta meta; /* as on disk */
    struct problem *problem;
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
        .solo_writer = has_peers ? 0 : rooms->writer,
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

nanos store_wake_time(const struct store *store)
{
    return earlier(work_time(store), flush_time(store));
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
    if (flush_time(store) <= store->rooms->now) {
        store_flush(store);
    }
    if (work_time(store) > store->rooms->now) {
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
    message_free(store->filling);
    message_free(store->waiting);
    journal_close(&store->journal);
    database_close(store->database);
    free(store);
}

void store_close(struct store *store)
{
    if (!store) {
        return;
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

static bool accept_restored(const struct store *store, enum restore_result result)
{
    return result == RESTORE_OK ||
           problem_set(store->problem, result == RESTORE_DAMAGED ? "is damaged: a room is malformed"
                                                                 : "does not fit in memory");
}

static bool restore_room(void *context, struct bytes topic, struct bytes saved)
{
    struct store *store = context;
    return accept_restored(store, records_restore(store->rooms, topic, saved));
}

static bool replay_records(void *context, struct bytes records)
{
    struct store *store = context;
    return accept_restored(store, records_replay(store->rooms, records));
}

static bool restore(struct store *store, struct problem *problem)
{
    struct rooms *rooms = store->rooms;
    store->meta = current_meta(store, 0);
    store->meta.store_id = rooms->writer;
    store->meta.clock_ahead = 0;
    store->database = database_open(store->path, &store->meta, problem);
    if (!store->database) {
        return false;
    }
    struct store_meta *meta = &store->meta;
    if (llabs(meta->clock_ahead / 2) >= STAMP_LIMIT / 4 || meta->last_in_cluster < 0 ||
        meta->last_in_cluster >= STAMP_LIMIT) {
        return problem_set(problem, "is damaged: its clock is out of range");
    }
    rooms->clock_offset = later(rooms->clock_offset + meta->clock_ahead, 0);
    rooms->last_in_cluster = meta->last_in_cluster;
    /* Alone, one id for good keeps a count from gaining a part at each start. In a cluster a
     * restored backup would then undo its own later totals. */
    if (meta->solo_writer && !rooms_have_peers(rooms)) {
        rooms->writer = meta->solo_writer;
    }
    store->journal.store_id = meta->store_id;
    store->problem = problem;
    return database_load(store->database, restore_room, store, problem) &&
           (journal_open(&store->journal, store->path) ||
            problem_set(problem, "cannot write its journal: %m")) &&
           journal_replay(&store->journal, meta->saved_generation, replay_records, store, problem);
}

struct store *store_open(const char *path, struct rooms *rooms, struct wake_up wake_up,
                         struct problem *problem)
{
    struct store *store = malloc(sizeof *store);
    if (!store) {
        problem_set(problem, "out of memory");
        return NULL;
    }
    *store = (struct store){.path = path, .rooms = rooms, .journal.files = {-1, -1}, .is_ok = true};
    struct problem cause;
    if (!restore(store, &cause) ||
        ((!journal_cut_tail(&store->journal) ||
          (store->journal.generation == store->meta.saved_generation + 1 &&
           !journal_empty(&store->journal, store->meta.saved_generation)) ||
          !(store->writer = writer_start(store->database, &store->journal, wake_up))) &&
         !problem_set(&cause, "cannot write: %m"))) {
        problem_set(problem, "store %s %s", path, cause.text);
        free_store(store);
        return NULL;
    }
    size_t unserved = records_resume(rooms);
    store->checkpoint_at = rooms->now;
    rooms_log(rooms, SEVERITY_NOTICE, "store %s holds %zu rooms", path,
              rooms->stats.rooms + unserved);
    if (store->journal.dropped) {
        rooms_log(
            rooms, SEVERITY_WARNING,
            "store %s: dropped the last %zu bytes of its journal, which were cut short or spoilt",
            path, store->journal.dropped);
    }
    if (unserved) {
        rooms_log(rooms, SEVERITY_WARNING,
                  "no block produces %zu of the stored rooms; they are kept but not served",
                  unserved);
    }
    return store;
}
