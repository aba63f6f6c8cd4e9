#include "redis/dialer.h"

#include "base/thread.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

static_assert(sizeof(struct addresses) <= PIPE_BUF, "an answer must cross the pipe in one piece");

static const struct timeval LOOKUP_TIMEOUT = {6, 0}; /* the resolver tries its second server at 5 */
static const struct timeval CONNECT_TIMEOUT = {1, 500000};

static void fail(struct dialer *dialer, const char *what, const char *reason)
{
    struct problem cause;
    problem_set(&cause, reason ? "%s (%s)" : "%s", what, reason);
    dial_cancel(dialer);
    dialer->failed(dialer->owner, cause.text);
}

/* Takes the descriptor. */
static void wait_for(struct dialer *dialer, int fd, short what, event_callback_fn then)
{
    assert(!dialer->is_waiting);
    dialer->is_waiting = true;
    event_assign(&dialer->wait, dialer->base, fd, what, then, dialer);
    if (event_add(&dialer->wait, what == EV_READ ? &LOOKUP_TIMEOUT : &CONNECT_TIMEOUT) != 0) {
        fail(dialer, "cannot connect", strerror(errno));
    }
}

void dial_cancel(struct dialer *dialer)
{
    if (dialer->is_waiting) {
        dialer->is_waiting = false;
        event_del(&dialer->wait);
        close(event_get_fd(&dialer->wait));
    }
}

static void on_connect(int fd, short what, void *context)
{
    struct dialer *dialer = context;
    int error = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error) {
        fail(dialer, "cannot connect", strerror(error));
    } else if (what == EV_TIMEOUT) {
        fail(dialer, "it does not answer", NULL);
    } else {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        dialer->is_waiting = false;
        dialer->connected(dialer->owner, fd);
    }
}

static void dial(struct dialer *dialer, const struct sockaddr *address, socklen_t size)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        fail(dialer, "cannot connect", strerror(errno));
    } else if (connect(fd, address, size) != 0 && errno != EINPROGRESS) {
        fail(dialer, "cannot connect", strerror(errno));
        close(fd);
    } else {
        wait_for(dialer, fd, EV_WRITE, on_connect);
    }
}

bool dial_next_address(struct dialer *dialer)
{
    if (dialer->next >= dialer->addresses.count) {
        return false;
    }
    size_t i = dialer->next++;
    dial(dialer, (struct sockaddr *)&dialer->addresses.items[i], dialer->addresses.sizes[i]);
    return true;
}

void dial_same_address(struct dialer *dialer, const struct dialer *other)
{
    assert(other->next > 0);
    dialer->addresses = other->addresses;
    dialer->addresses.count = other->next;
    dialer->next = other->next - 1;
    dial_next_address(dialer);
}

void dial_path(struct dialer *dialer, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path) {
        fail(dialer, "cannot connect", strerror(ENAMETOOLONG));
    } else {
        memcpy(address.sun_path, path, strlen(path));
        dial(dialer, (struct sockaddr *)&address, sizeof address);
    }
}

/* Only getaddrinfo knows all of the system's name sources, and nothing can interrupt it. So each
 * look-up runs on a short-lived thread that shares nothing but a pipe, and can be abandoned. */
struct lookup {
    int answer_fd;
    char port[12];
    char host[NI_MAXHOST];
};

static void *look_up(void *context)
{
    struct lookup *lookup = context;
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    struct addresses answer = {.error = getaddrinfo(lookup->host, lookup->port, &hints, &found)};
    if (!answer.error) {
        for (struct addrinfo *at = found; at && answer.count < ADDRESSES_MAX; at = at->ai_next) {
            memcpy(&answer.items[answer.count], at->ai_addr, at->ai_addrlen);
            answer.sizes[answer.count++] = at->ai_addrlen;
        }
        freeaddrinfo(found);
    }
    (void)!write(lookup->answer_fd, &answer, sizeof answer); /* fails only if it was abandoned */
    close(lookup->answer_fd);
    free(lookup);
    return NULL;
}

static void on_lookup(int fd, short what, void *context)
{
    struct dialer *dialer = context;
    if (what == EV_TIMEOUT || read(fd, &dialer->addresses, sizeof dialer->addresses) <= 0) {
        fail(dialer, "cannot look up the name", "DNS is silent");
    } else if (dialer->addresses.error) {
        fail(dialer, "cannot look up the name", gai_strerror(dialer->addresses.error));
    } else {
        dial_cancel(dialer);
        dial_next_address(dialer);
    }
}

void dial_host(struct dialer *dialer, const struct endpoint *server)
{
    dialer->addresses.count = dialer->next = 0;
    int ends[2];
    struct lookup *lookup = malloc(sizeof *lookup);
    if (!lookup || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) {
        fail(dialer, "cannot connect", strerror(errno));
        free(lookup);
        return;
    }
    lookup->answer_fd = ends[1];
    snprintf(lookup->port, sizeof lookup->port, "%d", server->port);
    snprintf(lookup->host, sizeof lookup->host, "%s", server->host);
    pthread_t thread;
    if (thread_start(&thread, "roomstate-dns", look_up, lookup) == 0) {
        pthread_detach(thread);
        wait_for(dialer, ends[0], EV_READ, on_lookup);
    } else {
        close(ends[0]);
        close(ends[1]);
        free(lookup);
        fail(dialer, "cannot look up the name", gai_strerror(EAI_MEMORY));
    }
}
