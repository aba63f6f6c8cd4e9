#include "broker/waker.h"

#include "base/clock.h"
#include "broker/api.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

/* Older glibc has the member, but not its public name. */
#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

#define REPEAT (200 * MICROSECOND)
/* About how long the broker takes from a tick to its wait. */
#define SOONEST (20 * MICROSECOND)

/* A broker that is not busy is sure to tick within this time. */
#define HORIZON (IDLE_TICK + 10 * MILLISECOND)

enum {
    MAX_UNBLOCKED_RINGS = 5
};

struct timer {
    timer_t id;
    atomic_int rings; /* since the broker's thread last set it */
};

/* Signal handlers have no context, so this is at file scope. */
static struct {
    int signal;
    bool is_unblocked; /* outside the broker's wait too, as on 2.1 */
    struct timer deadline_timer;
    struct timer mail_timer; /* apart, so that a far deadline never cancels a wake-up for mail */
    nanos deadline;
    nanos armed_for; /* NEVER: the deadline timer is off */
    _Atomic nanos last_tick;
    atomic_bool has_mail;
} waker;

/* `at` 0 stops it. */
static void set_timer(const struct timer *timer, int flags, nanos at, nanos repeat)
{
    struct itimerspec setting = {.it_value = timespec_of(at), .it_interval = timespec_of(repeat)};
    timer_settime(timer->id, flags, &setting, NULL);
}

/* A second ring with no tick between means that the broker is busy, perhaps in another plugin's
 * call that starts again after each signal. So the pauses grow fourfold, and then the rings end. */
static void ring(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)context;
    if (info->si_code != SI_TIMER) {
        return;
    }
    struct timer *timer = info->si_value.sival_ptr;
    int rings = atomic_fetch_add(&timer->rings, 1) + 1;
    if (waker.is_unblocked && rings > 1) {
        int saved_errno = errno;
        set_timer(timer, 0, rings < MAX_UNBLOCKED_RINGS ? REPEAT << 2 * (rings - 1) : 0, 0);
        errno = saved_errno;
    }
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

static bool create_timer(struct timer *timer, int signal, struct problem *problem)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal, .sigev_value.sival_ptr = timer};
    event.sigev_notify_thread_id = gettid();
    return timer_create(CLOCK_MONOTONIC, &event, &timer->id) == 0 ||
           problem_set(problem, "cannot make a timer: %m");
}

bool waker_init(struct problem *problem)
{
    int signal = find_free_signal();
    if (!create_timer(&waker.deadline_timer, signal, problem)) {
        return false;
    }
    if (!create_timer(&waker.mail_timer, signal, problem)) {
        timer_delete(waker.deadline_timer.id);
        return false;
    }
    waker.signal = signal;
    waker.deadline = waker.armed_for = NEVER;
    waker.is_unblocked = !broker_is_2_0();
    sigaction(signal,
              &(struct sigaction){.sa_sigaction = ring, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
    sigset_t ours = only_ours();
    pthread_sigmask(waker.is_unblocked ? SIG_UNBLOCK : SIG_BLOCK, &ours, NULL);
    return true;
}

void waker_fini(void)
{
    if (waker.signal) {
        timer_delete(waker.deadline_timer.id);
        timer_delete(waker.mail_timer.id);
        /* Ignoring discards one that is pending, which would otherwise end the process. */
        sigaction(waker.signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
        sigaction(waker.signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        waker.signal = 0;
    }
}

static void arm(nanos now)
{
    bool is_far = waker.is_unblocked && waker.deadline - now > HORIZON;
    nanos at = is_far ? NEVER : waker.deadline;
    bool has_backed_off = waker.is_unblocked && atomic_load(&waker.deadline_timer.rings) > 1;
    if (at != waker.armed_for || has_backed_off) {
        waker.armed_for = at;
        atomic_store(&waker.deadline_timer.rings, 0);
        set_timer(&waker.deadline_timer, TIMER_ABSTIME, at == NEVER ? 0 : later(at, now + SOONEST),
                  REPEAT);
    }
}

void waker_arm(void)
{
    arm(clock_now());
}

void waker_set(nanos at, bool has_published)
{
    nanos now = clock_now();
    atomic_store(&waker.last_tick, now);
    /* 2.0 sends before its wait to all but websocket clients, and the next ring will do for those.
     */
    if (has_published && at > now && !waker.is_unblocked && waker.armed_for <= now) {
        waker.deadline = waker.armed_for;
        return;
    }
    waker.deadline = later(has_published ? 0 : at, now + SOONEST);
    arm(now);
}

void waker_advance(nanos at)
{
    waker.deadline = earlier(waker.deadline, at);
}

nanos waker_now(void)
{
    bool is_waiting =
        waker.armed_for == waker.deadline && !atomic_load(&waker.deadline_timer.rings);
    return clock_read(is_waiting ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC);
}

bool waker_is_due(nanos now)
{
    atomic_store_explicit(&waker.last_tick, now, memory_order_relaxed);
    if (atomic_load(&waker.has_mail) || atomic_load(&waker.mail_timer.rings)) {
        /* The timer stops before the caller looks for mail, so no message is stranded. */
        atomic_store(&waker.has_mail, false);
        set_timer(&waker.mail_timer, 0, 0, 0);
        atomic_store(&waker.mail_timer.rings, 0);
        return true;
    }
    if (now < waker.deadline) {
        arm(now);
    }
    return now >= waker.deadline;
}

void waker_wait(nanos until)
{
    sigset_t ours = only_ours();
    struct timespec limit = timespec_of(later(0, earlier(until - clock_now(), 10 * MILLISECOND)));
    sigtimedwait(&ours, NULL, &limit);
}

/* A broker whose idle tick is overdue is not waiting, and finds the mail when it is done. */
static void wake_for_mail(void *unused)
{
    (void)unused;
    atomic_store(&waker.has_mail, true);
    if (!waker.is_unblocked || clock_now() - atomic_load(&waker.last_tick) < HORIZON) {
        set_timer(&waker.mail_timer, 0, 1, REPEAT);
    }
}

const struct wake_up waker_for_mail = {.call = wake_for_mail};
