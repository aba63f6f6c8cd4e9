/* One state topic. The table in rooms/rooms.h owns it. The broker's thread. */
#pragma once

#include "base/prefetch.h"
#include "base/table.h"
#include "config/config.h"
#include "state/state.h"

struct client;
struct crowd;
struct row;
struct shared_room;

/* Times are monotonic, and 0 is "none". There can be millions of these, so mind the size. */
struct room {
    struct table_entry entry;
    struct state state;           /* all that this broker knows, but for... */
    struct row *backlog;          /* ...what waits here, which room_open joins; or NULL */
    const struct room_rule *rule; /* NULL: no block produces it, so it is kept but not served */
    struct shared_room *shared;   /* the pacer's own, if it has any */
    struct room *next_unsaved;
    struct client *last_writer; /* only with `unchanged skip` */
    struct crowd *crowd;        /* the one that was used last, or NULL */
    nanos due;
    nanos last_frame;
    nanos last_update;    /* on any broker; may be late but never early, as expiry counts from it */
    stamp unshared_since; /* the oldest write of ours that a cluster may lack */
    uint64_t seq;         /* of the last frame; 0 if that was empty */
    uint64_t frame_hash;  /* of the last frame */
    uint32_t queue_place; /* counted from 1 */
    uint16_t open_place;  /* counted from 1 */
    bool exists : 1;
    bool unsent : 1;    /* the state has more than the last frame */
    bool must_send : 1; /* even if unchanged */
    bool restored : 1;  /* from the store, and not published since */
    bool unsaved : 1;   /* on the store's list */
    bool unsettled : 1; /* its presence needs checking */
    char topic[];
};

/* What an update will need. */
PREFETCHER void room_prefetch(const struct room *room)
{
    prefetch_lines(room->backlog ? room->backlog : room->state.data, 3);
    prefetch_lines(room->crowd, 2);
}

static inline void room_note_write(struct room *room, struct change_header header, bool is_own)
{
    room->unsent = true;
    if (is_own && !room->unshared_since) {
        room->unshared_since = header.newest;
    }
}

static inline struct bytes room_topic(const struct room *room)
{
    return (struct bytes){room->topic, room->entry.key_size};
}
