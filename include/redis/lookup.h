/* Host names to addresses, without blocking. For the link's thread.
 *
 * Only getaddrinfo knows all of the system's name sources, and nothing can interrupt it. So each
 * look-up runs on a short-lived thread that shares nothing but a pipe, and can be abandoned.
 */
#pragma once

#include "config/config.h"

#include <sys/socket.h>

#define ADDRESSES_MAX 8

struct addresses {
    int error; /* of getaddrinfo */
    size_t count;
    struct address {
        struct sockaddr_storage socket;
        socklen_t size;
    } items[ADDRESSES_MAX];
};

/* Returns a descriptor that turns readable with the answer, or -1 with errno. The caller closes
 * it, at any time. Copies `endpoint`. */
int lookup_start(const struct endpoint *endpoint);

/* Reads the answer: an error, or at least one address. */
void lookup_read(int fd, struct addresses *addresses);
