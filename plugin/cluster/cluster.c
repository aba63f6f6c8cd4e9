#include "cluster/node.h"

#include <stdlib.h>

/* A broker that starts waits so long for the rooms in Redis before it sends frames without. */
#define START_PATIENCE (2 * SECOND)

struct cluster *cluster_create(struct rooms *rooms)
{
    struct cluster *cluster = calloc(1, sizeof *cluster);
    if (cluster) {
        cluster->rooms = rooms;
        cluster->prefix = rooms->config->redis.prefix;
        cluster->history = 1;
        cluster->walk_cursor = SIZE_MAX;
        TAILQ_INIT(&cluster->tidy.unsaved);
        TAILQ_INIT(&cluster->tidy.saving);
        rooms->pacer = &cluster_pacer;
        rooms->pacer_context = cluster;
    }
    return cluster;
}

void cluster_start(struct cluster *cluster)
{
    struct rooms *rooms = cluster->rooms;
    cluster->provisional_after = rooms->last_stamp + 1;
    cluster->provisional_from = rooms_new_stamp(rooms);
    rooms->paused_until = rooms->now + START_PATIENCE;
}

void cluster_destroy(struct cluster *cluster)
{
    if (!cluster) {
        return;
    }
    struct snapshots *snapshots = &cluster->tidy.snapshots;
    struct buffer *buffers[] = {
        &cluster->peers,
        &cluster->blob,
        &cluster->difference,
        &cluster->outbox.items,
        &cluster->outbox.claims.keys.buffer,
        &cluster->outbox.claims.limits.buffer,
        &snapshots->living.buffer,
        &snapshots->deleted.buffer,
        &snapshots->deleted_keys.buffer,
    };
    for (size_t i = 0; i < sizeof buffers / sizeof(void *); i++) {
        buffer_free(buffers[i]);
    }
    message_free(cluster->inbox.reply);
    message_free_all(cluster->first_command);
    free(cluster);
}

void cluster_receive(struct cluster *cluster, struct message *messages)
{
    while (messages) {
        struct message *next = messages->next;
        session_receive(cluster, messages);
        messages = next;
    }
}

struct message *cluster_take_command(struct cluster *cluster)
{
    struct message *command = cluster->first_command;
    if (command) {
        cluster->first_command = command->next;
        command->next = NULL;
    }
    return command;
}

static void serve_entry(void *context, struct table_entry *entry)
{
    struct cluster *cluster = context;
    if (cluster_is_live(cluster)) {
        cluster_pacer.serve(cluster->rooms, (struct room *)entry);
    } else if (cluster->phase == PHASE_FULL && !full_shrink(cluster, (struct room *)entry)) {
        session_out_of_memory(cluster);
    }
}

static void hand_over_entry(void *context, struct table_entry *entry)
{
    struct cluster *cluster = context;
    struct room *room = (struct room *)entry;
    if (room->unshared_since && replica_refresh(cluster, room)) {
        pacer_offer(cluster, room);
    }
}

static bool walk_step(struct cluster *cluster)
{
    if (cluster->walk_cursor == SIZE_MAX) {
        return false;
    }
    if (!table_step(&cluster->rooms->table, &cluster->walk_cursor,
                    cluster->is_leaving ? hand_over_entry : serve_entry, cluster)) {
        cluster->walk_cursor = SIZE_MAX;
    }
    return true;
}

static void say_goodbye(struct cluster *cluster)
{
    outbox_flush(cluster, BATCH_LEAVING);
    cluster->said_goodbye = true;
    uint64_t bequest = lineage_bequest(cluster);
    struct message *command = bequest ? session_begin_command(cluster, COMMAND_BEQUEATH) : NULL;
    if (command) {
        command_bequeath(&command->body, cluster->prefix, bequest);
        cluster->awaits_bequest = true;
        session_post(cluster, command);
    }
}

static bool leaving_step(struct cluster *cluster)
{
    if (cluster->phase <= PHASE_TIMING || cluster->said_goodbye) {
        return false;
    }
    if (!walk_step(cluster)) {
        say_goodbye(cluster);
    }
    return true;
}

bool cluster_step(struct cluster *cluster)
{
    if (cluster->is_leaving) {
        return leaving_step(cluster);
    }
    struct rooms *rooms = cluster->rooms;
    bool worked = session_step(cluster);
    peers_check(cluster);
    if (cluster->phase >= PHASE_FULL) {
        worked |= tidy_step(cluster);
        if (cluster->walk_cursor != SIZE_MAX) {
            worked |= !outbox_is_full(cluster) && walk_step(cluster);
        } else if (cluster_is_live(cluster)) {
            cluster->was_away_long = false;
            lineage_take_over(cluster);
            rooms->last_in_cluster = cluster->inbox.progress_at + rooms->clock_offset;
        }
    }
    if (outbox_flush_time(cluster) <= rooms->now) {
        outbox_flush(cluster, 0);
        worked = true;
    }
    return worked;
}

nanos cluster_wake_time(const struct cluster *cluster)
{
    nanos at = earlier(session_wake_time(cluster), outbox_flush_time(cluster));
    if (cluster->phase >= PHASE_FULL) {
        bool may_walk = cluster->walk_cursor != SIZE_MAX && !outbox_is_full(cluster);
        at = earlier(at, may_walk ? 0 : tidy_wake_time(cluster));
    }
    return cluster->peers.size ? earlier(at, cluster->peers_checked_at + HEARTBEAT_PERIOD / 2) : at;
}

void cluster_leave(struct cluster *cluster)
{
    struct rooms *rooms = cluster->rooms;
    /* After a long absence only a full rejoin can tell what is still wanted. */
    bool may_be_stale =
        rooms->last_in_cluster && rooms_clock(rooms) - rooms->last_in_cluster > DELETION_MEMORY;
    cluster->is_leaving = true;
    cluster->walk_cursor = may_be_stale ? SIZE_MAX : 0;
}

bool cluster_has_left(const struct cluster *cluster)
{
    return cluster->phase == PHASE_WAITING || (cluster->said_goodbye && !cluster->awaits_bequest &&
                                               cluster->outbox.answered == cluster->outbox.sent);
}

bool cluster_is_live(const struct cluster *cluster)
{
    return cluster->phase == PHASE_LIVE;
}

size_t cluster_node_count(const struct cluster *cluster)
{
    return 1 + peers_count(cluster);
}
