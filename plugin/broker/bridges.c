#include "broker/bridges.h"

struct remote_bridge {
    struct table_entry entry;
    char key[];
};

static struct bytes key_of(const struct mosquitto *const *client)
{
    return (struct bytes){(const char *)client, sizeof(void *)};
}

static struct table_entry *find_remote(const struct bridges *bridges,
                                       const struct mosquitto *client)
{
    return bridges->remote.count ? table_find(&bridges->remote, key_of(&client)) : NULL;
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
    if (topic[0] == '$' && strncmp(topic, PREFIX, strlen(PREFIX)) == 0 &&
        !find_remote(bridges, client)) {
        table_add(&bridges->remote, key_of(&client)); /* without memory it stays a client */
    }
}

enum origin bridges_origin(const struct bridges *bridges, const struct mosquitto *client)
{
    if (is_own(client)) {
        return FROM_OWN_BRIDGE;
    }
    /* Without a subscription it gets no frame to bring back. */
    return find_remote(bridges, client) && mosquitto_client_sub_count(client) > 0
               ? FROM_REMOTE_BRIDGE
               : FROM_CLIENT;
}

bool bridges_forget(struct bridges *bridges, const struct mosquitto *client)
{
    struct table_entry *entry = find_remote(bridges, client);
    bool is_bridge = entry || is_own(client);
    if (entry) {
        table_delete(&bridges->remote, entry);
    }
    return is_bridge;
}

bool bridges_init(struct bridges *bridges, uint64_t seed)
{
    return table_init(&bridges->remote, offsetof(struct remote_bridge, key), seed);
}

static void delete_entry(void *table, struct table_entry *entry)
{
    table_delete(table, entry);
}

void bridges_fini(struct bridges *bridges)
{
    struct table *remote = &bridges->remote;
    for (size_t bucket = 0; remote->count && table_step(remote, &bucket, delete_entry, remote);) {
    }
    table_fini(remote);
}
