#include "support/redis_cluster.h"

#include "support/text.h"
#include "support/wait.h"

#include <stdlib.h>
#include <string.h>

#define MASTERS (REDIS_NODES / 2)
#define SLOTS 16384
#define SLOTS_EACH (SLOTS / MASTERS + 1)

static const char *id_of(const struct redis_server *node)
{
    return redis_ask(node, "CLUSTER MYID");
}

static bool shows(const struct redis_server *node, const char *command, const char *piece,
                  size_t times)
{
    sleep_ms(10);
    return text_count(redis_ask(node, command), piece) == times;
}

struct redis_cluster redis_cluster_start_with(struct redis_options options)
{
    struct redis_cluster cluster;
    struct redis_server **nodes = cluster.nodes;
    options.is_cluster = true;
    /* Nodes gossip at half the timeout. */
    options.lines = text("cluster-node-timeout 2000\ncluster-replica-validity-factor 0\n"
                         "cluster-replica-no-failover yes\ncluster-allow-replica-migration no\n"
                         "%s",
                         options.lines ? options.lines : "");
    for (int i = 0; i < REDIS_NODES; i++) {
        nodes[i] = redis_launch(redis_new(options));
        redis_ask(nodes[i], "CLUSTER SET-CONFIG-EPOCH %d", i + 1);
        if (i < MASTERS) {
            redis_ask(nodes[i], "CLUSTER ADDSLOTSRANGE %d %d", i * SLOTS_EACH,
                      (i == MASTERS - 1 ? SLOTS : (i + 1) * SLOTS_EACH) - 1);
        }
        for (int k = 0; k < i; k++) {
            redis_ask(nodes[i], "CLUSTER MEET 127.0.0.1 %d %d", nodes[k]->port, nodes[k]->bus_port);
        }
    }
    for (int i = MASTERS; i < REDIS_NODES; i++) {
        const char *master = id_of(nodes[i - MASTERS]);
        wait_until(shows(nodes[i], "CLUSTER NODES", master, 1));
        redis_ask(nodes[i], "CLUSTER REPLICATE %s", master);
    }
    for (int i = 0; i < REDIS_NODES; i++) {
        wait_until(shows(nodes[i], "CLUSTER NODES", "slave", MASTERS));
        wait_until(shows(nodes[i], "CLUSTER INFO", "cluster_state:ok", 1));
        wait_until(shows(nodes[i], "INFO replication", "master_link_status:down", 0));
    }
    redis_cluster_set(&cluster, "cluster-node-timeout", "60000");
    redis_cluster_set(&cluster, "cluster-replica-no-failover", "no");
    return cluster;
}

void redis_cluster_set(const struct redis_cluster *cluster, const char *name, const char *value)
{
    for (int i = 0; i < REDIS_NODES; i++) {
        if (cluster->nodes[i]->pid) {
            redis_ask(cluster->nodes[i], "CONFIG SET %s %s", name, value);
        }
    }
}

int redis_cluster_first_master(const struct redis_cluster *cluster, const char *key)
{
    return (int)strtol(redis_ask(cluster->nodes[0], "CLUSTER KEYSLOT %s", key), NULL, 10) /
           SLOTS_EACH;
}

struct migration migration_begin(const struct redis_server *from, const struct redis_server *to,
                                 const char *key)
{
    const char *slot = redis_ask(from, "CLUSTER KEYSLOT %s", key);
    redis_ask(to, "CLUSTER SETSLOT %s IMPORTING %s", slot, id_of(from));
    redis_ask(from, "CLUSTER SETSLOT %s MIGRATING %s", slot, id_of(to));
    return (struct migration){from, to, slot};
}

void migration_move_key(struct migration migration, const char *key)
{
    redis_ask(migration.from, "MIGRATE 127.0.0.1 %d %s 0 %d", migration.to->port, key, PATIENCE_MS);
}

void migration_finish(struct migration migration)
{
    for (const char *key;
         *(key = redis_ask(migration.from, "CLUSTER GETKEYSINSLOT %s 1", migration.slot));) {
        migration_move_key(migration, key);
    }
    redis_ask(migration.to, "CLUSTER SETSLOT %s NODE %s", migration.slot, id_of(migration.to));
    redis_ask(migration.from, "CLUSTER SETSLOT %s NODE %s", migration.slot, id_of(migration.to));
}
