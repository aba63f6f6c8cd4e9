/* A lock-free queue from any number of producers to one consumer.
 *
 * A producer pushes with one compare-and-swap; the consumer takes everything with one exchange.
 * The push that finds the box empty is the one that wakes the consumer, so there is one wake-up
 * per batch. Nothing is stranded, provided the consumer clears its wake-up before it takes.
 *
 * Memory is bounded by credit: each user limits the requests that it has out unanswered.
 */
#pragma once

#include "base/message.h"

#include <stdatomic.h>

/* Called on the producer's thread. Must not block. */
struct wake_up {
    void (*call)(void *context);
    void *context;
};

struct mailbox {
    _Atomic(struct message *) newest;
    struct wake_up wake_up;
};

/* Any thread. Takes the message. Never blocks, never fails. */
void mailbox_post(struct mailbox *mailbox, struct message *message);

/* The consumer's thread. Returns all messages, oldest first, or NULL. The caller owns them. */
struct message *mailbox_take(struct mailbox *mailbox);
