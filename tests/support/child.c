#include "support/child.h"

#include "support/scratch.h"
#include "support/text.h"
#include "support/wait.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_CHILDREN = 256
};
static pid_t children[MOST_CHILDREN];

static pid_t *slot_holding(pid_t child)
{
    for (int i = 0; i < MOST_CHILDREN; i++) {
        if (children[i] == child) {
            return &children[i];
        }
    }
    give_up("process %d is not in the table of children", child);
}

static _Noreturn void become(const char *const arguments[], const char *const settings[],
                             int output)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (output >= 0) {
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
    }
    /* Paho's sockets would be inherited, and keep connections open. */
    closefrom(STDERR_FILENO + 1);
    signal(SIGPIPE, SIG_DFL);
    for (; settings && *settings; settings++) {
        putenv((char *)*settings);
    }
    execvp(arguments[0], (char *const *)arguments);
    _exit(127);
}

pid_t child_start(const char *const arguments[], const char *const settings[],
                  const char *output_path)
{
    int output = output_path ? open(output_path, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    require(!output_path || output >= 0, "cannot write %s: %m", output_path);
    pid_t *slot = slot_holding(0);
    pid_t child = fork();
    require(child >= 0, "cannot start %s: %m", arguments[0]);
    if (child == 0) {
        become(arguments, settings, output);
    }
    if (output >= 0) {
        close(output);
    }
    return *slot = child;
}

bool child_is_running(pid_t child)
{
    siginfo_t ended = {0};
    return waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && !ended.si_pid;
}

int child_wait(pid_t child)
{
    require(holds_within(3 * PATIENCE_MS, !child_is_running(child)), "process %d does not end",
            child);
    int status = 0;
    waitpid(child, &status, 0);
    *slot_holding(child) = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int child_stop(pid_t child, int signal)
{
    require(child > 0, "there is no process to stop");
    kill(*slot_holding(child), signal);
    return child_wait(child);
}

int child_run(const char *const arguments[], const char **output)
{
    const char *path = text("%s/output", scratch_folder());
    int status = child_wait(child_start(arguments, NULL, path));
    if (output) {
        *output = file_read(path, NULL);
    }
    return status;
}

void child_kill_all(void)
{
    for (int i = 0; i < MOST_CHILDREN; i++) {
        if (children[i]) {
            child_stop(children[i], SIGKILL);
        }
    }
}
