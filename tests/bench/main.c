/* Usage: bench RESULTS.tsv
 * The environment gives MOSQUITTO and PLUGIN, and may give ONLY, QUICK, RUNS and NODE_RED.
 * DISCARD and STOPWATCH are what is built from discard.c and stopwatch.c, and ROOMSTATE is the
 * command.
 */
#include "bench/bench.h"
#include "bench/report.h"
#include "support/broker.h"
#include "support/child.h"

#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* A quick run measures nothing, so its rows need not have the machine to themselves. */
#define QUICK_AT_ONCE 4

bool quick;
int runs;
static regex_t selection;
static int measured;
static int failed;

static struct {
    pid_t pid;
    const char *name;
} running[QUICK_AT_ONCE];
static int running_count;

static void await_until_running(int most)
{
    while (running_count > most) {
        int status;
        pid_t ended = wait(&status);
        require(ended > 0, "cannot wait for a measurement: %m");
        int i = 0;
        while (running[i].pid != ended) {
            i++;
        }
        if (status != 0) {
            report_failure(running[i].name);
            failed++;
        }
        running[i] = running[--running_count];
    }
}

/* In a child, so that a failed check costs one row and not the run. */
void measure(const char *name, measurement *run, const void *argument)
{
    if (regexec(&selection, name, 0, NULL, 0) != 0) {
        return;
    }
    measured++;
    pid_t child = fork();
    require(child >= 0, "cannot fork");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        give_up_through(broker_print_logs);
        run(name, argument);
        bool ended_cleanly = broker_free_all();
        child_kill_all();
        exit(ended_cleanly ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    running[running_count].pid = child;
    running[running_count++].name = name;
    await_until_running(quick ? QUICK_AT_ONCE - 1 : 0);
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

/* Thousands of viewers are as many sockets, here and in the broker. */
static void allow_all_descriptors(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

int main(int argc, char **argv)
{
    require(argc == 2, "usage: %s RESULTS.tsv", argv[0]);
    require(regcomp(&selection, setting("ONLY"), REG_EXTENDED | REG_NOSUB) == 0,
            "ONLY=%s is not a regular expression", setting("ONLY"));
    quick = strcmp(setting("QUICK"), "1") == 0;
    if (quick) {
        puts("A quick run: sizes and times are cut, so the figures mean nothing.");
    }
    runs = *setting("RUNS") ? (int)strtol(setting("RUNS"), NULL, 10) : 1;
    require(runs >= 1 && runs <= RUNS_MOST, "RUNS must be from 1 to %d", RUNS_MOST);
    allow_all_descriptors();
    report_open(argv[1]);

    measure_fleets();
    measure_updates();
    measure_busiest();
    measure_peers();
    measure_memory();
    measure_latency();
    measure_own_stalls();
    measure_restarts();
    measure_viewers();
    measure_cluster();
    measure_untuned();
    measure_replay();
    await_until_running(0);

    require(measured > 0, "ONLY=%s matches no row", setting("ONLY"));
    require(failed == 0, "%d of %d measurements failed", failed, measured);
    return EXIT_SUCCESS;
}
