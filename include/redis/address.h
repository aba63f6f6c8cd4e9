/* A server's address as a Sentinel or a cluster node announces it. Any thread. */
#pragma once

#include "base/bytes.h"

struct address {
    char host[256]; /* "": the Unix socket */
    int port;
};

/* False, leaving `address` alone, unless these are a host name or IP address, and a port. */
bool address_parse(struct address *address, struct bytes host, struct bytes port);

static inline bool address_equal(const struct address *a, const struct address *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}
