#include "redis/link.h"

#include "base/thread.h"
#include "redis/session.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/event_struct.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define PASSWORD_MAX 4096

struct link {
    struct connection_setup setup;
    struct session *session;
    struct mailbox commands;
    struct mailbox reports;
    int doorbell; /* an eventfd, rung for the start, for commands and for the stop */
    struct event ringing;
    atomic_bool is_stopping;
    bool is_running;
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

static void *run(void *context)
{
    struct link *link = context;
    poll(&(struct pollfd){.fd = link->doorbell, .events = POLLIN}, 1, -1); /* for link_start */
    if (!atomic_load(&link->is_stopping)) {
        event_base_dispatch(link->setup.base);
    }
    return NULL;
}

static bool start_thread(struct link *link, struct problem *problem)
{
    link->is_running = (link->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0 &&
                       (link->setup.base = event_base_new()) &&
                       (link->session = session_create(&link->setup, &link->reports)) &&
                       event_assign(&link->ringing, link->setup.base, link->doorbell,
                                    EV_READ | EV_PERSIST, on_ring, link) == 0 &&
                       event_add(&link->ringing, NULL) == 0 &&
                       thread_start(&link->thread, "roomstate-redis", run, link) == 0;
    return link->is_running ||
           problem_set(problem, "cannot set up the link to Redis: out of memory or descriptors");
}

struct link *link_create(const struct redis_settings *settings, struct wake_up wake_up,
                         struct problem *problem)
{
    struct link *link = calloc(1, sizeof *link);
    if (!link) {
        problem_set(problem, "cannot set up the link to Redis: out of memory");
        return NULL;
    }
    link->setup = (struct connection_setup){.settings = settings, .password = settings->password};
    link->commands.wake_up = (struct wake_up){ring, link};
    link->reports.wake_up = wake_up;
    link->doorbell = -1;
    if ((!settings->password_file || read_password(link, settings->password_file, problem)) &&
        (!settings->tls || (link->setup.tls = tls_context_create(settings, problem))) &&
        start_thread(link, problem)) {
        return link;
    }
    link_destroy(link);
    return NULL;
}

void link_start(struct link *link)
{
    ring(link);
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
        ring(link);
        pthread_join(link->thread, NULL);
    }
    session_destroy(link->session);
    if (link->setup.base) {
        event_base_free(link->setup.base); /* removes `ringing` too */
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
