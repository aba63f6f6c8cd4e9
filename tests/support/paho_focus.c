#include "support/paho_focus.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local int *focus;
static _Thread_local bool is_connecting;

void paho_focus(int *socket)
{
    focus = socket;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    if (focus) {
        *focus = socket;
        is_connecting = true;
        /* Nagle's algorithm would hold a publish for 40 ms. */
        setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
    return (int)syscall(SYS_connect, socket, address.__sockaddr__, size);
}

/* poll ignores a negative descriptor. Doing this twice undoes it. */
static void flip_others(struct pollfd *sockets, nfds_t count)
{
    for (nfds_t i = 0; focus && i < count; i++) {
        if (sockets[i].fd != *focus) {
            sockets[i].fd = ~sockets[i].fd;
        }
    }
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
int poll(struct pollfd *sockets, nfds_t count, int timeout_ms)
{
    /* Paho waits 100 ms for something to read before it sees that a connection is made. */
    if (focus && is_connecting && timeout_ms > 0) {
        is_connecting = false;
        timeout_ms = 0;
    }
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    flip_others(sockets, count);
    int ready = ppoll(sockets, count, timeout_ms < 0 ? NULL : &timeout, NULL);
    flip_others(sockets, count);
    return ready;
}
