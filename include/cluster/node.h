/* One broker's side of the cluster, shared by the files of cluster/ and by nobody else.
 *
 *   pacer.c    when a room offers, claims, or gives up on Redis and sends by itself
 *   outbox.c   gathers offers and claims into batches
 *   session.c  connects, loads the snapshots, and notices when Redis lost something
 *   stream.c   follows the Stream from entry to entry
 *   items.c    acts on the offers and claims in them, and sends the frames
 *   replica.c  keeps what the Stream said apart from what only this broker knows
 *   rejoin.c   brings a room back in step after an outage
 *   ages.c     how long ago a room was updated, on any broker
 *   full.c     what is still shared while Redis is full
 *   peers.c    who else is alive
 *   lineage.c  when this run takes over the counts of earlier ones
 *   tidy.c     snapshots rooms and trims the Stream
 *
 * The broker's thread.
 */
#pragma once

#include "cluster/cluster.h"
#include "cluster/commands.h"

#include <sys/queue.h>

#define HEARTBEAT_PERIOD SECOND
/* Being woken for a batch costs Redis more than many rooms in it do. */
#define BATCH_PERIOD (10 * MILLISECOND)
/* After an outage, others need time to offer the updates that keep a room from expiring. */
#define EXPIRY_HOLD (6 * SECOND)

/* The most deletions of members that a room is sure to remember. */
#define KEPT_TOMBSTONES 10000

TAILQ_HEAD(replicas, replica);

/* How far this broker has come with a room since its last frame. pacer.c draws it. */
struct round {
    bool is_bystander : 1; /* another broker offered first */
    bool has_offered : 1;
    bool has_offered_late : 1;
    bool has_claimed : 1;
};

struct replica {
    struct state state; /* what the Stream said */
    struct agreed agreed;
    struct stream_id snapshot_position;
    uint32_t history; /* the `history` that these belong to */
    uint32_t session; /* the session in which the room last rejoined */

    struct room *room;
    struct replicas *list; /* of tidy.c, or NULL */
    TAILQ_ENTRY(replica) link;

    bool has_cluster_time : 1; /* stamps from before this broker knew it have been moved */
    bool is_ahead : 1;         /* we sent a frame that the Stream may not cover... */
    bool has_demanded : 1;     /* ...and have asked for a shared one to follow it */
    bool has_missed_frame : 1; /* and rejoins once the Stream has been read up to the present */
    bool was_written : 1;      /* by this broker, so it may know of an update that others do not */
    bool needs_offer : 1;
    bool is_urgent : 1;
    struct round round;
};

enum phase {
    PHASE_WAITING,   /* for a connection, or to try again */
    PHASE_TIMING,    /* asked for Redis's time */
    PHASE_LOCATING,  /* asked where the Stream begins */
    PHASE_LOADING,   /* reading snapshots */
    PHASE_REPLAYING, /* reading the Stream up to the present */
    PHASE_FULL,      /* reading and tidying, until Redis has memory again */
    PHASE_LIVE,
};

#define MAX_UNSEEN_BATCHES 128

struct outbox {
    struct buffer items;
    struct claims claims;
    size_t item_count;
    nanos flushed_at;
    uint64_t sent;     /* serials: of the last batch sent, */
    uint64_t answered; /* of the last that Redis answered, */
    uint64_t seen;     /* and of the last that came back in the Stream */
    uint64_t bytes_sent;
    struct {
        nanos sent_at;
        uint64_t bytes_before;
    } unseen[MAX_UNSEEN_BATCHES];
    nanos round_trip;
    nanos last_sample;
};

/* A reply that is being worked through, a room at a time. */
struct inbox {
    struct message *reply;
    struct bytes lead; /* its first string: the scan's cursor, or the Stream's key */
    struct reader strings;
    /* Within an entry of the Stream: */
    struct batch_header batch;
    struct reader items;
    struct reader wins;
    nanos progress_at;
    nanos lag; /* how old the last entry was when it was read */
};

struct peer {
    uint64_t writer;
    nanos seen_at;
    bool is_older;       /* it runs 0.1.0 */
    nanos loading_since; /* 0: it is not */
};

struct tidy {
    struct replicas unsaved;
    struct replicas saving;
    size_t unsaved_count;
    size_t left_in_pass;
    bool in_pass;
    bool awaits_reply;
    nanos next_at;
    struct stream_id mark; /* the position a period ago, which is where the next pass trims */
    struct stream_id trim_to;
    struct snapshots snapshots;
};

struct cluster {
    struct rooms *rooms;
    struct frames *frames;
    nanos paused_until;     /* no room is served before then */
    size_t presence_cursor; /* of a walk through the rooms; SIZE_MAX: none */
    const char *prefix;
    enum phase phase;
    nanos retry_at;
    uint64_t connection;         /* 0: none */
    uint32_t session;            /* rises with each attempt to get in step */
    uint32_t history;            /* rises each time the replicas start from nothing */
    uint64_t history_began;      /* serials of our first batch in this history, */
    uint64_t replay_ends;        /* and of the one whose return ends the replay */
    nanos replay_lag;            /* how long the last such batch took */
    bool is_loaded;              /* the replicas are whole up to `position` */
    struct stream_id position;   /* the last entry of the chain that was acted on */
    uint64_t position_clock;     /* its batch's, in microseconds; 0 if unknown */
    struct stream_id read_until; /* the last entry read, a stranger's too */
    size_t scan_count;
    struct stream_id last_gap;
    struct stream_id last_gap_after;

    bool knows_time;
    stamp provisional_after;
    stamp provisional_from;
    stamp provisional_shift;
    uint64_t provisional_writer;
    stamp redis_offset; /* from monotonic time to Redis's */
    nanos stream_born;
    stamp steady_since; /* the cluster's clock has not jumped since then */
    nanos load_offset;  /* `clock_offset` when reading the snapshots began */

    nanos full_since;

    unsigned live_count;
    bool was_away_long;
    nanos live_since;
    size_t walk_cursor; /* through the rooms, to rejoin or to leave; SIZE_MAX: none */
    bool is_leaving;
    bool said_goodbye;
    bool awaits_bequest;
    bool is_full;     /* Redis said so at the last append */
    bool was_refused; /* Redis refused a batch, and there has been no PHASE_FULL since */

    struct outbox outbox;
    struct inbox inbox;
    struct tidy tidy;
    struct buffer peers; /* of struct peer */
    nanos peers_checked_at;
    struct message *first_command;
    struct message *last_command;

    char address[256];
    char logged_state[512];
    nanos complained_at[WIRE_UNKNOWN_FORMAT + 1];
    struct buffer blob, difference; /* scratch */
};

/* Whether the room's own state may have more than its replica. */
static inline bool room_is_apart(const struct room *room)
{
    return room->pending || room->state.root != room->replica->state.root;
}

/* Whether the session is live and the room has rejoined in it. */
static inline bool room_is_in_step(const struct cluster *cluster, const struct room *room)
{
    return cluster_is_live(cluster) && room->replica->session == cluster->session;
}

/* session.c */
void session_receive(struct cluster *cluster, struct message *message);
bool session_step(struct cluster *cluster);
nanos session_wake_time(const struct cluster *cluster);
/* Starts over. `reload` is for when the replicas can no longer be trusted. */
void session_restart(struct cluster *cluster, const char *cause, bool reload, nanos delay);
void session_out_of_memory(struct cluster *cluster);
/* The batch that was to end the replay has come back. */
void session_end_replay(struct cluster *cluster);
/* A command's body is written between these two. The first gives NULL without memory. */
struct message *session_begin_command(struct cluster *cluster, enum command command);
void session_post(struct cluster *cluster, struct message *command);
void session_read_on(struct cluster *cluster);
/* Logs a blob that is skipped, but not too often. */
void session_complain(struct cluster *cluster, const char *what, enum wire_result result);

/* outbox.c */
void outbox_reset(struct cluster *cluster);
void outbox_add(struct cluster *cluster, const struct item *item);
void outbox_flush(struct cluster *cluster, unsigned flags);
nanos outbox_flush_time(const struct cluster *cluster);
void outbox_note_answer(struct cluster *cluster);
void outbox_note_seen(struct cluster *cluster, uint64_t serial);
bool outbox_is_full(const struct cluster *cluster);
/* How long past a deadline to wait for Redis, and since when Redis has owed us and not moved. */
nanos outbox_patience(const struct cluster *cluster);
nanos outbox_stuck_since(const struct cluster *cluster);

/* stream.c and items.c: each acts on the next piece of the inbox's reply. */
void stream_step(struct cluster *cluster);
void items_take_next(struct cluster *cluster);
void items_take_snapshot(struct cluster *cluster);

/* replica.c. These return false or NULL when out of memory. */
/* Call first: catches the room up with a new history and with the cluster's time. */
bool replica_refresh(struct cluster *cluster, struct room *room);
void replica_free(struct cluster *cluster, struct room *room);
bool replica_join(struct cluster *cluster, struct room *room, struct bytes change, bool *gained);
/* Writes what the replica lacks to `cluster->difference`. If that is nothing, they become one. */
bool replica_compare(struct cluster *cluster, struct room *room, stamp forget_until);
/* Makes the room's own state the replica plus `cluster->difference`. */
bool replica_rebase(struct cluster *cluster, struct room *room);
/* Drops tombstones that are an hour old, and `at_frame` those beyond the newest KEPT_TOMBSTONES. */
void replica_purge(struct cluster *cluster, struct room *room, bool at_frame);
nanos replica_purge_time(const struct cluster *cluster, const struct room *room);

/* ages.c. The first two come before the change is joined. False when out of memory. */
void ages_hear_snapshot(struct cluster *cluster, struct room *room, struct bytes state);
/* For an offer, or an event in a room that expires. */
bool ages_hear(struct cluster *cluster, struct room *room, const struct item *item);
bool ages_is_report(const struct item *offer);
/* Sends a report if this broker knows of a later update than the Stream does. */
void ages_report(struct cluster *cluster, struct room *room);

/* full.c. False when out of memory. */
bool full_shrink(struct cluster *cluster, struct room *room);

/* rejoin.c */
/* Refreshes the room and, once in each live session, settles it with the cluster. */
bool rejoin(struct cluster *cluster, struct room *room);

/* Has a room that missed a frame rejoin once more, when the time is right. */
void rejoin_if_behind(struct cluster *cluster, struct room *room);

/* pacer.c */
void pacer_offer(struct cluster *cluster, struct room *room);
/* Offers `cluster->difference` outside the room's round. */
void pacer_offer_aside(struct cluster *cluster, struct room *room);
/* Begins the wait for the next frame. `due` may be 0. */
void pacer_new_round(struct cluster *cluster, struct room *room, nanos due);
/* When the offers that wait in the Stream are due. */
nanos pacer_agreed_due(const struct cluster *cluster, const struct room *room);
void pacer_send_alone(struct cluster *cluster, struct room *room);

/* peers.c */
void peers_note(struct cluster *cluster, const struct batch_header *batch);
void peers_check(struct cluster *cluster);
bool peers_include(const struct cluster *cluster, uint64_t writer);
size_t peers_count(const struct cluster *cluster);
bool peers_leave_tidying_to_us(const struct cluster *cluster);
bool peers_are_loading(const struct cluster *cluster);

/* lineage.c */
/* Whether to ask Redis for one; and at first contact, with its answer, which may be empty. */
bool lineage_is_wanted(const struct cluster *cluster);
void lineage_join(struct cluster *cluster, struct bytes bequest);
void lineage_note_peer(struct cluster *cluster, uint64_t writer);
/* Call once all rooms have rejoined. It does nothing until the time is right. */
void lineage_take_over(struct cluster *cluster);
/* What a broker that stops can leave to another, or 0. */
uint64_t lineage_bequest(const struct cluster *cluster);

/* tidy.c */
void tidy_note_change(struct cluster *cluster, struct room *room);
void tidy_unlist(struct cluster *cluster, struct replica *replica);
bool tidy_step(struct cluster *cluster);
nanos tidy_wake_time(const struct cluster *cluster);
/* With the reply to a tidy call, or false when none will come. */
void tidy_finish_call(struct cluster *cluster, bool succeeded);
