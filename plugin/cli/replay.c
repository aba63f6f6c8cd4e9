#include "cli/replay.h"

#include "cli/capture.h"
#include "cli/print.h"
#include "engine/engine.h"
#include "engine/passing.h"

#include <inttypes.h>

/* The monotonic time of the first message. */
#define START SECOND

struct traffic {
    uint64_t messages;
    uint64_t bytes; /* of payloads */
};

struct run {
    struct engine *engine;
    nanos now;
    struct traffic in, out;
    uint64_t refused;
};

static void count(struct traffic *traffic, struct bytes payload)
{
    traffic->messages++;
    traffic->bytes += payload.size;
}

static void deliver(struct run *run, const char *topic, struct bytes payload)
{
    nanos time = run->now - START;
    printf("%" PRId64 ".%03d ", time / SECOND, (int)(time % SECOND / MILLISECOND));
    print_message(bytes_of(topic), payload);
    count(&run->out, payload);
}

static nanos now(void *run)
{
    return ((struct run *)run)->now;
}

static bool publish(void *run, const struct frame *frame)
{
    deliver(run, frame->topic, frame->payload);
    return true;
}

/* Moves the clock to the next tick and runs it, unless that comes after `until`. */
static bool tick(struct run *run, nanos until)
{
    nanos at = engine_wake_time(run->engine);
    if (at > until) {
        return false;
    }
    run->now = later(run->now, at);
    engine_tick(run->engine, NULL);
    return true;
}

static void take(struct run *run, const struct captured *message)
{
    struct route route;
    enum route_kind kind = route_find(run->engine->rooms->config, message->topic, &route);
    /* A capture names no clients, so all of it comes on one connection. */
    struct update update = {.route = &route,
                            .payload = message->payload,
                            .retained = message->retained,
                            .connection = run,
                            .is_unacknowledged = true};
    count(&run->in, message->payload);
    bool passes = kind == ROUTE_OTHER || update_passes(&run->engine->updater, &update, kind);
    if (passes || (kind == ROUTE_UPDATE && update_is_forwarded(&update))) {
        deliver(run, message->topic, message->payload);
    }
    struct problem cause;
    if (!passes && !engine_take(run->engine, kind, &update, &cause)) {
        run->refused++;
        capture_report_refusal(message, cause.text);
    }
}

/* `message` is the first. False when out of memory. */
static bool play(struct run *run, const struct config *config, struct capture *capture,
                 struct captured message)
{
    nanos first = message.time;
    struct host host = {.context = run, .now = now, .publish = publish, .log = print_warning};
    /* Nothing is random, so that a capture always gives the same output. */
    run->engine = engine_create(config, host, 1, 1, later(first, START));
    if (!run->engine) {
        return false;
    }
    engine_start(run->engine);
    do {
        /* The capturing machine's clock may have been set back. */
        nanos time = later(run->now, START + message.time - first);
        while (tick(run, time)) {
        }
        run->now = time;
        take(run, &message);
    } while (!print_has_failed() && capture_next(capture, &message));

    /* Only as far as the last frame that is owed: nothing is known of the traffic after this. */
    while (run->engine->rooms->due_count && tick(run, NEVER - 1)) {
    }
    engine_destroy(run->engine);
    return true;
}

bool replay(const struct config *config)
{
    struct config alone = *config;
    alone.redis.enabled = false;
    struct run run = {.now = START};
    struct capture capture = {.file = stdin};
    struct captured first;
    bool has_run = !capture_next(&capture, &first) || play(&run, &alone, &capture, first) ||
                   complain("out of memory");
    capture_fini(&capture);
    if (has_run && !print_has_failed() && fflush(stdout) == 0) {
        fprintf(stderr,
                "in: %" PRIu64 " messages, %" PRIu64 " bytes\n"
                "out: %" PRIu64 " messages, %" PRIu64 " bytes\n"
                "refused: %" PRIu64 "\n",
                run.in.messages, run.in.bytes, run.out.messages, run.out.bytes, run.refused);
    }
    return has_run && !capture.has_mistake;
}
