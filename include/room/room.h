/* One state topic. The table in room/rooms.h owns it. There can be millions, so mind the size.
 * Times are monotonic, and 0 is "none". The broker's thread. */
#pragma once

#include "base/table.h"
#include "config/block.h"
#include "state/state.h"

#include <sys/queue.h>

/* What has gone out on a topic, and when the next frame is to. */
struct output {
    nanos due;
    nanos last_frame;
    uint64_t seq;        /* of the last frame; 0 if that was empty */
    uint64_t frame_hash; /* of the last frame */
    uint32_t timer;      /* when it next needs attention (base/timers.h) */
    bool unsent : 1;     /* the state has more than the last frame */
    bool must_send : 1;  /* even if unchanged */
    bool restored : 1;   /* from the store or under new rules, and not published since */
};

/* What the whole state is. Updates that wait in the pending log never change this. */
enum content {
    CONTENT_NONE, /* the room does not exist */
    CONTENT_BYTES,
    CONTENT_OBJECT_BYTES, /* bytes that start with `{` */
    CONTENT_MEMBERS,
};

struct room {
    struct table_entry entry;
    struct pending_log *pending; /* updates that `state` lacks so far, or NULL */
    uint32_t pending_size; /* these two are here, so that an update need not wait for the log */
    uint8_t pending_kind;
    uint8_t content;
    bool unsaved : 1;            /* on the recorder's list */
    bool has_stale_presence : 1; /* to be corrected before it is shown */
    bool generation : 1;         /* of the config that it points into (output/rebind.h) */
    bool has_tally : 1;
    const struct room_rule *rule; /* NULL: no block produces it, so it is kept but not served */
    union {
        uint64_t word;
        struct tally *tally;
    } activity; /* room/activity.h */
    struct state state;
    nanos last_update;    /* on any broker; may be late but never early, as expiry counts from it */
    stamp unshared_since; /* the oldest write of ours that a cluster may lack */
    struct output output;

    struct replica *replica; /* the cluster's own, or NULL */
    struct room *next_unsaved;
    struct client *last_writer; /* only with `unchanged skip` */
    LIST_HEAD(, presence_group) groups;
    char topic[];
};

static inline struct bytes room_topic(const struct room *room)
{
    return (struct bytes){room->topic, room->entry.key_size};
}

static inline bool room_exists(const struct room *room)
{
    return room->content != CONTENT_NONE;
}
