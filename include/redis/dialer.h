/* Turns a server's name into a connected socket, one address at a time and without blocking.
 * For the link's thread. */
#pragma once

#include "config/config.h"

#include <event2/event.h>
#include <event2/event_struct.h>
#include <sys/socket.h>

#define ADDRESSES_MAX 8

/* Zero it, then set the first four. */
struct dialer {
    struct event_base *base;
    void (*connected)(void *owner, int fd);         /* takes the descriptor */
    void (*failed)(void *owner, const char *cause); /* also from within a dialer function */
    void *owner;

    struct addresses {
        int error; /* of getaddrinfo */
        size_t count;
        struct sockaddr_storage items[ADDRESSES_MAX];
        socklen_t sizes[ADDRESSES_MAX];
    } addresses;
    size_t next;
    bool is_waiting;
    struct event wait; /* for the look-up or the connect; owns its descriptor */
};

/* Each of these ends in one call of `connected` or `failed`. */
void dial_host(struct dialer *dialer, const struct endpoint *server);
void dial_path(struct dialer *dialer, const char *path);
void dial_same_address(struct dialer *dialer, const struct dialer *other);

/* Dials the host's next address. False, with no call, if none is left. */
bool dial_next_address(struct dialer *dialer);

void dial_cancel(struct dialer *dialer);
