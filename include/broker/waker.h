/* Ends the broker's wait for network events, so that a tick comes on time.
 *
 * Mosquitto ticks ten times a second when idle, and gives a plugin no way to wake it. A timer's
 * signal does interrupt its wait. The signal can land just before the wait, so it repeats until a
 * tick sets the timer anew. There is one waker in a process.
 */
#pragma once

#include "base/mailbox.h"
#include "base/nanos.h"
#include "base/problem.h"

/* The broker's thread. */
bool waker_init(struct problem *problem);
void waker_fini(void);

/* Sets the timer to a monotonic time, which may be past, or NEVER. waker_advance only ever makes
 * it earlier, and is nearly free when it does not. The broker's thread. */
void waker_set(nanos at);
void waker_advance(nanos at);

/* Whether a timer has gone off since the last call. It is nearly free if not. If so, mail may have
 * come, and the caller must call waker_set. The broker's thread. */
bool waker_has_rung(void);

/* Blocks until a timer goes off or `until`, for when the broker's own loop has ended. */
void waker_wait(nanos until);

/* For other threads' mailboxes: wakes the broker now. */
extern const struct wake_up waker_for_mail;
