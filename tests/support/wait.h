/* The monotonic clock, in milliseconds, and waiting for a condition. For any thread. */
#ifndef SUPPORT_WAIT_H
#define SUPPORT_WAIT_H

#include "support/require.h"

/* Long enough for a busy machine. Only a failing test waits it out. */
#define PATIENCE_MS 20000

double now_ms(void);
void sleep_ms(double duration);

/* Evaluates the condition every 2 ms. Yields true once it holds, or false after the limit. */
#define holds_within(limit_ms, condition)                                                          \
    ({                                                                                             \
        double wait_deadline = now_ms() + (limit_ms);                                              \
        _Bool wait_held;                                                                           \
        while (!(wait_held = (condition)) && now_ms() < wait_deadline) {                           \
            sleep_ms(2);                                                                           \
        }                                                                                          \
        wait_held;                                                                                 \
    })

#define wait_until(condition)                                                                      \
    require(holds_within(PATIENCE_MS, condition), "%s:%d: waited in vain for %s", __FILE__,        \
            __LINE__, #condition)

#endif
