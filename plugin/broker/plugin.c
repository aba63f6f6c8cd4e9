/* The three entry points that Mosquitto calls. */
#include "base/checksum.h"
#include "broker/events.h"
#include "broker/publisher.h"
#include "config/load.h"

#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    PLUGIN_INTERFACE = 5
};

/* With per_listener_settings, init runs once for each listener that names the plugin. They all
 * share one set of rooms. */
static struct instance *instance;
static uint64_t options_hash;
static unsigned loads;

static uint64_t hash_of(const struct mosquitto_opt *options, size_t count)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        hash = checksum(bytes_of(options[i].value), checksum(bytes_of(options[i].key), hash));
    }
    return hash;
}

static struct config *parse(const struct mosquitto_opt *options, size_t count,
                            struct problem *problem)
{
    struct config_line *lines = calloc(count + 1, sizeof *lines);
    if (!lines) {
        problem_no_memory(problem);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        lines[i] = (struct config_line){.name = options[i].key, .value = options[i].value};
    }
    struct config *config = config_load(lines, count, problem);
    free(lines);
    return config;
}

static bool start_or_join(const struct mosquitto_opt *options, size_t count,
                          struct problem *problem)
{
    if (instance) {
        return count == 0 || hash_of(options, count) == options_hash ||
               problem_set(problem,
                           "the plugin is named twice with different options; all listeners "
                           "share one set of rooms, so give the options only once, first");
    }
    struct config *config = parse(options, count, problem);
    instance = config ? instance_create(config, problem) : NULL;
    options_hash = hash_of(options, count);
    return instance;
}

EXPORTED int mosquitto_plugin_version(int supported_version_count, const int *supported_versions)
{
    for (int i = 0; i < supported_version_count; i++) {
        if (supported_versions[i] == PLUGIN_INTERFACE) {
            return PLUGIN_INTERFACE;
        }
    }
    return -1;
}

EXPORTED int mosquitto_plugin_init(mosquitto_plugin_id_t *identifier, void **userdata,
                                   struct mosquitto_opt *options, int option_count)
{
    struct problem problem;
    *userdata = NULL;
    struct load *load = malloc(sizeof *load);
    if (!load) {
        return MOSQ_ERR_NOMEM;
    }
    if (!start_or_join(options, (size_t)option_count, &problem)) {
        broker_log_error(problem.text);
        free(load);
        return MOSQ_ERR_INVAL;
    }
    *load = (struct load){.plugin = identifier, .instance = instance};
    *userdata = load;
    loads++;
    if (!events_register(load)) {
        broker_log_error("the broker did not accept the plugin's callbacks");
        return MOSQ_ERR_UNKNOWN;
    }
    return MOSQ_ERR_SUCCESS;
}

EXPORTED int mosquitto_plugin_cleanup(void *userdata, struct mosquitto_opt *options,
                                      int option_count)
{
    (void)options;
    (void)option_count;
    /* 2.1 calls this after a failed init too. */
    if (userdata) {
        events_unregister(userdata);
        free(userdata);
        if (--loads == 0) {
            instance_destroy(instance);
            instance = NULL;
        }
    }
    return MOSQ_ERR_SUCCESS;
}
