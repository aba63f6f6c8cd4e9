/* Every broker lists the rooms that the Stream has changed, so that any can take over. The one
 * with the least id saves its list in a pass every few seconds. The Stream is then trimmed to
 * where it stood a period before, which leaves slow readers some slack. */
#include "cluster/node.h"

#include "state/encode.h"

#define TIDY_PERIOD (5 * SECOND)
#define FULL_TIDY_PERIOD (500 * MILLISECOND)

enum {
    MAX_CALL_ROOMS = 250,
    MAX_CALL_BYTES = 256 * 1024
};

void tidy_unlist(struct cluster *cluster, struct replica *replica)
{
    if (replica->list) {
        cluster->tidy.unsaved_count -= replica->list == &cluster->tidy.unsaved;
        TAILQ_REMOVE(replica->list, replica, link);
        replica->list = NULL;
    }
}

static void move_to(struct cluster *cluster, struct replica *replica, struct replicas *list)
{
    if (replica->list != list) {
        tidy_unlist(cluster, replica);
        cluster->tidy.unsaved_count += list == &cluster->tidy.unsaved;
        TAILQ_INSERT_TAIL(list, replica, link);
        replica->list = list;
    }
}

void tidy_note_change(struct cluster *cluster, struct room *room)
{
    move_to(cluster, room->replica, &cluster->tidy.unsaved);
}

void tidy_finish_call(struct cluster *cluster, bool succeeded)
{
    struct tidy *tidy = &cluster->tidy;
    while (!TAILQ_EMPTY(&tidy->saving)) {
        if (succeeded) {
            tidy_unlist(cluster, TAILQ_FIRST(&tidy->saving));
        } else {
            move_to(cluster, TAILQ_FIRST(&tidy->saving), &tidy->unsaved);
        }
    }
    tidy->awaits_reply = false;
    tidy->in_pass &= succeeded;
}

static bool add_snapshot(struct cluster *cluster, struct replica *replica)
{
    struct room *room = replica->room;
    if (replica->history != cluster->history) {
        tidy_unlist(cluster, replica);
        return true;
    }
    const struct state *state = &replica->state;
    buffer_rewind(&cluster->difference, 0);
    state_encode(state, &(struct encoding){0}, &cluster->difference);
    struct snapshot snapshot = {cluster->position, replica->agreed,
                                buffer_bytes(&cluster->difference)};
    buffer_rewind(&cluster->blob, 0);
    wire_put_snapshot(&cluster->blob, &snapshot);
    /* While Redis is full, no frame will come to end the wait. */
    bool awaits_frame = replica->agreed.is_pending && cluster_is_live(cluster);
    snapshots_add(&cluster->tidy.snapshots, cluster->prefix, room_topic(room),
                  buffer_bytes(&cluster->blob), !state_size(state) && !awaits_frame);
    move_to(cluster, replica, &cluster->tidy.saving);
    return !cluster->difference.failed && !cluster->blob.failed;
}

static void call(struct cluster *cluster)
{
    struct tidy *tidy = &cluster->tidy;
    struct snapshots *snapshots = &tidy->snapshots;
    words_clear(&snapshots->living);
    words_clear(&snapshots->deleted);
    words_clear(&snapshots->deleted_keys);
    for (int i = 0; i < MAX_CALL_ROOMS && snapshots->living.buffer.size < MAX_CALL_BYTES &&
                    tidy->left_in_pass && tidy->unsaved_count;
         i++, tidy->left_in_pass--) {
        if (!add_snapshot(cluster, TAILQ_FIRST(&tidy->unsaved))) {
            session_out_of_memory(cluster);
            return;
        }
    }
    tidy->in_pass = tidy->left_in_pass && tidy->unsaved_count;
    bool trims = !tidy->in_pass && !peers_are_loading(cluster);
    struct message *command = session_begin_command(cluster, COMMAND_TIDY);
    if (command) {
        command_tidy(&command->body, cluster->prefix, cluster->position,
                     trims ? tidy->trim_to : (struct stream_id){0},
                     hlc_read(&cluster->rooms->clock), snapshots);
        tidy->awaits_reply = true;
        session_post(cluster, command);
    }
}

nanos tidy_wake_time(const struct cluster *cluster)
{
    const struct tidy *tidy = &cluster->tidy;
    /* Half an entry must not be saved as a whole one. */
    if (tidy->awaits_reply || cluster->inbox.items.left) {
        return NEVER;
    }
    return tidy->in_pass ? 0 : tidy->next_at;
}

bool tidy_step(struct cluster *cluster)
{
    struct tidy *tidy = &cluster->tidy;
    if (cluster->rooms->clock.now < tidy_wake_time(cluster)) {
        return false;
    }
    if (!tidy->in_pass) {
        tidy->next_at =
            cluster->rooms->clock.now + (cluster_is_live(cluster) ? TIDY_PERIOD : FULL_TIDY_PERIOD);
        tidy->trim_to = tidy->mark;
        tidy->mark = cluster->position;
        tidy->left_in_pass = tidy->unsaved_count;
        tidy->in_pass = peers_leave_tidying_to_us(cluster);
    }
    if (tidy->in_pass) {
        call(cluster);
    }
    return true;
}
