#include "cluster/snapshots.h"

#include "cluster/commands.h"

#include <assert.h>

#define SAVE_PERIOD (5 * SECOND)
#define FULL_SAVE_PERIOD (500 * MILLISECOND)
#define MAX_CALL_ROOMS 250
#define MAX_CALL_BYTES (256 << 10)

enum saving {
    SAVED,
    UNSAVED,
    BEING_SAVED,
};

void snapshots_unlist(struct snapshots *snapshots, struct replica *replica)
{
    if (replica->saving != SAVED) {
        TAILQ_REMOVE(&snapshots->unsaved, replica, link);
        snapshots->unsaved_count--;
        replica->saving = SAVED;
    }
}

void snapshots_note_change(struct snapshots *snapshots, struct replica *replica)
{
    if (replica->saving != UNSAVED) {
        snapshots_unlist(snapshots, replica);
        TAILQ_INSERT_TAIL(&snapshots->unsaved, replica, link);
        snapshots->unsaved_count++;
        replica->saving = UNSAVED;
    }
}

bool snapshots_finish_call(struct snapshots *snapshots, bool succeeded)
{
    size_t before = snapshots->unsaved_count;
    for (struct replica *first;
         (first = TAILQ_FIRST(&snapshots->unsaved)) && first->saving == BEING_SAVED;) {
        (succeeded ? snapshots_unlist : snapshots_note_change)(snapshots, first);
    }
    snapshots->awaits_reply = false;
    snapshots->left_in_pass = succeeded ? snapshots->left_in_pass : 0;
    return snapshots->unsaved_count < before;
}

void snapshots_resume(struct snapshots *snapshots)
{
    snapshots->last_pass = (struct stream_id){0};
    if (snapshots->sync->phase == PHASE_FULL) {
        snapshots->next_pass_at = 0;
    }
}

/* A deleted room goes to `deleted`, with its key, and any other to `living`. */
static void add_snapshot(const struct snapshots *snapshots, const struct replica *replica,
                         struct script_list *deleted, struct buffer *living)
{
    /* While Redis is full, no frame will come to end the wait. */
    bool awaits_frame = replica->agreed.is_pending && sync_is_live(snapshots->sync);
    struct buffer *out = state_size(&replica->state) || awaits_frame ? living : &deleted->arguments;
    if (out != living) {
        script_list_add_key(deleted, snapshots->sync, room_topic(replica->room));
    }
    struct buffer state = {0};
    struct buffer blob = {0};
    state_encode(&replica->state, &(struct encoding){0}, &state);
    wire_put_snapshot(&blob, &(struct snapshot){snapshots->inbox->position, replica->agreed,
                                                buffer_bytes(&state)});
    buffer_put_sized(out, room_topic(replica->room));
    buffer_put_sized(out, buffer_bytes(&blob));
    deleted->arguments.failed |= state.failed || blob.failed || out->failed;
    buffer_free(&state);
    buffer_free(&blob);
}

nanos snapshots_wake_time(const struct snapshots *snapshots)
{
    /* Half an entry must not be saved as a whole one. */
    if (snapshots->sync->phase < PHASE_FULL || snapshots->awaits_reply ||
        snapshots->inbox->items.left) {
        return NEVER;
    }
    return snapshots->left_in_pass ? 0 : snapshots->next_pass_at;
}

void snapshots_step(struct snapshots *snapshots)
{
    struct sync *sync = snapshots->sync;
    struct saving_duty duty = peers_saving_duty(snapshots->peers);
    if (!snapshots->left_in_pass) {
        snapshots->next_pass_at =
            sync->rooms->clock.now + (sync_is_live(sync) ? SAVE_PERIOD : FULL_SAVE_PERIOD);
        snapshots->trim_to = snapshots->last_pass;
        snapshots->last_pass = snapshots->inbox->position;
        if (!duty.saves) {
            return;
        }
        snapshots->left_in_pass = snapshots->unsaved_count;
    }
    struct script_list list = {0};
    struct buffer living = {0};
    struct replica *replica = TAILQ_FIRST(&snapshots->unsaved);
    for (int i = 0;
         i < MAX_CALL_ROOMS && living.size < MAX_CALL_BYTES && replica && snapshots->left_in_pass;
         i++, snapshots->left_in_pass--, replica = TAILQ_NEXT(replica, link)) {
        assert(replica->saving == UNSAVED);
        replica->saving = BEING_SAVED;
        if (replica->history == snapshots->replicas->history) {
            add_snapshot(snapshots, replica, &list, &living);
        }
    }
    buffer_put(&list.arguments, buffer_bytes(&living));
    buffer_free(&living);
    snapshots->left_in_pass = replica ? snapshots->left_in_pass : 0;
    snapshots->awaits_reply = true;
    bool trims = !snapshots->left_in_pass && duty.trims;
    command_save(sync, snapshots->inbox->position,
                 trims ? snapshots->trim_to : (struct stream_id){0}, &list);
}
