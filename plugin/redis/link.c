#include "redis/link.h"

#include "base/thread.h"
#include "redis/session.h"

#include <errno.h>
#include <event2/event.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define PASSWORD_MAX 4096

struct link {
    struct lane_setup setup;
    struct session *session;
    struct mailbox commands;
    struct mailbox reports;
    int doorbell; /* an eventfd, rung for commands and for the stop */
    struct event *ringing;
    atomic_bool is_stopping;
    bool is_running;
    sem_t may_begin;
    pthread_t thread;
    char password[PASSWORD_MAX + 1]; /* from the file */
};

static void ring(void *context)
{
    const struct link *link = context;
    eventfd_write(link->doorbell, 1);
}

static void on_ring(int fd, short what, void *context)
{
    (void)what;
    struct link *link = context;
    eventfd_read(fd, &(eventfd_t){0}); /* before the take, or a ring could be lost */
    if (atomic_load(&link->is_stopping)) {
        event_base_loopbreak(link->setup.base);
        return;
    }
    for (struct message *command = mailbox_take(&link->commands), *next; command; command = next) {
        next = command->next;
        session_send(link->session, command);
    }
}

static bool read_password(struct link *link, const char *path, struct problem *problem)
{
    char *password = link->password;
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(password, 1, sizeof link->password, file) : 0;
    int error = !file || ferror(file) ? errno : 0;
    if (file) {
        fclose(file);
    }
    if (error) {
        return problem_set(problem, "redis_password_file %s: %s", path, strerror(error));
    }
    bool fits = size <= PASSWORD_MAX;
    while (size > 0 && (password[size - 1] == '\n' || password[size - 1] == '\r')) {
        password[--size] = '\0';
    }
    if (!fits || size == 0 || strcspn(password, "\r\n") != size) {
        return problem_set(problem,
                           "redis_password_file %s: it must hold the password alone, on one line "
                           "of at most %d bytes",
                           path, PASSWORD_MAX);
    }
    link->setup.password = password;
    return true;
}

static bool read_files(struct link *link, struct problem *problem)
{
    const struct redis_settings *settings = link->setup.settings;
    if (settings->password_file && !read_password(link, settings->password_file, problem)) {
        return false;
    }
    if (settings->tls) {
        link->setup.tls = tls_context_create(settings, problem);
    }
    return !settings->tls || link->setup.tls;
}

static bool prepare_loop(struct link *link)
{
    link->setup.base = event_base_new();
    if (!link->setup.base) {
        return false;
    }
    link->ringing =
        event_new(link->setup.base, link->doorbell, EV_READ | EV_PERSIST, on_ring, link);
    link->session = session_create(&link->setup, &link->reports);
    return link->ringing && link->session && event_add(link->ringing, NULL) == 0;
}

static void *run(void *context)
{
    struct link *link = context;
    while (sem_wait(&link->may_begin) != 0) {
    }
    if (!atomic_load(&link->is_stopping)) {
        event_base_dispatch(link->setup.base);
    }
    return NULL;
}

static bool prepare_thread(struct link *link)
{
    sem_init(&link->may_begin, 0, 0);
    link->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    link->is_running = link->doorbell >= 0 && prepare_loop(link) &&
                       thread_start(&link->thread, "roomstate-redis", run, link) == 0;
    return link->is_running;
}

struct link *link_create(const struct redis_settings *settings, struct wake_up wake_up,
                         struct problem *problem)
{
    struct link *link = calloc(1, sizeof *link);
    if (!link) {
        problem_set(problem, "cannot set up the link to Redis: out of memory");
        return NULL;
    }
    link->setup = (struct lane_setup){.settings = settings, .password = settings->password};
    link->commands.wake_up = (struct wake_up){ring, link};
    link->reports.wake_up = wake_up;
    link->doorbell = -1;
    if (read_files(link, problem)) {
        if (prepare_thread(link)) {
            return link;
        }
        problem_set(problem, "cannot set up the link to Redis: out of memory or descriptors");
    }
    link_destroy(link);
    return NULL;
}

void link_start(struct link *link)
{
    sem_post(&link->may_begin);
}

void link_send(struct link *link, struct message *command)
{
    mailbox_post(&link->commands, command);
}

struct message *link_take(struct link *link)
{
    return mailbox_take(&link->reports);
}

void link_destroy(struct link *link)
{
    if (!link) {
        return;
    }
    if (link->is_running) {
        atomic_store(&link->is_stopping, true);
        sem_post(&link->may_begin);
        ring(link);
        pthread_join(link->thread, NULL);
    }
    session_destroy(link->session);
    if (link->ringing) {
        event_free(link->ringing);
    }
    if (link->setup.base) {
        event_base_free(link->setup.base);
    }
    if (link->doorbell >= 0) {
        close(link->doorbell);
    }
    SSL_CTX_free(link->setup.tls);
    message_free_all(mailbox_take(&link->commands));
    message_free_all(mailbox_take(&link->reports));
    explicit_bzero(link->password, sizeof link->password);
    free(link);
}
