#include "cluster/node.h"

#define MAX_SILENCE (6 * SECOND)
/* A broker that never finishes loading must not keep the Stream from being trimmed for ever. */
#define MAX_LOADING (5 * MINUTE)

static struct peer *all_peers(const struct cluster *cluster)
{
    return (void *)cluster->peers.data;
}

size_t peers_count(const struct cluster *cluster)
{
    return cluster->peers.size / sizeof(struct peer);
}

static struct peer *find(const struct cluster *cluster, uint64_t writer)
{
    for (size_t i = 0; i < peers_count(cluster); i++) {
        if (all_peers(cluster)[i].writer == writer) {
            return &all_peers(cluster)[i];
        }
    }
    return NULL;
}

bool peers_include(const struct cluster *cluster, uint64_t writer)
{
    return find(cluster, writer);
}

static void remove_peer(struct cluster *cluster, struct peer *peer)
{
    *peer = all_peers(cluster)[peers_count(cluster) - 1];
    cluster->peers.size -= sizeof *peer;
    cluster->presence_cursor = 0;
    cluster->rooms->has_older_peer = false;
    for (size_t i = 0; i < peers_count(cluster); i++) {
        cluster->rooms->has_older_peer |= all_peers(cluster)[i].is_older;
    }
}

void peers_note(struct cluster *cluster, const struct batch_header *batch)
{
    struct rooms *rooms = cluster->rooms;
    /* While replaying, an entry's age matters. After that, it has only been on its way. */
    nanos seen_at =
        cluster_is_live(cluster) ? rooms->clock.now : batch->clock - rooms->clock.offset;
    struct peer *peer = find(cluster, batch->writer);
    if (batch->flags & BATCH_LEAVING) {
        if (peer) {
            remove_peer(cluster, peer);
        }
        return;
    }
    if (!peer) {
        if (rooms->clock.now - seen_at > MAX_SILENCE ||
            !buffer_reserve(&cluster->peers, sizeof *peer)) {
            return;
        }
        peer = &all_peers(cluster)[peers_count(cluster)];
        cluster->peers.size += sizeof *peer;
        *peer = (struct peer){.writer = batch->writer,
                              .is_older = !(batch->flags & BATCH_KNOWS_OWN_VALUES)};
        rooms->has_older_peer |= peer->is_older;
        /* Answer soon, so that a newcomer learns the cluster's time. */
        cluster->outbox.flushed_at =
            earlier(cluster->outbox.flushed_at, rooms->clock.now + BATCH_PERIOD - HEARTBEAT_PERIOD);
    }
    peer->seen_at = later(peer->seen_at, seen_at);
    if (!(batch->flags & BATCH_LOADING)) {
        peer->loading_since = 0;
    } else if (!peer->loading_since) {
        peer->loading_since = rooms->clock.now;
    }
}

void peers_check(struct cluster *cluster)
{
    nanos now = cluster->rooms->clock.now;
    if (now < cluster->peers_checked_at + HEARTBEAT_PERIOD / 2) {
        return;
    }
    cluster->peers_checked_at = now;
    for (size_t i = peers_count(cluster); i-- > 0;) {
        if (now - all_peers(cluster)[i].seen_at > MAX_SILENCE) {
            remove_peer(cluster, &all_peers(cluster)[i]);
        }
    }
}

bool peers_leave_tidying_to_us(const struct cluster *cluster)
{
    for (size_t i = 0; i < peers_count(cluster); i++) {
        const struct peer *peer = &all_peers(cluster)[i];
        if (peer->writer < cluster->rooms->identity.author.run_id && !peer->loading_since) {
            return false;
        }
    }
    return true;
}

bool peers_are_loading(const struct cluster *cluster)
{
    for (size_t i = 0; i < peers_count(cluster); i++) {
        nanos since = all_peers(cluster)[i].loading_since;
        if (since && cluster->rooms->clock.now - since < MAX_LOADING) {
            return true;
        }
    }
    return false;
}
