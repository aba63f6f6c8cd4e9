/* Ends the broker's wait for network events, so that a tick comes on time.
 *
 * Mosquitto ticks ten times a second when idle, and gives a plugin no way to wake it. A timer's
 * signal does interrupt its wait. The signal can land just before the wait, so it repeats.
 *
 * Mosquitto 2.0 unblocks signals only around its wait, so there the signal reaches nothing else.
 * On 2.1 it can also interrupt a blocking call in another plugin, and no callback comes between
 * the wait and that plugin in which to block it. So there the timer is set only for a deadline
 * that comes before the broker's own next tick, and it repeats for under 20 ms.
 *
 * There is one waker in a process. All but waker_for_mail is for the broker's thread.
 */
#pragma once

#include "base/mailbox.h"
#include "base/nanos.h"
#include "base/problem.h"

/* The longest that the broker must wait between two ticks. */
#define IDLE_TICK (100 * MILLISECOND)

bool waker_init(struct problem *problem);
void waker_fini(void);

/* The monotonic time. Until the timer rings it is read coarsely, and may be a few milliseconds old:
 * a flooded broker ticks after each update, and the exact clock costs several times as much. */
nanos waker_now(void);

/* Call at each tick. Whether the deadline has passed or mail may have come; if so, the caller must
 * call waker_set. */
bool waker_is_due(nanos now);

/* Sets the deadline to a monotonic time, which may be past, or NEVER. `has_published` adds a turn
 * of the broker's loop before then, without which messages would wait for its next idle tick. */
void waker_set(nanos at, bool has_published);

/* Only ever makes the deadline earlier, with no system call. The timer follows at the next tick,
 * or at waker_arm, which is for callbacks that the broker makes between its tick and its wait. */
void waker_advance(nanos at);
void waker_arm(void);

/* Blocks until a timer goes off or `until`, for when the broker's own loop has ended. */
void waker_wait(nanos until);

/* For other threads' mailboxes: wakes the broker now. */
extern const struct wake_up waker_for_mail;
