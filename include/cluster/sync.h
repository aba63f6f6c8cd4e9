/* How far this broker is in sync with Redis, and the commands that wait for the link.
 *
 * A session is one attempt to get in step and stay so. cluster.c moves it through the phases. Any
 * module may end it, which only sets PHASE_WAITING: cluster.c clears up when it begins the next.
 * The broker's thread. */
#pragma once

#include "base/message.h"
#include "cluster/wire.h"
#include "room/rooms.h"

enum phase {
    PHASE_WAITING,   /* for a connection, or to try again */
    PHASE_TIMING,    /* asked for Redis's time */
    PHASE_LOCATING,  /* asked where the Stream begins */
    PHASE_LOADING,   /* reading snapshots */
    PHASE_REPLAYING, /* reading the Stream up to the present */
    PHASE_FULL,      /* reading and saving snapshots, until Redis has memory again */
    PHASE_LIVE,
};

struct sync {
    struct rooms *rooms;
    enum phase phase;
    nanos since;          /* in this phase */
    nanos retry_at;       /* when to begin the next session */
    nanos paused_until;   /* a broker that starts serves no room before then */
    uint64_t number;      /* the link's; 0: it is down */
    bool is_cluster_mode; /* of Redis */
    uint32_t session;
    unsigned live_count; /* of sessions that went live */
    bool is_loaded;      /* the replicas are whole up to the inbox's position */
    struct message *first_command, *last_command;
    char address[256];
    char logged_state[512];
    nanos complained_at[WIRE_UNKNOWN_FORMAT + 1];
};

static inline bool sync_is_live(const struct sync *sync)
{
    return sync->phase == PHASE_LIVE;
}

/* Entering PHASE_WAITING ends the session. */
void sync_enter(struct sync *sync, enum phase phase);
/* Ends the session and logs why. The next one begins after `delay`, and reads all rooms again. */
void sync_restart(struct sync *sync, const char *cause, nanos delay);
/* Each restarts unless its condition holds, and returns the condition. */
bool sync_check_memory(struct sync *sync, bool had_memory);
bool sync_check_reply(struct sync *sync, bool makes_sense);
/* Logs a blob that is skipped, but not too often. */
void sync_complain(struct sync *sync, const char *what, enum wire_result result);

/* Takes over `words`, and drops them if the session has ended. `command` is below 16. */
void sync_send(struct sync *sync, int command, bool blocks, struct buffer words);
struct message *sync_take_command(struct sync *sync);
/* Returns the command that a message from the link answers in this session, or else -1. */
int sync_receive(struct sync *sync, const struct message *message);
