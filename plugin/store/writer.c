#include "store/writer.h"

#include "base/clock.h"
#include "base/thread.h"
#include "store/journal.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#define SYNC_PERIOD (400 * MILLISECOND)

struct writer {
    const char *path;
    struct database *database;
    struct journal journal;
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

static bool open_journal(struct writer *writer)
{
    if (writer->journal.files[1] < 0) {
        journal_close(&writer->journal);
        return journal_open(&writer->journal, writer->path);
    }
    return true;
}

static bool save(struct writer *writer, const struct message *message)
{
    struct store_meta meta = {0};
    if (!writer->database &&
        !(writer->database = database_open(writer->path, &meta, &writer->problem))) {
        return false;
    }
    struct bytes rooms = buffer_bytes(&message->body);
    if (message->kind == WRITER_ROOMS) {
        return database_save(writer->database, rooms, NULL, &writer->problem);
    }
    rooms.size -= sizeof meta;
    memcpy(&meta, rooms.data + rooms.size, sizeof meta);
    return database_save(writer->database, rooms, &meta, &writer->problem) &&
           ((open_journal(writer) && journal_empty(&writer->journal, meta.saved_generation)) ||
            problem_set(&writer->problem, "cannot write: %m"));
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
            if (atomic_exchange(&writer->wants_sync, false) &&
                !(open_journal(writer) && journal_sync(&writer->journal))) {
                atomic_store(&writer->sync_error, errno);
                writer->wake_broker.call(writer->wake_broker.context);
            }
        }
    }
    database_close(writer->database);
    journal_close(&writer->journal);
    return NULL;
}

struct writer *writer_start(const char *path, struct wake_up wake_up)
{
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        return NULL;
    }
    writer->path = path;
    writer->journal = (struct journal){.files = {-1, -1}};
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
