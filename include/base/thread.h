/* Background threads. */
#pragma once

#include <pthread.h>

/* Starts a thread that blocks every signal, so that the broker's own reach the broker's thread.
 * Returns 0 or an errno value. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
