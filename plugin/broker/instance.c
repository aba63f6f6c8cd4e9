#include "broker/instance.h"

#include "base/clock.h"
#include "base/memory.h"
#include "broker/publisher.h"
#include "broker/waker.h"
#include "config/load.h"

#include <sodium.h>
#include <stdlib.h>

#define LEAVING_TIME (3 * SECOND)

static nanos now(void *instance)
{
    (void)instance;
    return clock_now();
}

static bool publish(void *context, const struct frame *frame)
{
    struct instance *instance = context;
    if (!broker_publish(frame)) {
        return false;
    }
    memory_note_free(); /* of the retained message that this replaces */
    instance->has_published = true;
    echoes_note_frame(instance->echoes, frame, instance->engine->rooms->clock.now);
    return true;
}

static void send_to_redis(void *instance, struct message *command)
{
    link_send(((struct instance *)instance)->link, command);
}

static void write_journal(void *instance)
{
    store_flush(((struct instance *)instance)->store);
}

static bool step_store(void *instance)
{
    return store_step(((struct instance *)instance)->store);
}

static nanos store_time(void *instance)
{
    return store_wake_time(((struct instance *)instance)->store);
}

static void log_notice(void *context, const char *line)
{
    broker_log(context, SEVERITY_NOTICE, line);
}

static void advance_waker(struct instance *instance)
{
    waker_advance(instance->has_published ? 0 : engine_wake_time(instance->engine));
}

bool instance_update(struct instance *instance, enum route_kind kind, const struct update *update,
                     const char *topic, const char *client_id)
{
    struct problem cause;
    bool accepted = engine_take(instance->engine, kind, update, &cause);
    instance->monitor.updates++;
    if (!accepted) {
        monitor_refusal(&instance->monitor, topic, client_id, cause.text);
    }
    advance_waker(instance);
    return accepted;
}

void instance_disconnect(struct instance *instance, const void *connection)
{
    engine_disconnect(instance->engine, connection);
    advance_waker(instance);
}

static void apply_held_update(void *context, const char *topic, struct update update)
{
    struct instance *instance = context;
    struct route route;
    if (route_find(instance->config, topic, &route) == ROUTE_UPDATE) {
        update.route = &route;
        instance_update(instance, ROUTE_UPDATE, &update, topic, NULL);
    }
}

static bool build(struct instance *instance, struct problem *problem)
{
    const struct config *config = instance->config;
    struct host host = {.context = instance,
                        .now = now,
                        .publish = publish,
                        .log = broker_log,
                        .send = send_to_redis,
                        .write_journal = write_journal,
                        .step_store = config->store_path ? step_store : NULL,
                        .store_wake_time = config->store_path ? store_time : NULL};
    uint64_t random[4];
    randombytes_buf(random, sizeof random);
    instance->engine =
        engine_create(config, host, random[0], random[1] | 1, clock_read(CLOCK_REALTIME));
    instance->echoes = echoes_create(random[2], apply_held_update, instance);
    if (!instance->engine || !instance->echoes ||
        !activity_start(&instance->engine->rooms->activity, random[3])) {
        return problem_no_memory(problem);
    }
    log_notice(instance, "version " ROOMSTATE_VERSION);
    config_describe(config, log_notice, instance);
    if (!waker_init(problem) ||
        (config->redis.enabled &&
         !(instance->link = link_create(&config->redis, waker_for_mail, problem))) ||
        (config->store_path &&
         !(instance->store =
               store_open(config->store_path, instance->engine->rooms, waker_for_mail, problem)))) {
        return false;
    }
    instance->monitor = (struct monitor){
        .engine = instance->engine, .store = instance->store, .rules_are_ok = true};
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
    instance->config = instance->first_config = config;
    if (!build(instance, problem)) {
        instance_destroy(instance);
        return NULL;
    }
    return instance;
}

static void retire(const struct instance *instance, struct config *config)
{
    if (config != instance->first_config) {
        config_free(config);
    }
}

static void reload(struct instance *instance)
{
    struct log log = instance->engine->rooms->log;
    struct problem problem;
    struct config *config = config_reload(instance->config, &problem);
    instance->monitor.rules_are_ok = config;
    if (!config) {
        log_printf(log, SEVERITY_WARNING, "%s; the rules stay as they were", problem.text);
    } else if (config->rules_hash == instance->config->rules_hash) {
        log_printf(log, SEVERITY_NOTICE, "read the rules again from %s: no change",
                   config->rules_path);
        config_free(config);
    } else {
        log_printf(log, SEVERITY_NOTICE, "read the rules again from %s", config->rules_path);
        config_describe(config, log_notice, instance);
        instance->old_config = instance->config;
        instance->config = config;
        engine_reload(instance->engine, config);
        waker_advance(0);
    }
}

/* Rooms can point into only two configs, so a reload waits for the one before it to finish. */
static void step_reload(struct instance *instance)
{
    const struct rooms *rooms = instance->engine->rooms;
    if (instance->old_config && !engine_is_reloading(instance->engine)) {
        retire(instance, instance->old_config);
        instance->old_config = NULL;
        log_printf(rooms->log, SEVERITY_NOTICE, "the new rules serve %zu rooms",
                   rooms->served_count);
        if (rooms->unserved_count) {
            log_printf(
                rooms->log, SEVERITY_WARNING,
                "%zu rooms are passed, or no block produces them; they are kept but not served",
                rooms->unserved_count);
        }
    }
    if (instance->wants_reload && !instance->old_config) {
        instance->wants_reload = false;
        reload(instance);
    }
}

void instance_tick(struct instance *instance)
{
    /* Held updates and metrics are no reason to wake the broker: its idle ticks will do. */
    nanos start = waker_now();
    step_reload(instance);
    echoes_step(instance->echoes, start);
    if (!waker_is_due(start) && !monitor_is_due(&instance->monitor, start)) {
        return;
    }
    /* Not before the first tick: without ticks nothing would ever answer the timers. */
    if (!instance->has_ticked) {
        instance->has_ticked = true;
        engine_start(instance->engine);
        if (instance->link) {
            link_start(instance->link);
        }
    }
    monitor_step(&instance->monitor, start);
    engine_tick(instance->engine, instance->link ? link_take(instance->link) : NULL);
    /* This includes what callbacks published earlier in this turn, which 2.0 has yet to send. */
    waker_set(monitor_is_due(&instance->monitor, start) ? 0 : engine_wake_time(instance->engine),
              instance->has_published);
    instance->has_published = false;
}

/* A publish would be lost by now, so held updates go to the other brokers and to the store. */
static void leave_cluster(struct instance *instance)
{
    waker_set(NEVER, false);
    nanos until = clock_now() + LEAVING_TIME;
    while (!engine_leave(instance->engine, link_take(instance->link)) && clock_now() < until) {
        waker_wait(until);
    }
}

void instance_destroy(struct instance *instance)
{
    if (!instance) {
        return;
    }
    if (instance->link && instance->has_ticked) {
        leave_cluster(instance);
    }
    if (instance->store) {
        instance->engine->rooms->clock.now = clock_now();
    }
    link_destroy(instance->link);
    store_close(instance->store);
    waker_fini();
    engine_destroy(instance->engine);
    echoes_destroy(instance->echoes);
    bridges_fini(&instance->bridges);
    retire(instance, instance->config);
    retire(instance, instance->old_config);
    config_free(instance->first_config);
    free(instance);
}
