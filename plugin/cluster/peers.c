#include "cluster/peers.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_SILENCE (6 * SECOND)
#define CHECK_PERIOD (500 * MILLISECOND)
/* A broker that never finishes loading must not keep the Stream from being trimmed for ever. */
#define MAX_LOADING (5 * MINUTE)
/* Time to reload one broker after another. */
#define RULES_PATIENCE (3 * SECOND)

struct peer {
    LIST_ENTRY(peer) link;
    uint64_t run_id;
    nanos seen_at;
    nanos loading_since;     /* 0: it is not */
    nanos other_rules_since; /* 0: it has ours, or does not say */
    bool is_older;           /* it runs 0.1.0 */
};

static struct peer *find(const struct peers *peers, uint64_t run_id)
{
    struct peer *peer = LIST_FIRST(&peers->list);
    while (peer && peer->run_id != run_id) {
        peer = LIST_NEXT(peer, link);
    }
    return peer;
}

bool peers_include(void *peers, uint64_t run_id)
{
    return find(peers, run_id);
}

/* Drops the peers last seen before `time`. */
static void drop(struct peers *peers, nanos time)
{
    peers->rooms->has_older_peer = false;
    for (struct peer *peer = LIST_FIRST(&peers->list), *next; peer; peer = next) {
        next = LIST_NEXT(peer, link);
        if (peer->seen_at < time) {
            LIST_REMOVE(peer, link);
            free(peer);
            peers->count--;
            peers->has_lost_one = true;
        } else {
            peers->rooms->has_older_peer |= peer->is_older;
        }
    }
}

void peers_fini(struct peers *peers)
{
    drop(peers, NEVER);
}

void peers_drop_silent(struct peers *peers)
{
    nanos now = peers->rooms->clock.now;
    if (now >= peers->check_at) {
        peers->check_at = now + CHECK_PERIOD;
        drop(peers, now - MAX_SILENCE);
    }
}

static void log_if_rules_agree(struct peers *peers)
{
    for (const struct peer *peer = LIST_FIRST(&peers->list); peer; peer = LIST_NEXT(peer, link)) {
        if (peer->other_rules_since) {
            return;
        }
    }
    peers->has_logged_rules = false;
    log_printf(peers->rooms->log, SEVERITY_NOTICE,
               "the cluster's brokers have the same rules again");
}

static void compare_rules(struct peers *peers, struct peer *peer, uint64_t theirs)
{
    const struct rooms *rooms = peers->rooms;
    uint64_t ours = rooms->config->rules_hash;
    if (!theirs || theirs == ours) {
        peer->other_rules_since = 0;
        if (peers->has_logged_rules) {
            log_if_rules_agree(peers);
        }
    } else if (!peer->other_rules_since) {
        peer->other_rules_since = rooms->clock.now;
    } else if (!peers->has_logged_rules &&
               peer->seen_at - peer->other_rules_since >= RULES_PATIENCE) {
        peers->has_logged_rules = true;
        log_printf(
            rooms->log, SEVERITY_WARNING,
            "the rules differ within the cluster: this broker's have the checksum %016" PRIx64
            ", another's %016" PRIx64,
            ours, theirs);
    }
}

void peers_note(struct peers *peers, const struct batch_header *batch, nanos seen_at)
{
    nanos now = peers->rooms->clock.now;
    struct peer *peer = find(peers, batch->run_id);
    if (batch->flags & BATCH_LEAVING) {
        if (peer) {
            peer->seen_at = -NEVER;
            drop(peers, 1 - NEVER);
        }
        return;
    }
    if (!peer) {
        peer = now - seen_at > MAX_SILENCE ? NULL : calloc(1, sizeof *peer);
        if (!peer) {
            return;
        }
        peer->run_id = batch->run_id;
        peer->is_older = !(batch->flags & BATCH_KNOWS_OWN_VALUES);
        peers->rooms->has_older_peer |= peer->is_older;
        LIST_INSERT_HEAD(&peers->list, peer, link);
        peers->count++;
    }
    peer->seen_at = later(peer->seen_at, seen_at);
    compare_rules(peers, peer, batch->rules_hash);
    if (!(batch->flags & BATCH_LOADING)) {
        peer->loading_since = 0;
    } else if (!peer->loading_since) {
        peer->loading_since = now;
    }
}

struct saving_duty peers_saving_duty(const struct peers *peers)
{
    struct saving_duty duty = {true, true};
    const struct rooms *rooms = peers->rooms;
    for (struct peer *peer = LIST_FIRST(&peers->list); peer; peer = LIST_NEXT(peer, link)) {
        duty.saves &= peer->loading_since || peer->run_id >= rooms->identity.author.run_id;
        duty.trims &= !peer->loading_since || rooms->clock.now - peer->loading_since >= MAX_LOADING;
    }
    return duty;
}
