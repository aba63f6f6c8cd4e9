/* Saves a snapshot of each room that the Stream has changed, so that the Stream can be trimmed.
 * Every broker lists those rooms, so that any can take over. One saves its list in a pass every few
 * seconds, and then trims the Stream to where it stood a period before, which leaves slow readers
 * some slack. The broker's thread. */
#pragma once

#include "cluster/inbox.h"
#include "cluster/peers.h"
#include "cluster/replica.h"

struct snapshots {
    struct sync *sync;
    const struct inbox *inbox;
    const struct peers *peers;
    const struct replicas *replicas;
    TAILQ_HEAD(, replica) unsaved; /* those in the call that is under way come first */
    size_t unsaved_count;
    size_t left_in_pass;
    bool awaits_reply;
    nanos next_pass_at;
    struct stream_id last_pass; /* the inbox's position when the last pass began, */
    struct stream_id trim_to;   /* and when the one before it did */
};

void snapshots_note_change(struct snapshots *snapshots, struct replica *replica);
void snapshots_unlist(struct snapshots *snapshots, struct replica *replica);
/* Call when the replay has ended. */
void snapshots_resume(struct snapshots *snapshots);
/* Call the second when the time that the first gives has come. */
nanos snapshots_wake_time(const struct snapshots *snapshots);
void snapshots_step(struct snapshots *snapshots);
/* With the reply to COMMAND_SAVE, or false when none will come. Returns whether rooms were saved.
 */
bool snapshots_finish_call(struct snapshots *snapshots, bool succeeded);
