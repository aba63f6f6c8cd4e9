#include "sim/node.h"

#include "room/flush.h"
#include "room/restore.h"

#include <assert.h>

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
    node->identity = node->identity ? node->identity : rooms_saved_identity(node->rooms);
    rooms_restore_identity(node->rooms, node->identity);
    node->rooms->clock.offset += node->clock_ahead;
    rooms_set_store_clock(node->rooms, node->rooms->clock.now + node->store_offset);
    node->rooms->identity.last_in_cluster = node->last_in_cluster;
    for (struct reader in = reader_of(buffer_bytes(&node->saved_rooms)); in.left;) {
        struct bytes topic = read_sized(&in);
        struct bytes saved = read_sized(&in);
        if (saved.size && !is_replaced(in, topic)) {
            must_restore(rooms_restore(node->rooms, topic, saved));
        }
    }
    must_restore(rooms_replay(node->rooms, buffer_bytes(&node->journal)));
    rooms_resume(node->rooms);
}

static nanos read_clock(void *context)
{
    const struct sim_node *node = context;
    return node->now + node->boot;
}

static bool publish(void *context, const struct frame *frame)
{
    const struct sim_node *node = context;
    return node->publisher.publish(node->publisher.context, frame);
}

static void log_line(void *context, enum severity severity, const char *line)
{
    const struct sim_node *node = context;
    node->log.write(node->log.context, severity, line);
}

static void send_to_redis(void *context, struct message *command)
{
    const struct sim_node *node = context;
    node->send(node->publisher.context, command);
}

static void write_journal(void *context)
{
    struct sim_node *node = context;
    node->store_clock = rooms_store_clock(node->rooms);
    buffer_put(&node->journal, buffer_bytes(&node->rooms->recorder.records));
    buffer_rewind(&node->rooms->recorder.records, 0);
}

void node_start(struct sim_node *node, nanos now, uint64_t run_id)
{
    struct host host = {.context = node,
                        .now = read_clock,
                        .publish = publish,
                        .log = log_line,
                        .send = send_to_redis,
                        .write_journal = write_journal};
    node->now = now;
    node->engine =
        engine_create(node->config, host, run_id, run_id, EPOCH + now + node->wall_error);
    node->rooms = node->engine->rooms;
    node->cluster = node->engine->schedule.cluster;
    if (node->has_store) {
        restore(node);
    }
    engine_start(node->engine);
}

void node_close_store(struct sim_node *node)
{
    while (node->rooms->pending.unrecorded_count) {
        rooms_record_oldest(node->rooms);
    }
    write_journal(node);
}

void node_kill(struct sim_node *node)
{
    engine_destroy(node->engine);
    node->engine = NULL;
    node->rooms = NULL;
    node->cluster = NULL;
}

void node_reboot(struct sim_node *node, nanos now)
{
    node->boot = SECOND - now;
    node->store_offset = node->store_clock - SECOND;
}

void node_free(struct sim_node *node)
{
    engine_destroy(node->engine);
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
    node->now = now;
    return engine_update(node->engine, &update, &cause);
}

void node_disconnect(struct sim_node *node, nanos now, int client)
{
    node->now = now;
    engine_disconnect(node->engine, &node->clients[client]);
}

void node_run(struct sim_node *node, nanos now, struct message *from_redis)
{
    node->now = now;
    engine_tick(node->engine, from_redis);
    for (int ticks = 0; node_wake_time(node) <= now; ticks++) {
        node->has_spun = ticks > 10000;
        engine_tick(node->engine, NULL);
    }
}

bool node_leave(struct sim_node *node, nanos now, struct message *from_redis)
{
    node->now = now;
    return engine_leave(node->engine, from_redis);
}

nanos node_wake_time(const struct sim_node *node)
{
    nanos at = node->has_spun ? NEVER : engine_wake_time(node->engine);
    return at == NEVER ? at : at - node->boot;
}

void node_checkpoint(struct sim_node *node, nanos now, bool finished)
{
    node_run(node, now, NULL);
    write_journal(node);
    while (node->rooms->recorder.unsaved_count) {
        rooms_save_next(node->rooms, &node->saved_rooms);
    }
    write_journal(node);
    if (finished) {
        buffer_rewind(&node->journal, 0);
        node->clock_ahead = node->boot + node->rooms->clock.offset - EPOCH - node->wall_error;
        node->last_in_cluster = node->rooms->identity.last_in_cluster;
        node->identity = rooms_saved_identity(node->rooms);
    }
    node_run(node, now, NULL);
}
