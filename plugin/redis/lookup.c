#include "redis/lookup.h"

#include "base/thread.h"

#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

_Static_assert(sizeof(struct addresses) <= PIPE_BUF, "an answer must cross the pipe in one piece");

struct question {
    int answer_fd;
    char port[12];
    char host[NI_MAXHOST];
};

static int resolve(const struct question *question, int flags, struct addresses *addresses)
{
    struct addrinfo hints = {.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    memset(addresses, 0, sizeof *addresses);
    addresses->error = getaddrinfo(question->host, question->port, &hints, &found);
    if (addresses->error) {
        return addresses->error;
    }
    for (struct addrinfo *at = found; at && addresses->count < ADDRESSES_MAX; at = at->ai_next) {
        struct address *address = &addresses->items[addresses->count++];
        memcpy(&address->socket, at->ai_addr, at->ai_addrlen);
        address->size = at->ai_addrlen;
    }
    freeaddrinfo(found);
    return 0;
}

/* Takes the question. */
static void answer(struct question *question, const struct addresses *addresses)
{
    /* This fails only if the asker has left. */
    (void)!write(question->answer_fd, addresses, sizeof *addresses);
    close(question->answer_fd);
    free(question);
}

static void *resolve_name(void *question)
{
    struct addresses addresses;
    resolve(question, 0, &addresses);
    answer(question, &addresses);
    return NULL;
}

int lookup_start(const struct endpoint *endpoint)
{
    int ends[2];
    struct question *question = malloc(sizeof *question);
    if (!question || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) {
        free(question);
        return -1;
    }
    question->answer_fd = ends[1];
    snprintf(question->port, sizeof question->port, "%d", endpoint->port);
    snprintf(question->host, sizeof question->host, "%s", endpoint->host);

    struct addresses addresses;
    pthread_t thread;
    if (resolve(question, AI_NUMERICHOST, &addresses) == 0) {
        answer(question, &addresses);
    } else if (thread_start(&thread, "roomstate-dns", resolve_name, question) == 0) {
        pthread_detach(thread);
    } else {
        addresses.error = EAI_MEMORY;
        answer(question, &addresses);
    }
    return ends[0];
}

void lookup_read(int fd, struct addresses *addresses)
{
    if (read(fd, addresses, sizeof *addresses) != (ssize_t)sizeof *addresses) {
        *addresses = (struct addresses){.error = EAI_FAIL};
    }
}
