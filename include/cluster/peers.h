/* The other brokers that are alive, as their batches tell. It keeps `rooms->has_older_peer` up to
 * date, and logs when their rules differ from ours. The broker's thread. */
#pragma once

#include "cluster/wire.h"
#include "room/rooms.h"

struct peers {
    struct rooms *rooms;
    LIST_HEAD(, peer) list;
    size_t count;
    bool has_lost_one;     /* since the caller last cleared this */
    bool has_logged_rules; /* that they differ */
    nanos check_at;        /* when peers_drop_silent is next due */
};

/* This broker's part in saving snapshots. */
struct saving_duty {
    bool saves; /* it has the least run id of those that are not loading */
    bool trims; /* nobody is loading, and so needs the Stream's old entries */
};

void peers_fini(struct peers *peers);
void peers_note(struct peers *peers, const struct batch_header *batch, nanos seen_at);
void peers_drop_silent(struct peers *peers);
/* For `rooms->is_alive`. */
bool peers_include(void *peers, uint64_t run_id);
struct saving_duty peers_saving_duty(const struct peers *peers);
