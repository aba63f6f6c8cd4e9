#include "store/writer.h"

#include "base/clock.h"
#include "base/thread.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define SYNC_PERIOD (400 * MILLISECOND)

struct writer {
    struct database *database;
    struct journal journal; /* a copy, for its files and id */
    pthread_t thread;
    _Atomic(struct batch *) request;
    struct wake_up wake_broker;
    int wake_fd; /* an eventfd, written for a request or a stop */
    sem_t has_reply;
    atomic_bool wants_sync;
    atomic_int sync_error;
    atomic_bool is_stopping;
};

static enum save_result try_save(const struct writer *writer, struct batch *batch)
{
    return database_save(writer->database, buffer_bytes(&batch->rooms), &batch->meta,
                         journal_disk_free(&writer->journal), &batch->problem);
}

static bool save(const struct writer *writer, struct batch *batch)
{
    const struct journal *journal = &writer->journal;
    enum save_result result = try_save(writer, batch);
    /* The newer file goes first, so that a crash leaves no gap. */
    uint64_t older = batch->meta.saved_generation + !batch->is_last;
    if (result == SAVE_NO_SPACE && batch->journal_limit &&
        journal_disk_use(journal) > batch->journal_limit && journal_empty(journal, older + 1) &&
        journal_empty(journal, older)) {
        result = try_save(writer, batch);
    }
    if (result != SAVE_DONE || !batch->is_last) {
        return result == SAVE_DONE;
    }
    if (!journal_empty(journal, older + 2)) {
        return problem_set(&batch->problem, "cannot write: %m");
    }
    database_shrink(writer->database, journal_disk_free(journal));
    return true;
}

static void *run(void *context)
{
    struct writer *writer = context;
    nanos sync_at = clock_now() + SYNC_PERIOD;
    while (!atomic_load(&writer->is_stopping)) {
        int wait_ms = (int)(later(sync_at - clock_now(), 0) / MILLISECOND) + 1;
        if (poll(&(struct pollfd){.fd = writer->wake_fd, .events = POLLIN}, 1, wait_ms) > 0) {
            eventfd_read(writer->wake_fd, &(eventfd_t){0});
        }
        struct batch *batch = atomic_exchange(&writer->request, NULL);
        if (batch) {
            batch->is_saved = save(writer, batch);
            sem_post(&writer->has_reply);
            writer->wake_broker.call(writer->wake_broker.context);
        }
        if (clock_now() >= sync_at) {
            sync_at = clock_now() + SYNC_PERIOD;
            if (atomic_exchange(&writer->wants_sync, false) && !journal_sync(&writer->journal)) {
                atomic_store(&writer->sync_error, errno);
                writer->wake_broker.call(writer->wake_broker.context);
            }
        }
    }
    return NULL;
}

struct writer *writer_start(struct database *database, const struct journal *journal,
                            struct wake_up wake_up)
{
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        return NULL;
    }
    writer->database = database;
    writer->journal = *journal;
    writer->wake_broker = wake_up;
    writer->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sem_init(&writer->has_reply, 0, 0);
    int error =
        writer->wake_fd < 0 ? errno : thread_start(&writer->thread, "roomstate-store", run, writer);
    if (error) {
        close(writer->wake_fd);
        free(writer);
        errno = error;
        return NULL;
    }
    return writer;
}

void writer_send(struct writer *writer, struct batch *batch)
{
    assert(!atomic_load(&writer->request));
    atomic_store(&writer->request, batch);
    eventfd_write(writer->wake_fd, 1);
}

bool writer_has_finished(struct writer *writer, bool wait)
{
    return (wait ? sem_wait : sem_trywait)(&writer->has_reply) == 0;
}

void writer_want_sync(struct writer *writer)
{
    atomic_store_explicit(&writer->wants_sync, true, memory_order_release);
}

int writer_take_sync_error(struct writer *writer)
{
    return atomic_load(&writer->sync_error) ? atomic_exchange(&writer->sync_error, 0) : 0;
}

void writer_stop(struct writer *writer)
{
    if (writer) {
        atomic_store(&writer->is_stopping, true);
        eventfd_write(writer->wake_fd, 1);
        pthread_join(writer->thread, NULL);
        close(writer->wake_fd);
        free(writer);
    }
}
