/* What the measurements share. Each runs in a process of its own. Main thread. */
#pragma once

#include "bench/meter.h"

#include <stdbool.h>

/* Reports one row, or several whose names start with `name`. */
typedef void measurement(const char *name, const void *argument);

/* Runs the measurement if ONLY selects it. */
void measure(const char *name, measurement *run, const void *argument);

/* QUICK=1: small and short, to show that the benchmark works rather than to measure. */
extern bool quick;
/* RUNS=n: a figure for CPU is the median of so many runs. */
extern int runs;
#define RUNS_MOST 9

/* The groups of rows, in the table's order. Each calls measure(). */
void measure_fleets(void);
void measure_updates(void);
void measure_busiest(void);
void measure_peers(void);
void measure_memory(void);
void measure_latency(void);
void measure_own_stalls(void);
void measure_restarts(void);
void measure_viewers(void);
void measure_cluster(void);
void measure_untuned(void);
void measure_replay(void);

/* A number of rooms or clients, which a quick run cuts. */
static inline unsigned scaled(unsigned count)
{
    return quick ? count / 50 : count;
}

static inline nanos lasting(nanos time)
{
    return quick ? time / 20 : time;
}
