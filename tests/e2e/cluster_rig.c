#include "e2e/cluster_rig.h"

static struct node watch(struct node *node)
{
    node->client = client_connect(.port = node->broker->port);
    client_subscribe(node->client, "#", 0);
    client_subscribe(node->client, "$SYS/roomstate/#", 0);
    return *node;
}

void node_restart(struct node *node, const char *url, const char *lines)
{
    node_launch(node, url, lines);
    watch(node);
}

struct node node_start(const char *url, const char *lines)
{
    struct node node = {.broker = broker_new()};
    node_restart(&node, url, lines);
    return node;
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

struct node cluster_add(struct cluster *cluster)
{
    return watch(cluster_join(cluster));
}

struct cluster cluster_start(int count, const char *lines)
{
    struct cluster cluster = cluster_new(lines);
    while (cluster.count < count) {
        cluster_add(&cluster);
    }
    return cluster;
}

void cluster_restart(struct cluster *cluster, int index)
{
    watch(cluster_launch(cluster, index));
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
