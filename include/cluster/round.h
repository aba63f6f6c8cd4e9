/* A room's round: how the brokers get from a write to one frame that they all send. round.c draws
 * its states, and alone changes them. What returns a bool gives false when out of memory, unless it
 * asks a question. The broker's thread. */
#pragma once

#include "cluster/outbox.h"
#include "cluster/replica.h"
#include "output/frame.h"

/* What all rounds borrow. */
struct rounds {
    struct rooms *rooms;
    struct frames *frames;
    struct sync *sync;
    const struct inbox *inbox;
    struct outbox *outbox;
    struct replicas *replicas;
    struct snapshots *snapshots; /* only serve.c uses this one */
};

/* Gives the room a round and a replica. The others need these. */
bool round_create(struct room *room);
void round_destroy(struct room *room);

/* Whether the session is live and the room has rejoined in it. */
bool round_is_in_step(const struct rounds *rounds, const struct room *room);
/* Whether the room has missed a shared frame. */
bool round_is_behind(const struct room *room);
/* Once in each live session, brings the room in step with the cluster. If it `may_catch_up`, a room
 * that is behind does so again. */
bool round_rejoin(struct rounds *rounds, struct room *room, bool may_catch_up);

/* This broker wrote to the room. Returns whether that changed the round. */
bool round_note_write(struct rounds *rounds, struct room *room, bool is_urgent);
void round_note_expiry(struct rounds *rounds, struct room *room);
/* A reload has changed what the room sends, or taken its rule. It rejoins when next served. */
void round_note_new_rule(struct room *room);
/* Offers what the Stream lacks now, without waiting for the time. */
void round_offer(struct rounds *rounds, struct room *room);

/* For an offer and a winning claim in the inbox's batch. */
bool round_take_offer(struct rounds *rounds, struct room *room, const struct item *offer);
bool round_take_win(struct rounds *rounds, struct room *room, const struct item *claim);

/* Each does what is due for a room that has a rule, and returns when to come back. The first is for
 * a room that is in step and has a frame due, and the second for when the session is not live. */
nanos round_play(struct rounds *rounds, struct room *room);
nanos round_play_alone(struct rounds *rounds, struct room *room);
