/* The core as the broker's edge drives it, but on a stepped clock and with its frames recorded.
 * The rig's own allocations never fail, whatever failing_malloc.h is told. One thread. */
#pragma once

#include "engine/engine.h"

/* The time of day at which a core starts. */
#define CORE_EPOCH (1800000000 * SECOND)

/* Inputs under live/NAME/ for each fold, all feeding the room live/NAME. */
#define LIVE_BLOCKS                                                                                \
    "state_topic live/{1}\n"                                                                       \
    "room live/+/info\n"                                                                           \
    "room live/+/song\nfield /song\nfold last\n"                                                   \
    "room live/+/like\nfield /likes\nfold count\n"                                                 \
    "room live/+/tip\nfield /tips\nfold sum\n"                                                     \
    "room live/+/chat\nfield /chat\nfold recent\nkeep 3\n"                                         \
    "room live/+/here\nfield /viewers\nfold presence\n"

struct sent_frame {
    nanos at; /* since the start */
    char *topic;
    char *payload; /* with a NUL after it */
    size_t size;
    uint64_t seq;
    int qos;
    bool retain;
};

struct core {
    struct config *config;
    struct config *old_config; /* before the last reload */
    struct engine *engine;
    struct rooms *rooms;         /* the engine's; its clock is the stepped one */
    void (*write_journal)(void); /* if set, it takes the records instead of core_journal */
    struct buffer journal;
    struct sent_frame *frames;
    size_t frame_count;
    int publishes_to_fail;
    struct problem cause;    /* of the last refusal */
    struct problem last_log; /* the last line */
    struct buffer shown;
};

struct publish {
    const char *topic;
    struct bytes payload;
    bool retained;
    unsigned client; /* any number below 10,000 */
    bool at_qos_0;
};

/* `options` has one "NAME VALUE" a line, and must be accepted. */
struct core *core_new(const char *options);

/* The same with another id and time of day. Its rooms act as in a cluster, and send no frames. */
struct core *core_new_peer(const char *options, uint64_t run_id, stamp clock);

/* The same with a rules file that holds `rules`. */
struct core *core_new_with_rules(const char *rules);
/* `rules` must be accepted. It first finishes the reload before. No room is rebound yet. */
void core_reload(struct core *core, const char *rules);

/* Takes NULL. */
void core_free(struct core *core);

/* Does all that is due up to this time since the start, each thing exactly when it is due. */
void core_run_until(struct core *core, nanos time);
void core_run_for(struct core *core, nanos duration);

/* The topic must be a block's. False if the update is refused. */
bool core_publish(struct core *core, struct publish publish);
void core_disconnect(struct core *core, unsigned client);

/* What a frame of the room would hold now, with a NUL after it. Valid until the next call. */
struct bytes core_state(struct core *core, const char *topic);

/* All records so far, those in memory included. The caller may rewind the buffer. */
struct buffer *core_journal(struct core *core);

/* NULL if the room has sent none. */
const struct sent_frame *core_last_frame(const struct core *core, const char *topic);
