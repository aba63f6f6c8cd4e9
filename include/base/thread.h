/* Background threads. */
#pragma once

#include <pthread.h>

/* Starts a thread that blocks every signal, so that the broker's own reach the broker's thread.
 * Returns 0 or an errno value. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* While threads share a table of descriptors, each read() of the broker pays for locking it: a
 * twentieth of its time. This gives the calling thread a table of its own, with only the standard
 * streams and `keep`, which may be -1. It must close what it opens itself. A kernel before 5.9
 * leaves the table shared. */
void thread_leave_descriptors(int keep);
