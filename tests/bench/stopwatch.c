#include "bench/stopwatch.h"

#include <fcntl.h>
#include <limits.h>
#include <mosquitto.h>
#include <mosquitto_broker.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static struct stopwatch *stopwatch;

__attribute__((constructor)) static void map_file(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d", getenv(STOPWATCH_FOLDER_VARIABLE), getpid());
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    stopwatch = mmap(NULL, sizeof *stopwatch, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (stopwatch == MAP_FAILED || ftruncate(file, sizeof *stopwatch) != 0) {
        abort();
    }
    close(file);
}

static nanos thread_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void raise_to(_Atomic nanos *longest, nanos time)
{
    if (time > *longest) {
        *longest = time;
    }
}

static int call_timed(MOSQ_FUNC_generic_callback callback, int event, void *data, void *context)
{
    static nanos last_tick;
    nanos start = thread_time();
    int result = callback(event, data, context);
    nanos end = thread_time();
    raise_to(&stopwatch->longest_call, end - start);
    stopwatch->all_calls += end - start;
    stopwatch->messages += event == MOSQ_EVT_MESSAGE;
    if (event == MOSQ_EVT_TICK) {
        raise_to(&stopwatch->longest_turn, last_tick ? end - last_tick : 0);
        last_tick = end;
        stopwatch->ticks++;
    }
    return result;
}

/* Mosquitto tells callbacks apart by their address, so each gets a wrapper of its own. */
#define WRAPPERS(each) each(0) each(1) each(2) each(3) each(4) each(5) each(6) each(7)
#define WRAPPER_COUNT 8

static MOSQ_FUNC_generic_callback wrapped[WRAPPER_COUNT];

#define DEFINE_WRAPPER(n)                                                                          \
    static int wrapper_##n(int event, void *data, void *context)                                   \
    {                                                                                              \
        return call_timed(wrapped[n], event, data, context);                                       \
    }
WRAPPERS(DEFINE_WRAPPER)

static MOSQ_FUNC_generic_callback wrapper_of(MOSQ_FUNC_generic_callback callback)
{
#define NAME_WRAPPER(n) wrapper_##n,
    static const MOSQ_FUNC_generic_callback wrappers[] = {WRAPPERS(NAME_WRAPPER)};
    for (int i = 0; i < WRAPPER_COUNT; i++) {
        if (!wrapped[i] || wrapped[i] == callback) {
            wrapped[i] = callback;
            return wrappers[i];
        }
    }
    abort();
}

int stopwatch_callback_register(mosquitto_plugin_id_t *plugin, int event,
                                MOSQ_FUNC_generic_callback callback, const void *event_data,
                                void *context)
{
    return mosquitto_callback_register(plugin, event, wrapper_of(callback), event_data, context);
}

int stopwatch_callback_unregister(mosquitto_plugin_id_t *plugin, int event,
                                  MOSQ_FUNC_generic_callback callback, const void *event_data)
{
    return mosquitto_callback_unregister(plugin, event, wrapper_of(callback), event_data);
}
