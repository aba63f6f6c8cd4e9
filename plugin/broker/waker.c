#include "broker/waker.h"

#include "base/clock.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define REPEAT (200 * MICROSECOND)
/* About how long the broker takes from a tick to its wait. */
#define SOONEST (20 * MICROSECOND)

/* Signal handlers have no context, so this is at file scope. */
static struct {
    int signal;
    timer_t deadline_timer;
    timer_t mail_timer; /* apart, so that setting a far deadline never cancels a wake-up for mail */
    nanos deadline;
    atomic_bool has_rung;
    atomic_bool has_mail;
} waker;

static void ring(int signal)
{
    (void)signal;
    atomic_store_explicit(&waker.has_rung, true, memory_order_relaxed);
}

static void set_timer(timer_t timer, int flags, nanos at)
{
    struct itimerspec setting = {.it_value = timespec_of(at), .it_interval = timespec_of(REPEAT)};
    timer_settime(timer, flags, &setting, NULL);
}

static sigset_t only_ours(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, waker.signal);
    return set;
}

/* Mosquitto 2.1 uses the first real-time signal, and other plugins may use more. */
static int find_free_signal(void)
{
    for (int signal = SIGRTMIN + 4; signal < SIGRTMAX; signal++) {
        struct sigaction action;
        if (sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_DFL) {
            return signal;
        }
    }
    return 0;
}

bool waker_init(struct problem *problem)
{
    int signal = find_free_signal();
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal};
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_MONOTONIC, &event, &waker.deadline_timer) != 0) {
        return problem_set(problem, "cannot make a timer: %m");
    }
    if (timer_create(CLOCK_MONOTONIC, &event, &waker.mail_timer) != 0) {
        problem_set(problem, "cannot make a timer: %m");
        timer_delete(waker.deadline_timer);
        return false;
    }
    waker.signal = signal;
    waker.deadline = NEVER;
    sigaction(signal, &(struct sigaction){.sa_handler = ring, .sa_flags = SA_RESTART}, NULL);

    /* 2.0 lifts the block around its wait, so there the signal need interrupt nothing else. */
    bool is_2_1 = dlsym(RTLD_DEFAULT, "mosquitto_plugin_set_info");
    sigset_t ours = only_ours();
    pthread_sigmask(is_2_1 ? SIG_UNBLOCK : SIG_BLOCK, &ours, NULL);
    return true;
}

void waker_fini(void)
{
    if (waker.signal) {
        timer_delete(waker.deadline_timer);
        timer_delete(waker.mail_timer);
        /* Ignoring discards one that is pending, which would otherwise end the process. */
        sigaction(waker.signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
        sigaction(waker.signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        waker.signal = 0;
    }
}

void waker_set(nanos at)
{
    waker.deadline = at;
    set_timer(waker.deadline_timer, TIMER_ABSTIME,
              at == NEVER ? 0 : later(at, clock_now() + SOONEST));
}

void waker_advance(nanos at)
{
    if (at < waker.deadline) {
        waker_set(at);
    }
}

bool waker_has_rung(void)
{
    if (!atomic_load_explicit(&waker.has_rung, memory_order_relaxed)) {
        return false;
    }
    atomic_store(&waker.has_rung, false);
    /* The mail timer stops before the caller looks for mail, so no message is stranded. */
    if (atomic_exchange(&waker.has_mail, false)) {
        set_timer(waker.mail_timer, 0, 0);
    }
    return true;
}

void waker_wait(nanos until)
{
    sigset_t ours = only_ours();
    struct timespec limit = timespec_of(later(0, earlier(until - clock_now(), 10 * MILLISECOND)));
    sigtimedwait(&ours, NULL, &limit);
}

static void wake_for_mail(void *unused)
{
    (void)unused;
    set_timer(waker.mail_timer, 0, 1);
    atomic_store(&waker.has_mail, true);
}

const struct wake_up waker_for_mail = {.call = wake_for_mail};
