#include "store/writer.h"

#include "base/clock.h"
#include "base/thread.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#define SYNC_PERIOD (400 * MILLISECOND)

struct writer {
    struct database *database;
    struct journal journal; /* a copy, for its files and id */
    pthread_t thread;
    struct mailbox requests;
    struct mailbox replies;
    struct wake_up wake_broker;
    sem_t has_request;
    sem_t has_reply;
    atomic_bool wants_sync;
    atomic_int sync_error;
    atomic_bool is_stopping;
    struct problem problem;
};

static void post_request(void *writer)
{
    sem_post(&((struct writer *)writer)->has_request);
}

static void post_reply(void *context)
{
    struct writer *writer = context;
    sem_post(&writer->has_reply);
    writer->wake_broker.call(writer->wake_broker.context);
}

struct bytes writer_rooms_of(const struct message *message)
{
    return (struct bytes){message->body.data, message->body.size - sizeof(struct store_meta)};
}

static bool save(struct writer *writer, const struct message *message)
{
    const struct journal *journal = &writer->journal;
    struct bytes rooms = writer_rooms_of(message);
    struct store_meta meta;
    memcpy(&meta, rooms.data + rooms.size, sizeof meta);
    bool is_last = message->kind == WRITER_LAST_ROOMS;
    bool saved =
        database_save(writer->database, rooms, &meta, journal_disk_free(journal), &writer->problem);

    off_t needed = (off_t)message->number;
    if (!saved && needed && database_is_full(writer->database) &&
        journal_disk_use(journal) > needed) {
        /* The newer file goes first, so that a crash leaves no gap. */
        uint64_t older = meta.saved_generation + !is_last;
        saved = journal_empty(journal, older + 1) && journal_empty(journal, older) &&
                database_save(writer->database, rooms, &meta, journal_disk_free(journal),
                              &writer->problem);
    }
    if (!saved || !is_last) {
        return saved;
    }
    if (!journal_empty(journal, meta.saved_generation + 2)) {
        return problem_set(&writer->problem, "cannot write: %m");
    }
    database_shrink(writer->database, journal_disk_free(journal));
    return true;
}

static void *run(void *context)
{
    struct writer *writer = context;
    nanos sync_at = clock_now() + SYNC_PERIOD;
    while (!atomic_load(&writer->is_stopping)) {
        struct timespec until = timespec_of(sync_at);
        sem_clockwait(&writer->has_request, CLOCK_MONOTONIC, &until);
        struct message *message = mailbox_take(&writer->requests);
        if (message) {
            message->tag = save(writer, message) ? WRITER_DONE : WRITER_FAILED;
            mailbox_post(&writer->replies, message);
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
    writer->requests.wake_up = (struct wake_up){post_request, writer};
    writer->replies.wake_up = (struct wake_up){post_reply, writer};
    sem_init(&writer->has_request, 0, 0);
    sem_init(&writer->has_reply, 0, 0);
    int error = thread_start(&writer->thread, "roomstate-store", run, writer);
    if (error) {
        free(writer);
        errno = error;
        return NULL;
    }
    return writer;
}

void writer_send(struct writer *writer, struct message *message)
{
    mailbox_post(&writer->requests, message);
}

struct message *writer_take(struct writer *writer, bool wait)
{
    while ((wait ? sem_wait : sem_trywait)(&writer->has_reply) != 0) {
        if (!wait) {
            return NULL;
        }
    }
    return mailbox_take(&writer->replies);
}

const char *writer_problem(const struct writer *writer)
{
    return writer->problem.text;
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
        sem_post(&writer->has_request);
        pthread_join(writer->thread, NULL);
        message_free_all(mailbox_take(&writer->requests));
        message_free_all(mailbox_take(&writer->replies));
        free(writer);
    }
}
