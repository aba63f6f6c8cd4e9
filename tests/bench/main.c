/* Usage: bench RESULTS.tsv
 * The environment gives MOSQUITTO and PLUGIN, and may give ONLY, QUICK and NODE_RED. DISCARD is
 * the program built from discard.c.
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

bool quick;
static regex_t selection;
static int measured;
static int failed;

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
    int status;
    if (waitpid(child, &status, 0) != child || status != 0) {
        report_failure(name);
        failed++;
    }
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
    allow_all_descriptors();
    report_open(argv[1]);

    measure_updates();
    measure_peers();
    measure_memory();
    measure_latency();
    measure_restarts();
    measure_viewers();
    measure_cluster();
    measure_untuned();

    require(measured > 0, "ONLY=%s matches no row", setting("ONLY"));
    require(failed == 0, "%d of %d measurements failed", failed, measured);
    return EXIT_SUCCESS;
}
