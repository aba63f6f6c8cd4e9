#include "e2e/cluster_rig.h"

#include <stdlib.h>

void node_restart(struct node *node, const char *url, const char *lines)
{
    broker_configure(node->broker, BROKER_LISTENER BROKER_PLUGIN "%s%s",
                     url ? text("plugin_opt_redis %s\n", url) : "", lines);
    broker_launch(node->broker);
    node->client = client_connect(.port = node->broker->port);
    client_subscribe(node->client, "#", 0);
    client_subscribe(node->client, "$SYS/roomstate/#", 0);
}

struct node node_start(const char *url, const char *lines)
{
    struct node node = {.broker = broker_new()};
    node_restart(&node, url, lines);
    return node;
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

void node_update(struct node node, const char *topic, const char *payload)
{
    client_update(node.client, topic, payload);
}

void node_repeat(struct node node, int times, const char *topic, const char *payload)
{
    for (int i = 0; i < times; i++) {
        assert_true(client_send(node.client, topic, payload, .qos = 1));
    }
    assert_true(client_flush(node.client));
}

void node_delete(struct node node, const char *topic)
{
    assert_in_range(client_publish(node.client, topic, "", .qos = 1, .retain = true), 0,
                    CLIENT_FIRST_FAILURE_CODE - 1);
}

const struct received *node_await(struct node node, const char *topic, const char *payload)
{
    return client_await_payload(node.client, topic, payload);
}

const char *node_retained(struct node node, const char *topic)
{
    struct client *client = client_connect(.port = node.broker->port);
    client_subscribe(client, topic, 0);
    client_sync(client);
    client_disconnect(client);
    const struct received *retained = client_newest(client, topic);
    return retained ? retained->payload : NULL;
}

static const char *url_of(const struct cluster *cluster, int index)
{
    return text("redis://node%d:word@127.0.0.1:%d", index, cluster->redis->port);
}

struct node cluster_add(struct cluster *cluster)
{
    assert_true(cluster->count < MOST_NODES);
    int index = cluster->count++;
    cluster->nodes[index] = node_start(url_of(cluster, index), cluster->lines);
    node_await_reach(cluster->nodes[index]);
    return cluster->nodes[index];
}

struct cluster cluster_start(int count, const char *lines)
{
    const char *users = "";
    for (int i = 0; i < MOST_NODES; i++) {
        users = text("%suser node%d on >word ~* +@all\n", users, i);
    }
    struct cluster cluster = {.redis = redis_start(.lines = users), .lines = lines};
    while (cluster.count < count) {
        cluster_add(&cluster);
    }
    return cluster;
}

void cluster_restart(struct cluster *cluster, int index)
{
    node_restart(&cluster->nodes[index], url_of(cluster, index), cluster->lines);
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

static void require_rising_seq(struct node node, const char *topic)
{
    long long before = 0;
    for (size_t i = 0, count = client_count(node.client, topic); i < count; i++) {
        const struct received *frame = client_await(node.client, topic, i);
        if (frame->size == 0) {
            before = 0; /* it may start again after a deletion */
        } else if (frame->seq) {
            require(frame->seq > before, "seq went from %lld to %lld on %s", before, frame->seq,
                    topic);
            before = frame->seq;
        }
    }
}

void cluster_await(const struct cluster *cluster, const char *topic, const char *payload)
{
    for (int i = 0; i < cluster->count; i++) {
        if (cluster->nodes[i].broker->pid) {
            node_await(cluster->nodes[i], topic, payload);
            require_rising_seq(cluster->nodes[i], topic);
        }
    }
}

void cluster_await_trim(const struct cluster *cluster)
{
    const char *newest = redis_ask(cluster->redis, "XREVRANGE roomstate:stream + - COUNT 1");
    assert_string_not_equal(newest, "");
    const char *id = text("%.*s", (int)strcspn(newest, "\n"), newest);
    wait_until((sleep_ms(50), !*redis_ask(cluster->redis, "XRANGE roomstate:stream - %s", id)));
}
