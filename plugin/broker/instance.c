#include "broker/instance.h"

#include "base/clock.h"
#include "broker/waker.h"
#include "config/describe.h"

#include <sodium.h>
#include <stdlib.h>

/* The plugin's own work in one tick, and what the broker should then need to deliver it. */
#define SLICE_TIME MILLISECOND
#define LEAVING_TIME (3 * SECOND)

enum {
    FIRST_SLICE = 16,
    MAX_SLICE = 1024
};

static void log_notice(void *rooms, const char *line)
{
    rooms_log(rooms, SEVERITY_NOTICE, "%s", line);
}

static void report_refusal(void *monitor, struct sender sender, const char *cause)
{
    monitor_refusal(monitor, sender, cause);
}

static void apply_held_update(void *context, const char *topic, struct update update)
{
    struct instance *instance = context;
    struct route route;
    if (route_find(instance->config, topic, &route) != ROUTE_UPDATE) {
        return;
    }
    update.route = &route;
    intake_apply(&instance->intake, clock_now());
    instance->rooms->stats.updates++;
    struct problem cause;
    if (!update_apply(instance->rooms, &update, &cause)) {
        monitor_refusal(&instance->monitor, (struct sender){topic, ""}, cause.text);
    }
    instance_settle(instance, !update.is_unacknowledged);
}

static bool build(struct instance *instance, struct problem *problem)
{
    const struct config *config = instance->config;
    uint64_t random[3];
    randombytes_buf(random, sizeof random);
    instance->echoes = echoes_create(random[2], apply_held_update, instance);
    if (!instance->echoes || !bridges_init(&instance->bridges, random[2])) {
        return problem_no_memory(problem);
    }
    instance->outlet = (struct outlet_context){&instance->published, instance->echoes};
    struct rooms *rooms = rooms_create(config, broker_outlet(&instance->outlet), random[0],
                                       random[1] | 1, clock_now(), clock_read(CLOCK_REALTIME));
    instance->rooms = rooms;
    if (!rooms || (config->redis.enabled && !(instance->cluster = cluster_create(rooms)))) {
        return problem_no_memory(problem);
    }
    log_notice(rooms, "version " ROOMSTATE_VERSION);
    config_describe(config, log_notice, rooms);
    if (!waker_init(problem) ||
        (instance->cluster &&
         !(instance->link = link_create(&config->redis, waker_for_mail, problem))) ||
        (config->store_path &&
         !(instance->store = store_open(config->store_path, rooms, waker_for_mail, problem)))) {
        return false;
    }
    instance->monitor =
        (struct monitor){.rooms = rooms, .store = instance->store, .cluster = instance->cluster};
    instance->intake.rooms = rooms;
    instance->intake.refused = report_refusal;
    instance->intake.context = &instance->monitor;
    return true;
}

struct instance *instance_create(struct config *config, struct problem *problem)
{
    struct instance *instance = calloc(1, sizeof *instance);
    if (!instance) {
        config_free(config);
        problem_no_memory(problem);
        return NULL;
    }
    instance->config = config;
    if (!build(instance, problem)) {
        instance_destroy(instance);
        return NULL;
    }
    return instance;
}

static nanos wake_time(const struct instance *instance)
{
    nanos at = earlier(rooms_wake_time(instance->rooms), intake_wake_time(&instance->intake));
    at = instance->store ? earlier(at, store_wake_time(instance->store)) : at;
    return instance->cluster ? earlier(at, cluster_wake_time(instance->cluster)) : at;
}

/* Frames and acknowledgements leave only after we return to the broker, so journaling here is
 * journaling first. Returns whether anything was published. */
static bool pass_on(struct instance *instance, bool is_acknowledged)
{
    bool has_published = instance->published != instance->published_before;
    instance->published_before = instance->published;
    struct message *command = instance->cluster ? cluster_take_command(instance->cluster) : NULL;
    if (instance->store) {
        (is_acknowledged || has_published || command ? store_flush
                                                     : store_flush_if_large)(instance->store);
    }
    for (; command; command = cluster_take_command(instance->cluster)) {
        link_send(instance->link, command);
    }
    return has_published;
}

void instance_settle(struct instance *instance, bool is_acknowledged)
{
    waker_advance(pass_on(instance, is_acknowledged) ? 0 : wake_time(instance));
}

/* Not before the first tick: without ticks nothing would ever answer the timers. */
static void begin(struct instance *instance)
{
    instance->has_ticked = true;
    if (instance->cluster) {
        cluster_start(instance->cluster);
        link_start(instance->link);
    }
}

/* What a frame costs the broker depends on its subscribers, which a plugin cannot see. So the
 * slice follows how long the broker took to come back after the last one. */
static void adapt_slice(struct instance *instance, nanos now)
{
    if (!instance->full_slice_ended) {
        instance->slice = FIRST_SLICE;
    } else if (now - instance->full_slice_ended > 2 * SLICE_TIME) {
        instance->slice = (uint64_t)later(FIRST_SLICE / 4, (nanos)instance->slice / 2);
    } else if (now - instance->full_slice_ended < SLICE_TIME && instance->slice < MAX_SLICE) {
        instance->slice *= 2;
    }
}

static bool step(struct instance *instance)
{
    bool worked = instance->cluster && cluster_step(instance->cluster);
    worked |= rooms_step(instance->rooms);
    return (instance->store && store_step(instance->store)) || worked;
}

void instance_tick(struct instance *instance)
{
    /* Held updates and metrics are no reason to wake the broker: its idle ticks will do. */
    nanos now = clock_now();
    echoes_step(instance->echoes, now);
    if (!waker_is_due(now) && now < instance->monitor.next_at) {
        return;
    }
    struct rooms *rooms = instance->rooms;
    intake_apply(&instance->intake, clock_now());
    nanos start = rooms->now;
    if (!instance->has_ticked) {
        begin(instance);
    }
    if (instance->cluster) {
        cluster_receive(instance->cluster, link_take(instance->link));
    }
    monitor_step(&instance->monitor);
    adapt_slice(instance, start);
    uint64_t slice_ends = instance->published + instance->slice;
    bool has_more = true;
    while (has_more && instance->published < slice_ends && rooms->now - start < SLICE_TIME) {
        has_more = step(instance);
        rooms->now = clock_now();
    }
    instance->full_slice_ended = has_more ? rooms->now : 0;
    pass_on(instance, false);
    /* This includes what callbacks published earlier in this turn, which 2.0 has yet to send. */
    waker_set(wake_time(instance), instance->published != instance->published_by_last_tick);
    instance->published_by_last_tick = instance->published;
}

/* A publish would be lost by now, so held updates go to the other brokers and to the store. */
static void leave_cluster(struct instance *instance)
{
    struct rooms *rooms = instance->rooms;
    waker_set(NEVER, false);
    rooms->now = clock_now();
    cluster_leave(instance->cluster);
    for (nanos until = rooms->now + LEAVING_TIME; rooms->now < until; rooms->now = clock_now()) {
        cluster_receive(instance->cluster, link_take(instance->link));
        while (cluster_step(instance->cluster)) {
            pass_on(instance, false);
        }
        pass_on(instance, false);
        if (cluster_has_left(instance->cluster)) {
            return;
        }
        waker_wait(until);
    }
}

void instance_destroy(struct instance *instance)
{
    if (!instance) {
        return;
    }
    if (instance->has_ticked) {
        intake_apply(&instance->intake, clock_now());
    }
    if (instance->cluster && instance->has_ticked) {
        leave_cluster(instance);
    }
    link_destroy(instance->link);
    store_close(instance->store);
    waker_fini();
    rooms_destroy(instance->rooms);
    cluster_destroy(instance->cluster);
    echoes_destroy(instance->echoes);
    bridges_fini(&instance->bridges);
    config_free(instance->config);
    free(instance);
}
