#include "base/thread.h"

#include <linux/close_range.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    /* Once a process has threads, glibc spends two atomic operations on each read() to allow for
     * cancellation, unless that is asynchronous anyway. Nobody cancels the broker's thread. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    // NOLINTNEXTLINE(cert-pos47-c): it is disabled
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error) {
        pthread_setname_np(*thread, name);
    }
    return error;
}

void thread_leave_descriptors(int keep)
{
#ifdef __SANITIZE_THREAD__
    /* ThreadSanitizer knows of one table, and takes equal numbers in two for a race. */
    return;
#endif
    int first = STDERR_FILENO + 1;
    if (syscall(SYS_close_range, keep < first ? first : keep + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0 &&
        keep > first) {
        syscall(SYS_close_range, first, keep - 1, 0);
    }
}
