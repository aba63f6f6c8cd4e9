#include "broker/bridges.h"

#include <search.h>
#include <stdint.h>
#include <string.h>

static int compare(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

/* The broker knows the address of every client that connected to it. */
static bool is_own(const struct mosquitto *client)
{
    return !mosquitto_client_address(client);
}

/* Another broker's bridge looks like any client, but by default it announces itself under this
 * prefix. A client that pretends to be one changes only how its own updates are treated. */
void bridges_note_publish(struct bridges *bridges, const struct mosquitto *client,
                          const char *topic)
{
    static const char PREFIX[] = "$SYS/broker/connection/";
    if (topic[0] == '$' && strncmp(topic, PREFIX, strlen(PREFIX)) == 0) {
        tsearch(client, &bridges->remote, compare); /* without memory it stays a client */
    }
}

enum origin bridges_origin(const struct bridges *bridges, const struct mosquitto *client)
{
    if (is_own(client)) {
        return FROM_OWN_BRIDGE;
    }
    /* Without a subscription it gets no frame to bring back. */
    return tfind(client, &bridges->remote, compare) && mosquitto_client_sub_count(client) > 0
               ? FROM_REMOTE_BRIDGE
               : FROM_CLIENT;
}

bool bridges_forget(struct bridges *bridges, const struct mosquitto *client)
{
    return tdelete(client, &bridges->remote, compare) || is_own(client);
}

void bridges_fini(struct bridges *bridges)
{
    while (bridges->remote) {
        tdelete(*(void **)bridges->remote, &bridges->remote,
                compare); /* a node starts with its key */
    }
}
