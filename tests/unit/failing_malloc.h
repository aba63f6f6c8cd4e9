/* Makes one chosen allocation of the code under test fail. One thread at a time. */
#pragma once

#include <stdbool.h>

/* Lets `successes` allocations through and fails the next. */
void failing_malloc_arm(long successes);

/* Stops failing. Returns whether the failure happened. */
bool failing_malloc_disarm(void);
