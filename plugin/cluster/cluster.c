/* Owns the cluster's modules, and takes each session through its phases (cluster/sync.h).
 * A module uses only those before it in this order: wire, sync, commands, identity, peers,
 * inbox, outbox, replica, snapshots, ages, round, serve. */
#include "cluster/cluster.h"

#include "cluster/serve.h"
#include "room/presence.h"

#include <stdlib.h>

/* A broker that starts waits so long for the rooms in Redis before it sends frames without. */
#define START_PATIENCE (2 * SECOND)
/* For a Redis that answers but never shows us our own batches. The link notices a silent one. */
#define MAX_STUCK (10 * SECOND)
/* Time to trim the Stream. A Redis that takes a heartbeat may still refuse any larger batch. */
#define FULL_HOLD (2 * SECOND)
#define NO_WALK SIZE_MAX

struct cluster {
    struct rooms *rooms;
    struct sync sync;
    struct cluster_identity identity;
    struct peers peers;
    struct inbox inbox;
    struct outbox outbox;
    struct replicas replicas;
    struct snapshots snapshots;
    struct rounds rounds;

    size_t walk;           /* a cursor through the rooms, to rejoin, shrink or hand over each */
    size_t presence_walk;  /* another, to take out the clients of a broker that has gone */
    uint64_t sent_at_save; /* the outbox's last serial when rooms were last saved */
    bool is_full;          /* Redis said so at the last append */
    bool was_refused;      /* Redis refused a batch, and there has been no PHASE_FULL since */
    bool said_goodbye;
    bool awaits_release;
};

struct cluster *cluster_create(struct frames *frames)
{
    struct cluster *cluster = malloc(sizeof *cluster);
    if (!cluster) {
        return NULL;
    }
    struct rooms *rooms = frames->rooms;
    struct sync *sync = &cluster->sync;
    struct inbox *inbox = &cluster->inbox;
    *cluster = (struct cluster){
        .rooms = rooms,
        .sync = {.rooms = rooms},
        .identity = {.rooms = rooms, .sync = sync},
        .peers = {.rooms = rooms},
        .inbox = {.sync = sync},
        .outbox = {.sync = sync, .inbox = inbox},
        .replicas = {.rooms = rooms, .identity = &cluster->identity},
        .snapshots = {.sync = sync,
                      .inbox = inbox,
                      .peers = &cluster->peers,
                      .replicas = &cluster->replicas},
        .rounds = {rooms, frames, sync, inbox, &cluster->outbox, &cluster->replicas,
                   &cluster->snapshots},
        .walk = NO_WALK,
        .presence_walk = NO_WALK,
    };
    TAILQ_INIT(&cluster->snapshots.unsaved);
    rooms->is_alive = peers_include;
    rooms->is_alive_context = &cluster->peers;
    return cluster;
}

void cluster_start(struct cluster *cluster)
{
    identity_start(&cluster->identity);
    cluster->sync.paused_until = cluster->rooms->clock.now + START_PATIENCE;
}

static void destroy_round(void *context, struct table_entry *entry)
{
    (void)context;
    if (((struct room *)entry)->replica) {
        round_destroy((struct room *)entry);
    }
}

void cluster_destroy(struct cluster *cluster)
{
    if (cluster) {
        for (size_t cursor = 0; table_step(&cluster->rooms->table, &cursor, destroy_round, NULL);) {
        }
        peers_fini(&cluster->peers);
        inbox_take(&cluster->inbox, NULL);
        outbox_reset(&cluster->outbox);
        buffer_free(&cluster->replicas.difference);
        message_free_all(cluster->sync.first_command);
        free(cluster);
    }
}

bool cluster_rebind(struct cluster *cluster, struct room *room)
{
    return serve_rebind(&cluster->rounds, room);
}

bool cluster_prepare(struct cluster *cluster, struct room *room)
{
    if (!serve_prepare(&cluster->rounds, room)) {
        return false;
    }
    room->replica->was_written = true;
    return true;
}

void cluster_serve(struct cluster *cluster, struct room *room)
{
    serve_room(&cluster->rounds, room);
}

void cluster_changed(struct cluster *cluster, struct room *room, bool is_urgent)
{
    if (!room->replica) {
        room_wake_at(cluster->rooms, room, cluster->rooms->clock.now); /* memory ran out */
    } else if (round_note_write(&cluster->rounds, room, is_urgent)) {
        serve_room(&cluster->rounds, room);
    }
}

/* An event is never retried: late is worse than never for a button press. */
void cluster_share_event(struct cluster *cluster, struct room *room, struct bytes event)
{
    struct rounds *rounds = &cluster->rounds;
    if (cluster->sync.phase == PHASE_FULL || outbox_is_full(&cluster->outbox)) {
        return;
    }
    /* The others lay it over their state, so that should be ours. */
    if (room->unshared_since && round_is_in_step(rounds, room)) {
        round_note_write(rounds, room, false);
        round_offer(rounds, room);
        room_wake_at(cluster->rooms, room, cluster->rooms->clock.now);
    }
    outbox_add(&cluster->outbox,
               &(struct item){.kind = ITEM_EVENT, .topic = room_topic(room), .change = event});
}

static void replay(struct cluster *cluster)
{
    sync_enter(&cluster->sync, PHASE_REPLAYING);
    outbox_begin_replay(&cluster->outbox);
    inbox_begin_reading(&cluster->inbox);
}

/* Clears what the last session left, then goes on from where that stopped, or reads all rooms. */
static void resume(struct cluster *cluster)
{
    /* Half an entry cannot be resumed. Nor would a gap show that a failover lost the last save,
     * unless a batch from after it has been read. */
    bool may_resume = !cluster->inbox.items.left && cluster->outbox.seen > cluster->sent_at_save;
    inbox_take(&cluster->inbox, NULL);
    outbox_reset(&cluster->outbox);
    snapshots_finish_call(&cluster->snapshots, false);
    if (cluster->sync.is_loaded && may_resume) {
        replay(cluster);
        return;
    }
    sync_enter(&cluster->sync, PHASE_LOCATING);
    replicas_begin_history(&cluster->replicas, cluster->outbox.sent + 1);
    outbox_flush(&cluster->outbox, 0);
    command_first(&cluster->sync);
}

static void go_live(struct cluster *cluster)
{
    sync_enter(&cluster->sync, PHASE_LIVE);
    identity_go_live(&cluster->identity);
    cluster->walk = 0;
}

static bool take_append_reply(struct cluster *cluster, struct reader reply)
{
    struct sync *sync = &cluster->sync;
    struct outbox *outbox = &cluster->outbox;
    cluster->is_full = wire_read_number(&reply) == 1;
    if (cluster->is_full && !reply.left) {
        sync_enter(sync, PHASE_WAITING);
        cluster->was_refused = true;
        return true;
    }
    struct stream_id id;
    struct stream_id born;
    if (!stream_id_parse(read_sized(&reply), &id) || !stream_id_parse(read_sized(&reply), &born)) {
        return false;
    }
    identity_note_stream(&cluster->identity, born, wire_read_number(&reply) * MICROSECOND);
    outbox_note_answer(outbox);
    if (outbox->is_leaving || sync->phase < PHASE_REPLAYING) {
        return true;
    }
    /* Ids follow Redis's wall clock. If that went back, we would wait for entries in vain. */
    if (outbox->answered > outbox->seen && stream_id_compare(id, cluster->inbox.read_until) <= 0) {
        sync_restart(sync, "it has lost recent writes, which the brokers now restore", 0);
    } else if (sync->phase == PHASE_FULL && !cluster->is_full &&
               cluster->rooms->clock.now >= sync->since + FULL_HOLD) {
        go_live(cluster);
    }
    return true;
}

void cluster_receive(struct cluster *cluster, struct message *messages)
{
    struct sync *sync = &cluster->sync;
    for (struct message *message = messages, *next; message; message = next) {
        next = message->next;
        struct reader reply = reader_of(buffer_bytes(&message->body));
        int command = sync_receive(sync, message);
        if (command == COMMAND_SCAN || command == COMMAND_READ) {
            inbox_take(&cluster->inbox, message);
            continue;
        }
        if (command == COMMAND_TIME &&
            sync_check_reply(sync, identity_learn_time(&cluster->identity, reply))) {
            resume(cluster);
        } else if (command == COMMAND_FIRST) {
            sync_enter(sync, PHASE_LOADING);
            inbox_begin_scan(&cluster->inbox, reply);
        } else if (command == COMMAND_APPEND) {
            sync_check_reply(sync, take_append_reply(cluster, reply));
        } else if (command == COMMAND_SAVE) {
            if (snapshots_finish_call(&cluster->snapshots, wire_read_number(&reply) == 1)) {
                cluster->sent_at_save = cluster->outbox.sent;
            }
        } else if (command == COMMAND_RELEASE) {
            cluster->awaits_release = false;
        }
        message_free(message);
    }
}

struct message *cluster_take_command(struct cluster *cluster)
{
    return sync_take_command(&cluster->sync);
}

static void note_peer_batch(struct cluster *cluster)
{
    const struct batch_header *batch = &cluster->inbox.batch;
    /* While replaying, an entry's age matters. After that, it has only been on its way. */
    nanos age = cluster_is_live(cluster) ? 0 : cluster->inbox.lag;
    size_t before = cluster->peers.count;
    peers_note(&cluster->peers, batch, cluster->rooms->clock.now - age);
    if (cluster->peers.count > before) {
        outbox_hurry(&cluster->outbox, BATCH_PERIOD); /* so that it learns the cluster's time */
    }
    identity_note_peer(&cluster->identity, batch->run_id);
}

static void note_own_batch(struct cluster *cluster)
{
    if (outbox_note_seen(&cluster->outbox)) {
        if (cluster->is_full || cluster->was_refused) {
            sync_enter(&cluster->sync, PHASE_FULL);
            cluster->was_refused = false;
            cluster->walk = NO_WALK;
        } else {
            go_live(cluster);
        }
        snapshots_resume(&cluster->snapshots);
    } else if (cluster->sync.phase == PHASE_FULL && cluster->walk == NO_WALK &&
               !cluster->inbox.items.left) {
        cluster->walk = 0; /* each heartbeat starts a walk that shrinks the rooms */
    }
}

static void read_stream(struct cluster *cluster)
{
    struct inbox *inbox = &cluster->inbox;
    if (!inbox->items.left && !inbox->strings.left) {
        inbox_read_on(inbox);
    } else if (!inbox->items.left && inbox_open_entry(inbox)) {
        (inbox_batch_is_ours(inbox) ? note_own_batch : note_peer_batch)(cluster);
    }
    for (int i = 0; i < 4 && inbox->items.left && cluster->sync.phase != PHASE_WAITING; i++) {
        struct item item;
        if (inbox_read_item(inbox, &item)) {
            serve_item(&cluster->rounds, &item);
        }
    }
}

static nanos session_time(const struct cluster *cluster)
{
    const struct sync *sync = &cluster->sync;
    if (sync->phase == PHASE_WAITING) {
        return sync->number ? sync->retry_at : NEVER;
    }
    if (sync->phase >= PHASE_LOADING && cluster->inbox.reply) {
        return 0;
    }
    nanos since = sync->phase >= PHASE_REPLAYING ? outbox_stuck_since(&cluster->outbox) : NEVER;
    return since == NEVER ? NEVER : since + MAX_STUCK;
}

static void session_step(struct cluster *cluster)
{
    struct sync *sync = &cluster->sync;
    struct inbox *inbox = &cluster->inbox;
    if (sync->phase == PHASE_WAITING) {
        sync_enter(sync, PHASE_TIMING);
        command_time(sync, identity_wants_released_id(&cluster->identity));
    } else if (!inbox->reply) {
        sync_restart(sync, "its Stream does not show what this broker wrote", 0);
    } else if (sync->phase != PHASE_LOADING) {
        read_stream(cluster);
    } else if (inbox->strings.left) {
        struct bytes topic = read_sized(&inbox->strings);
        serve_snapshot(&cluster->rounds, topic, read_sized(&inbox->strings));
    } else if (!inbox_scan_on(inbox)) {
        replay(cluster);
    }
}

static void visit_room(void *context, struct table_entry *entry)
{
    struct cluster *cluster = context;
    struct room *room = (struct room *)entry;
    if (cluster->outbox.is_leaving) {
        if (room->unshared_since && serve_prepare(&cluster->rounds, room)) {
            round_offer(&cluster->rounds, room);
        }
    } else if (cluster_is_live(cluster)) {
        serve_room(&cluster->rounds, room);
    } else if (cluster->sync.phase == PHASE_FULL) {
        sync_check_memory(&cluster->sync, serve_shrink(&cluster->rounds, room));
    }
}

static void correct_presence(void *context, struct table_entry *entry)
{
    struct cluster *cluster = context;
    struct room *room = (struct room *)entry;
    if (!cluster_rebind(cluster, room)) {
        room->has_stale_presence = true;
    } else if (room->rule && room->rule->presence_fields.count && room_exists(room)) {
        room->has_stale_presence = true; /* so that a failure is made up for before its frame */
        bool changed = false;
        if (serve_prepare(&cluster->rounds, room) &&
            (!presence_correct(cluster->rooms, room, &changed) || changed)) {
            cluster_changed(cluster, room, false);
        }
    }
}

static void walk_on(struct cluster *cluster, size_t *cursor, int buckets,
                    void (*visit)(void *context, struct table_entry *entry))
{
    while (buckets-- && *cursor != NO_WALK) {
        if (!table_step(&cluster->rooms->table, cursor, visit, cluster)) {
            *cursor = NO_WALK;
        }
    }
}

static nanos walk_time(const struct cluster *cluster)
{
    bool is_walking = cluster->sync.phase >= PHASE_FULL && cluster->walk != NO_WALK;
    return is_walking && !outbox_is_full(&cluster->outbox) ? 0 : NEVER;
}

static nanos presence_time(const struct cluster *cluster)
{
    return cluster->presence_walk == NO_WALK ? NEVER : cluster->sync.paused_until;
}

static bool leaving_step(struct cluster *cluster)
{
    if (cluster->sync.phase <= PHASE_TIMING || cluster->said_goodbye) {
        return false;
    }
    if (cluster->walk != NO_WALK) {
        walk_on(cluster, &cluster->walk, 1, visit_room);
        return true;
    }
    outbox_flush(&cluster->outbox, BATCH_LEAVING);
    cluster->said_goodbye = true;
    uint64_t id =
        identity_id_to_release(&cluster->identity, cluster->inbox.progress_at - cluster->inbox.lag);
    if (id) {
        cluster->awaits_release = true;
        command_release(&cluster->sync, id);
    }
    return true;
}

static nanos work_time(const struct cluster *cluster)
{
    nanos at = earlier(session_time(cluster), outbox_flush_time(&cluster->outbox));
    at = earlier(at, snapshots_wake_time(&cluster->snapshots));
    return earlier(at, earlier(presence_time(cluster), walk_time(cluster)));
}

bool cluster_step(struct cluster *cluster)
{
    if (cluster->outbox.is_leaving) {
        return leaving_step(cluster);
    }
    const struct inbox *inbox = &cluster->inbox;
    nanos now = cluster->rooms->clock.now;
    bool has_work = work_time(cluster) <= now;
    if (session_time(cluster) <= now) {
        session_step(cluster);
    }
    peers_drop_silent(&cluster->peers);
    if (cluster->peers.has_lost_one) {
        cluster->peers.has_lost_one = false;
        cluster->presence_walk = 0;
        has_work = true;
    }
    if (presence_time(cluster) <= now) {
        walk_on(cluster, &cluster->presence_walk, 16, correct_presence);
    }
    if (snapshots_wake_time(&cluster->snapshots) <= now) {
        snapshots_step(&cluster->snapshots);
    }
    if (walk_time(cluster) <= now) {
        walk_on(cluster, &cluster->walk, 1, visit_room);
    } else if (cluster->walk == NO_WALK && cluster_is_live(cluster)) {
        identity_note_in_step(&cluster->identity, inbox->progress_at - inbox->lag,
                              inbox->progress_at);
    }
    if (outbox_flush_time(&cluster->outbox) <= now) {
        outbox_flush(&cluster->outbox, 0);
    }
    return has_work;
}

nanos cluster_wake_time(const struct cluster *cluster)
{
    return earlier(work_time(cluster), cluster->peers.count ? cluster->peers.check_at : NEVER);
}

nanos cluster_holds_frames_until(const struct cluster *cluster)
{
    return cluster->sync.paused_until;
}

void cluster_leave(struct cluster *cluster)
{
    /* After a long absence only a full rejoin can tell what is still wanted. */
    stamp left_at = cluster->rooms->identity.last_in_cluster;
    bool may_be_stale = left_at && hlc_read(&cluster->rooms->clock) - left_at > DELETION_MEMORY;
    if (!cluster->outbox.is_leaving) {
        cluster->outbox.is_leaving = true;
        cluster->walk = may_be_stale ? NO_WALK : 0;
    }
}

bool cluster_has_left(const struct cluster *cluster)
{
    bool is_answered = !cluster->awaits_release && cluster->outbox.answered == cluster->outbox.sent;
    return cluster->sync.phase == PHASE_WAITING || (cluster->said_goodbye && is_answered);
}

bool cluster_is_live(const struct cluster *cluster)
{
    return sync_is_live(&cluster->sync);
}

size_t cluster_node_count(const struct cluster *cluster)
{
    return 1 + cluster->peers.count;
}
