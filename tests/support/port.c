#include "support/port.h"

#include "support/require.h"

#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Below the range that Linux gives to outgoing connections, which could take a port meanwhile. */
enum {
    FIRST_PORT = 20000,
    PORTS = 12000
};

/* The socket, or -1 if the call failed. */
static int socket_after(int port, int (*call)(int, __CONST_SOCKADDR_ARG, socklen_t))
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (call(probe, (struct sockaddr *)&address, sizeof address) == 0) {
        return probe;
    }
    close(probe);
    return -1;
}

static bool was_open(int probe)
{
    return probe >= 0 && close(probe) == 0;
}

/* The claim is an abstract socket name, which the kernel releases when the program ends. */
static bool claim(int port)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "roomstate-test-port-%d", port);
    int holder = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(holder, (struct sockaddr *)&name, sizeof name) == 0 &&
        was_open(socket_after(port, bind))) {
        return true;
    }
    close(holder);
    return false;
}

int port_reserve(void)
{
    static unsigned tried;
    while (tried < PORTS) {
        int port = FIRST_PORT + (int)(((unsigned)getpid() * 97 + tried++) % PORTS);
        if (claim(port)) {
            return port;
        }
    }
    give_up("no free port");
}

bool port_is_listening(int port)
{
    return was_open(socket_after(port, connect));
}

int port_connect(int port)
{
    int connection = socket_after(port, connect);
    require(connection >= 0, "cannot connect to port %d", port);
    return connection;
}
