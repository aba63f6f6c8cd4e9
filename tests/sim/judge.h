/* Holds every frame of a simulated cluster to the promises, as it is sent. What the states should
 * come to is decided by a lone broker that is given the same updates in the order of true time. */
#pragma once

#include "sim/world.h"

enum judged_room {
    ROOM_LIVE,  /* every fold; never deleted, so its numbers only rise */
    ROOM_SCORE, /* a count that is also set */
    ROOM_TREE,  /* nested members and deletions */
    ROOM_LAST,  /* `last` with `unchanged skip` */
    ROOM_ALARM, /* `urgent` and `event` */
    ROOM_BRIEF, /* `expire` and `event`; it may expire later than on the lone broker */
    JUDGED_ROOMS,
};

#define BRIEF_EXPIRY (8 * SECOND)

enum {
    MAX_FRAME = 400,
    MAX_LIKES = 1024,
    MAX_SEQ = 1024
};

struct sighting {
    char payload[MAX_FRAME];
    uint64_t seq;
    nanos at;
    bool may_repeat; /* its broker has restarted since */
    int early_frames;
};

struct judge {
    struct world *world;
    nanos interval;
    bool is_calm;       /* Redis is in reach throughout, so the stricter promises hold */
    bool has_restarted; /* a broker with a store has ended */
    bool may_lose;      /* a broker has ended with updates that it had not stored */
    bool may_reorder;   /* stamps could not be placed in true time */
    bool tree_nests;    /* under `#`, whether `_value` is kept depends on what a broker had seen */
    char failure[3 * MAX_FRAME];

    struct sim_node lone;
    struct sighting expected[JUDGED_ROOMS];
    struct sighting seen[MAX_NODES][JUDGED_ROOMS];
    uint64_t hashes[JUDGED_ROOMS][MAX_SEQ]; /* of the first frame with each seq */
    uint64_t frames;
    int recoveries; /* each may bring one frame early */

    nanos like_times[MAX_LIKES];
    int like_nodes[MAX_LIKES]; /* -1 once that broker has ended */
    long likes;
    long likes_seen[MAX_NODES];
    long version_seen[MAX_NODES];
    nanos updated_at[MAX_NODES]; /* when it last took an update */
    nanos brief_updated_at;      /* the last update or event that all must have heard of */
    nanos started_at[MAX_NODES];
    long events;
    long events_seen[MAX_NODES];
};

void judge_init(struct judge *judge, struct world *world, const char *options, nanos interval);
void judge_fini(struct judge *judge);

/* These act on the world and on the lone broker alike. */
void judge_update(struct judge *judge, int node, int client, const char *topic,
                  const char *payload);
void judge_disconnect(struct judge *judge, int node, int client);
void judge_start(struct judge *judge, int node);
void judge_end(struct judge *judge, int node, bool gracefully);

/* Lets time pass, and checks that nothing has waited too long. */
void judge_wait(struct judge *judge, nanos duration);

/* With every broker running and Redis back: all agree in time, rightly, and then fall silent. */
void judge_finish(struct judge *judge);
