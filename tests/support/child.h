/* Child processes that die with this program, however it ends. For the main thread. */
#ifndef SUPPORT_CHILD_H
#define SUPPORT_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

/* A NULL-ended list, for arguments and for NAME=value settings. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Searches PATH. Appends both outputs to the file, or shares ours if it is NULL. `settings` add
 * to the environment, and may be NULL. */
pid_t child_start(const char *const arguments[], const char *const settings[],
                  const char *output_path);
bool child_is_running(pid_t child);

/* These reap the child, and give its exit status, or 128 plus the signal that ended it. */
int child_wait(pid_t child);
int child_stop(pid_t child, int signal);

/* Runs a command to its end. `output` may be NULL; it gets both outputs as a text (text.h). */
int child_run(const char *const arguments[], const char **output);

/* Kills every child that has not been reaped. */
void child_kill_all(void);

#endif
