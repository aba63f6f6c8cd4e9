/* Compares CPU per update. The contenders are all running and take turns of a few milliseconds on
 * one core, so whatever else the machine does falls on all alike. Main thread.
 */
#pragma once

#include "bench/peer.h"
#include "bench/report.h"
#include "bench/rig.h"
#include "bench/traffic.h"

#define CONTENDERS_MOST 4

/* The usual traffic: 110-byte merge updates over 1,000 rooms. */
extern const struct traffic usual_traffic;

struct contender {
    struct rig rig;
    struct sender sender;
    /* The traffic is for none of the plugin's blocks. */
    bool passes;
    /* Its interval outlasts the contest. */
    bool sends_no_frames;
    /* A client outside the broker (peer.h), or 0. */
    pid_t peer;
    /* A slow contender sits out this many rounds after each turn, not to starve the others. */
    unsigned rests;
    /* Updates a second, set for all contenders or none. With 0 they get as many as they take. */
    unsigned rate;

    /* Results: microseconds of CPU per update, medians of the runs. */
    double broker_cost;
    double total_cost;
};

/* Starts a pinned broker, and connects to it. */
struct contender contender_start(struct setup setup, struct traffic traffic);

/* Measures, and checks that the work was done. */
void contest_run(struct contender *contenders, size_t count);

/* What the plugin may cost, as a multiple of the bare broker, whose own cost is far lower on 2.1.
 */
struct target contest_target(double on_mosquitto_2_0, double on_mosquitto_2_1);
