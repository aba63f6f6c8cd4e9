/* TCP ports on 127.0.0.1. For the main thread. */
#ifndef SUPPORT_PORT_H
#define SUPPORT_PORT_H

#include <stdbool.h>

/* A port that no other test program gets until this one exits, so a server can restart on it. */
int port_reserve(void);
bool port_is_listening(int port);
/* A connected socket, for the caller to close. */
int port_connect(int port);

#endif
