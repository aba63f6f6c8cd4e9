#include "support/cluster.h"

#include "support/scratch.h"
#include "support/text.h"
#include "support/wait.h"

#include <stdlib.h>
#include <string.h>

void node_launch(struct node *node, const char *url, const char *lines)
{
    broker_configure(node->broker, BROKER_LISTENER BROKER_PLUGIN "%s%s",
                     url ? text("plugin_opt_redis %s\n", url) : "", lines);
    broker_launch(node->broker);
    node->client = NULL;
}

static bool last_report_is(struct node node, const char *start, const char *piece)
{
    char *log = file_load(node.broker->log_path, NULL);
    const char *last = "";
    for (char *rest = log, *line; (line = strsep(&rest, "\n"));) {
        if (strstr(line, IN_REACH) || strstr(line, OUT_OF_REACH)) {
            last = line;
        }
    }
    bool matches = strstr(last, start) && strstr(last, piece);
    free(log);
    return matches;
}

void node_await_reach(struct node node)
{
    wait_until(last_report_is(node, IN_REACH, ""));
}

void node_await_outage(struct node node, const char *cause)
{
    require(holds_within(PATIENCE_MS, last_report_is(node, OUT_OF_REACH, cause)),
            "no outage for \"%s\" was logged", cause);
}

struct cluster cluster_new(const char *lines)
{
    const char *users = "";
    for (int i = 0; i < MOST_NODES; i++) {
        users = text("%suser node%d on >word ~* +@all\n", users, i);
    }
    return (struct cluster){.redis = redis_start(.lines = users), .lines = lines};
}

struct node *cluster_launch(struct cluster *cluster, int index)
{
    const char *url = text("redis://node%d:word@127.0.0.1:%d", index, cluster->redis->port);
    node_launch(&cluster->nodes[index], url, cluster->lines);
    return &cluster->nodes[index];
}

struct node *cluster_join(struct cluster *cluster)
{
    require(cluster->count < MOST_NODES, "the cluster is full");
    cluster->nodes[cluster->count].broker = broker_new();
    struct node *node = cluster_launch(cluster, cluster->count++);
    node_await_reach(*node);
    return node;
}

void cluster_cut_off(const struct cluster *cluster, int index)
{
    redis_ask(cluster->redis, "ACL SETUSER node%d off", index);
    redis_ask(cluster->redis, "CLIENT KILL USER node%d", index);
    if (cluster->nodes[index].broker->pid) {
        node_await_outage(cluster->nodes[index], "");
    }
}

void cluster_let_in(const struct cluster *cluster, int index)
{
    redis_ask(cluster->redis, "ACL SETUSER node%d on", index);
    node_await_reach(cluster->nodes[index]);
}

void cluster_await_trim(const struct cluster *cluster)
{
    const char *newest = redis_ask(cluster->redis, "XREVRANGE roomstate:stream + - COUNT 1");
    require(*newest, "the Stream is empty");
    const char *id = text("%.*s", (int)strcspn(newest, "\n"), newest);
    wait_until((sleep_ms(50), !*redis_ask(cluster->redis, "XRANGE roomstate:stream - %s", id)));
}
