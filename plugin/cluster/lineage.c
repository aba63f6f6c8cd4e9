/* Each run of a broker counts in parts of its own: it cannot know at first whether its store is
 * the newest, or the only copy. So that parts do not pile up, runs follow each other in a lineage,
 * and once a run is sure to be the only one left of it, it takes over the parts of the others.
 *
 * A store keeps its lineage. A broker without one leaves it in Redis for the next that starts, as a
 * number: the lineage, plus the second in which it was last taken over. */
#include "cluster/node.h"

#include "state/share.h"

/* By then nothing that an earlier run sent is still on its way. */
#define LAST_ECHO (2 * SECOND)
/* By then a run that is alive has been heard, and the others have offered what Redis lost. */
#define TAKEOVER_HOLD (8 * SECOND)

bool lineage_is_wanted(const struct cluster *cluster)
{
    return !cluster->knows_time && !cluster->rooms->recorder.is_on;
}

/* A takeover drops the lineage's older parts, known to it or not. So ours join only now that their
 * times are true, and only if they are newer than the last one. */
void lineage_join(struct cluster *cluster, struct bytes bequest)
{
    struct rooms *rooms = cluster->rooms;
    stamp started = cluster->provisional_from + cluster->provisional_shift;
    uint64_t number;
    if (wire_parse_number(bequest, &number) && started / SECOND > (int64_t)(number & UINT32_MAX)) {
        rooms->identity.node_id = node_id_of(number);
    }
    cluster->provisional_writer = rooms->identity.author.run_id;
    rooms->identity.author.run_id =
        run_id_on_node(rooms->identity.author.run_id, rooms->identity.node_id);
}

/* Brokers on copies of one store part ways, by the half of their writers that is random. */
void lineage_note_peer(struct cluster *cluster, uint64_t writer)
{
    struct rooms *rooms = cluster->rooms;
    if (node_id_of(writer) == node_id_of(rooms->identity.author.run_id) &&
        cluster_is_live(cluster) && rooms->clock.now > cluster->live_since + LAST_ECHO) {
        rooms->identity.node_id = rooms->identity.author.run_id << 32;
    }
}

static bool is_alone_in_lineage(const struct cluster *cluster)
{
    nanos read_until = cluster->inbox.progress_at - cluster->inbox.lag;
    return cluster_is_live(cluster) && read_until > cluster->live_since + TAKEOVER_HOLD &&
           cluster->rooms->identity.node_id == node_id_of(cluster->rooms->identity.author.run_id);
}

void lineage_take_over(struct cluster *cluster)
{
    struct rooms *rooms = cluster->rooms;
    if (!rooms->identity.author.took_over && is_alone_in_lineage(cluster)) {
        rooms->identity.author.took_over = hlc_next(&rooms->clock);
    }
}

uint64_t lineage_bequest(const struct cluster *cluster)
{
    const struct rooms *rooms = cluster->rooms;
    return !rooms->recorder.is_on && rooms->identity.author.took_over &&
                   is_alone_in_lineage(cluster)
               ? run_id_on_node((uint64_t)(rooms->identity.author.took_over / SECOND),
                                rooms->identity.node_id)
               : 0;
}
