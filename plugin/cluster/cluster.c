#include "cluster/node.h"

#include "room/presence.h"

#include <stdlib.h>

/* A broker that starts waits so long for the rooms in Redis before it sends frames without. */
#define START_PATIENCE (2 * SECOND)

static bool is_alive(void *cluster, uint64_t run_id)
{
    return peers_include(cluster, run_id);
}

struct cluster *cluster_create(struct frames *frames)
{
    struct rooms *rooms = frames->rooms;
    struct cluster *cluster = calloc(1, sizeof *cluster);
    if (cluster) {
        cluster->rooms = rooms;
        cluster->frames = frames;
        cluster->presence_cursor = SIZE_MAX;
        cluster->prefix = rooms->config->redis.prefix;
        cluster->history = 1;
        cluster->walk_cursor = SIZE_MAX;
        TAILQ_INIT(&cluster->tidy.unsaved);
        TAILQ_INIT(&cluster->tidy.saving);
        rooms->is_alive = is_alive;
        rooms->is_alive_context = cluster;
    }
    return cluster;
}

void cluster_start(struct cluster *cluster)
{
    struct rooms *rooms = cluster->rooms;
    cluster->provisional_after = rooms->clock.last + 1;
    cluster->provisional_from = hlc_next(&rooms->clock);
    cluster->paused_until = rooms->clock.now + START_PATIENCE;
}

static void free_replica(void *cluster, struct table_entry *entry)
{
    replica_free(cluster, (struct room *)entry);
}

void cluster_destroy(struct cluster *cluster)
{
    if (!cluster) {
        return;
    }
    for (size_t cursor = 0; table_step(&cluster->rooms->table, &cursor, free_replica, cluster);) {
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
        cluster_serve(cluster, (struct room *)entry);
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

static void correct_presence(void *context, struct table_entry *entry)
{
    struct cluster *cluster = context;
    struct room *room = (struct room *)entry;
    bool changed = false;
    if (!room->rule || !room->rule->presence_fields.count || !room_exists(room)) {
        return;
    }
    /* If this fails, it is tried again before the room's frame. */
    room->has_stale_presence = true;
    if (replica_refresh(cluster, room) &&
        (!presence_correct(cluster->rooms, room, &changed) || changed)) {
        cluster_changed(cluster, room, false);
    }
}

static nanos presence_time(const struct cluster *cluster)
{
    return cluster->presence_cursor == SIZE_MAX ? NEVER : cluster->paused_until;
}

/* After a broker has gone, its clients are taken out of every room. */
static bool presence_step(struct cluster *cluster)
{
    bool is_due = presence_time(cluster) <= cluster->rooms->clock.now;
    for (int i = 0; is_due && i < 16 && cluster->presence_cursor != SIZE_MAX; i++) {
        if (!table_step(&cluster->rooms->table, &cluster->presence_cursor, correct_presence,
                        cluster)) {
            cluster->presence_cursor = SIZE_MAX;
        }
    }
    return is_due;
}

nanos cluster_holds_frames_until(const struct cluster *cluster)
{
    return cluster->paused_until;
}

bool cluster_step(struct cluster *cluster)
{
    if (cluster->is_leaving) {
        return leaving_step(cluster);
    }
    struct rooms *rooms = cluster->rooms;
    bool worked = session_step(cluster);
    peers_check(cluster);
    worked |= presence_step(cluster);
    if (cluster->phase >= PHASE_FULL) {
        worked |= tidy_step(cluster);
        if (cluster->walk_cursor != SIZE_MAX) {
            worked |= !outbox_is_full(cluster) && walk_step(cluster);
        } else if (cluster_is_live(cluster)) {
            cluster->was_away_long = false;
            lineage_take_over(cluster);
            rooms->identity.last_in_cluster = cluster->inbox.progress_at + rooms->clock.offset;
        }
    }
    if (outbox_flush_time(cluster) <= rooms->clock.now) {
        outbox_flush(cluster, 0);
        worked = true;
    }
    return worked;
}

nanos cluster_wake_time(const struct cluster *cluster)
{
    nanos at = earlier(session_wake_time(cluster), outbox_flush_time(cluster));
    at = earlier(at, presence_time(cluster));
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
    bool may_be_stale = rooms->identity.last_in_cluster &&
                        hlc_read(&rooms->clock) - rooms->identity.last_in_cluster > DELETION_MEMORY;
    if (!cluster->is_leaving) {
        cluster->is_leaving = true;
        cluster->walk_cursor = may_be_stale ? SIZE_MAX : 0;
    }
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
