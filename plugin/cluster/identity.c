#include "cluster/identity.h"

#include "cluster/commands.h"
#include "state/share.h"

/* By then nothing that an earlier run sent is still on its way. */
#define LAST_ECHO (2 * SECOND)
/* By then a run that is alive has been heard, and the others have offered what Redis lost. */
#define TAKEOVER_HOLD (8 * SECOND)

void identity_start(struct cluster_identity *self)
{
    self->correction.shift_after = self->rooms->clock.last + 1;
    self->started = hlc_next(&self->rooms->clock);
}

bool identity_wants_released_id(const struct cluster_identity *self)
{
    return !self->knows_time && !self->rooms->recorder.is_on;
}

/* The clock is set, forward or back, and the stamps made so far move with it. After that it only
 * follows the other brokers' clocks, and only forward. */
static void make_first_contact(struct cluster_identity *self, stamp time, struct bytes released_id)
{
    struct hlc *clock = &self->rooms->clock;
    struct identity *ids = &self->rooms->identity;
    struct encoding *correction = &self->correction;
    correction->shift = later(time - hlc_read(clock), correction->shift_after + 1 - self->started);
    clock->offset += correction->shift;
    clock->last += correction->shift;

    /* A takeover drops all older shares of the node, so ours must be newer than the last one. */
    uint64_t number;
    if (wire_parse_number(released_id, &number) &&
        (self->started + correction->shift) / SECOND > (int64_t)(number & UINT32_MAX)) {
        ids->node_id = node_id_of(number);
    }
    correction->old_run_id = ids->author.run_id;
    correction->new_run_id = ids->author.run_id = run_id_on_node(ids->author.run_id, ids->node_id);
}

bool identity_learn_time(struct cluster_identity *self, struct reader reply)
{
    int64_t seconds = wire_read_number(&reply);
    int64_t micros = wire_read_number(&reply);
    stamp last_batch = wire_read_number(&reply) * MICROSECOND;
    if (seconds <= 0 || seconds >= WIRE_STAMP_LIMIT / SECOND - 1 || micros < 0 || micros > 999999) {
        return false;
    }
    stamp time = seconds * SECOND + micros * MICROSECOND;
    if (!self->knows_time) {
        /* Redis's clock may have been set back since the cluster took its time from it. */
        make_first_contact(self, later(time, last_batch), read_sized(&reply));
    }
    self->redis_offset = time - self->rooms->clock.now;
    self->knows_time = true;
    return true;
}

void identity_note_stream(struct cluster_identity *self, struct stream_id born, stamp steady_since)
{
    self->steady_since = steady_since;
    self->stream_born = (nanos)(born.time % (uint64_t)(STAMP_LIMIT / MILLISECOND)) * MILLISECOND -
                        self->redis_offset;
}

/* Of brokers on copies of one store, each takes a new node id: the random half of its run id. */
void identity_note_peer(struct cluster_identity *self, uint64_t run_id)
{
    struct identity *ids = &self->rooms->identity;
    if (node_id_of(run_id) == node_id_of(ids->author.run_id) && sync_is_live(self->sync) &&
        self->rooms->clock.now > self->sync->since + LAST_ECHO) {
        ids->node_id = ids->author.run_id << 32;
    }
}

/* Deletions can have been forgotten only if this very Redis has run for long without us. */
void identity_go_live(struct cluster_identity *self)
{
    const struct hlc *clock = &self->rooms->clock;
    stamp left_at = self->rooms->identity.last_in_cluster;
    self->was_away_long =
        left_at && clock->now - later(left_at - clock->offset, self->stream_born) > DELETION_MEMORY;
}

static bool is_only_run(const struct cluster_identity *self, nanos read_until)
{
    const struct identity *ids = &self->rooms->identity;
    return sync_is_live(self->sync) && read_until > self->sync->since + TAKEOVER_HOLD &&
           ids->node_id == node_id_of(ids->author.run_id);
}

void identity_note_in_step(struct cluster_identity *self, nanos read_until, nanos read_at)
{
    struct identity *ids = &self->rooms->identity;
    self->was_away_long = false;
    if (!ids->author.took_over && is_only_run(self, read_until)) {
        ids->author.took_over = hlc_next(&self->rooms->clock);
    }
    ids->last_in_cluster = read_at + self->rooms->clock.offset;
}

uint64_t identity_id_to_release(const struct cluster_identity *self, nanos read_until)
{
    const struct identity *ids = &self->rooms->identity;
    return !self->rooms->recorder.is_on && ids->author.took_over && is_only_run(self, read_until)
               ? run_id_on_node((uint64_t)(ids->author.took_over / SECOND), ids->node_id)
               : 0;
}
