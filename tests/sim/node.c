#include "sim/node.h"

#include "rooms/backlog.h"
#include "rooms/presence.h"
#include "rooms/records.h"
#include "rooms/update.h"

#include <assert.h>

/* As in store/store.c. */
#define BACKLOG_PERIOD (520 * MILLISECOND)
#define FLUSH_PERIOD (20 * MILLISECOND)

static void must_restore(enum restore_result result)
{
    assert(result == RESTORE_OK);
}

static bool is_replaced(struct reader rest, struct bytes topic)
{
    for (; rest.left; read_sized(&rest)) {
        if (bytes_equal(read_sized(&rest), topic)) {
            return true;
        }
    }
    return false;
}

static void restore(struct sim_node *node)
{
    node->writer = node->writer ? node->writer : records_next_writer(node->rooms);
    records_restore_writer(node->rooms, node->writer);
    node->rooms->clock_offset += node->clock_ahead;
    records_set_clock(node->rooms, node->rooms->now + node->store_offset);
    node->rooms->last_in_cluster = node->last_in_cluster;
    for (struct reader in = reader_of(buffer_bytes(&node->saved_rooms)); in.left;) {
        struct bytes topic = read_sized(&in);
        struct bytes saved = read_sized(&in);
        if (saved.size && !is_replaced(in, topic)) {
            must_restore(records_restore(node->rooms, topic, saved));
        }
    }
    must_restore(records_replay(node->rooms, buffer_bytes(&node->journal)));
    records_resume(node->rooms);
}

void node_start(struct sim_node *node, nanos now, uint64_t writer)
{
    node->rooms = rooms_create(node->config, node->outlet, writer, writer, now + node->boot,
                               EPOCH + now + node->wall_error);
    node->cluster = node->config->redis.enabled ? cluster_create(node->rooms) : NULL;
    if (node->has_store) {
        restore(node);
    }
    if (node->cluster) {
        cluster_start(node->cluster);
    }
}

static void flush(struct sim_node *node)
{
    node->flushed_at = node->rooms->records.size ? node->rooms->now : node->flushed_at;
    node->store_clock = records_clock(node->rooms);
    buffer_put(&node->journal, buffer_bytes(&node->rooms->records));
    buffer_rewind(&node->rooms->records, 0);
}

/* Moves the clock on, and journals what the store's timers would have meanwhile. */
static void advance(struct sim_node *node, nanos now)
{
    struct rooms *rooms = node->rooms;
    rooms->now = now + node->boot;
    while (backlog_unrecorded_since(rooms) <= rooms->now - BACKLOG_PERIOD) {
        backlog_record_oldest(rooms);
    }
    if (rooms->records.size && node->flushed_at + FLUSH_PERIOD <= rooms->now) {
        flush(node);
    }
}

/* Journals when broker/instance.c does: before an acknowledgement or a frame leaves. */
static void pass_on(struct sim_node *node, bool is_acknowledged)
{
    if (is_acknowledged || node->rooms->stats.frames != node->frames_flushed) {
        node->frames_flushed = node->rooms->stats.frames;
        flush(node);
    }
}

struct message *node_take_command(struct sim_node *node)
{
    struct message *command = cluster_take_command(node->cluster);
    pass_on(node, command);
    return command;
}

void node_close_store(struct sim_node *node)
{
    while (backlog_record_oldest(node->rooms)) {
    }
    flush(node);
}

void node_kill(struct sim_node *node, nanos now)
{
    if (node->rooms) {
        advance(node, now);
    }
    node->frames_flushed = 0;
    rooms_destroy(node->rooms);
    cluster_destroy(node->cluster);
    node->rooms = NULL;
    node->cluster = NULL;
}

void node_reboot(struct sim_node *node, nanos now)
{
    node->boot = SECOND - now;
    node->store_offset = node->store_clock - SECOND;
    node->flushed_at = 0;
}

void node_free(struct sim_node *node)
{
    rooms_destroy(node->rooms);
    cluster_destroy(node->cluster);
    buffer_free(&node->saved_rooms);
    buffer_free(&node->journal);
}

bool node_update(struct sim_node *node, nanos now, int client, const char *topic,
                 const char *payload, bool retained)
{
    struct route route;
    enum route_kind kind = route_find(node->config, topic, &route);
    assert(kind == ROUTE_UPDATE);
    struct update update = {&route, bytes_of(payload), retained, &node->clients[client],
                            node->at_qos_0};
    struct problem cause;
    advance(node, now);
    bool accepted = update_apply(node->rooms, &update, &cause);
    pass_on(node, !node->at_qos_0);
    return accepted;
}

void node_disconnect(struct sim_node *node, nanos now, int client)
{
    advance(node, now);
    presence_disconnect(node->rooms, &node->clients[client]);
    pass_on(node, false);
}

void node_run(struct sim_node *node, nanos now)
{
    advance(node, now);
    bool worked = true;
    for (int steps = 0; worked && !node->has_spun; steps++) {
        node->has_spun = steps > 100000;
        worked = node->cluster && cluster_step(node->cluster);
        worked |= rooms_step(node->rooms);
    }
    pass_on(node, false);
}

nanos node_wake_time(const struct sim_node *node)
{
    nanos at = rooms_wake_time(node->rooms);
    if (node->has_spun) {
        return NEVER;
    }
    at = node->cluster ? earlier(at, cluster_wake_time(node->cluster)) : at;
    return at == NEVER ? at : at - node->boot;
}

void node_checkpoint(struct sim_node *node, nanos now, bool finished)
{
    flush(node);
    while (node->rooms->unsaved_count) {
        records_save_next(node->rooms, &node->saved_rooms);
    }
    if (finished) {
        buffer_rewind(&node->journal, 0);
        node->clock_ahead = node->boot + node->rooms->clock_offset - EPOCH - node->wall_error;
        node->last_in_cluster = node->rooms->last_in_cluster;
        node->writer = records_next_writer(node->rooms);
    }
    node_run(node, now);
}
