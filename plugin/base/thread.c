#include "base/thread.h"

#include <signal.h>

/* musl's default is 128 KB, which leaves SQLite, OpenSSL and the resolver little to spare. */
#define STACK_SIZE ((size_t)2 << 20)

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (!error) {
        pthread_setname_np(*thread, name);
    }
    return error;
}
