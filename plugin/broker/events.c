#include "broker/events.h"

#include "base/clock.h"
#include "broker/publisher.h"
#include "broker/waker.h"
#include "engine/passing.h"

#include <malloc.h>

/* On 2.1 a lasting session ends with this event instead of a disconnect. 2.0 has no name for it. */
enum {
    EVENT_CLIENT_OFFLINE = 28
};

/* Mosquitto has no "accept and discard", and denying would fail the publisher. So the message is
 * moved to a topic that no filter can match. The topic is overwritten in place, because versions
 * disagree on who frees a replaced one. */
static int swallow(struct mosquitto_evt_message *message)
{
    static const char NOWHERE[] = "$+";
    message->retain = false;
    if (message->topic[1] == '\0' && malloc_usable_size(message->topic) < sizeof NOWHERE) {
        /* musl hands out so little, and so do debugging allocators. */
        char *topic = mosquitto_strdup(NOWHERE);
        message->topic = topic ? topic : message->topic;
        return topic ? MOSQ_ERR_SUCCESS : MOSQ_ERR_NOMEM;
    }
    memcpy(message->topic, NOWHERE, sizeof NOWHERE);
    return MOSQ_ERR_SUCCESS;
}

/* Only an MQTT 5 acknowledgement can carry a refusal. Denying any other publish would tell its
 * client nothing, and with max_queued_messages 0 would disconnect it. */
static bool can_hear_refusal(const struct mosquitto_evt_message *message)
{
    return message->qos > 0 &&
           mosquitto_client_protocol_version(message->client) == MQTT_PROTOCOL_V5;
}

static bool is_passed(struct instance *instance, const struct mosquitto_evt_message *message)
{
    if (!instance->has_ticked && !instance->has_warned_of_no_ticks) {
        instance->has_warned_of_no_ticks = true;
        log_printf(instance->engine->rooms->log, SEVERITY_WARNING,
                   "the broker gives plugins no ticks, so updates pass through untouched; set "
                   "per_listener_settings false, or use Mosquitto 2.0.15 or later");
    }
    const char *username =
        instance->config->pass_users.count ? mosquitto_client_username(message->client) : NULL;
    return !instance->has_ticked || (username && config_passes_user(instance->config, username));
}

/* Who sent the last publish in this turn of the broker's loop, and which load took it. */
static struct {
    const struct mosquitto *client;
    const struct load *load;
} last_publish;

/* If the plugin is named twice, 2.1 shows a publish to both loads. A client's publishes always
 * meet the loads in the same order, so the first one takes them all. */
static bool is_taken_by_another(const struct load *load, const struct mosquitto *client)
{
    if (client != last_publish.client) {
        last_publish.client = client;
        last_publish.load = load;
    }
    return load != last_publish.load;
}

static int on_message(int event, void *data, void *context)
{
    (void)event;
    const struct load *load = context;
    struct instance *instance = load->instance;
    struct mosquitto_evt_message *message = data;
    if (is_taken_by_another(load, message->client)) {
        return MOSQ_ERR_SUCCESS;
    }
    struct route route;
    enum route_kind kind = route_find(instance->config, message->topic, &route);
    if (kind == ROUTE_OTHER || is_passed(instance, message)) {
        bridges_note_publish(&instance->bridges, message->client, message->topic);
        return MOSQ_ERR_SUCCESS;
    }

    struct update update = {
        .route = &route,
        .payload = {message->payloadlen ? message->payload : "", message->payloadlen},
        .retained = message->retain,
        .connection = message->client,
        .is_unacknowledged = message->qos == 0,
    };
    if (kind == ROUTE_UPDATE &&
        echoes_intercept(instance->echoes, message->topic, &update,
                         bridges_origin(&instance->bridges, message->client), waker_now())) {
        return swallow(message);
    }
    if (update_passes(&instance->engine->updater, &update, kind)) {
        return MOSQ_ERR_SUCCESS;
    }
    bool accepted = instance_update(instance, kind, &update, message->topic,
                                    mosquitto_client_id(message->client));
    if (kind == ROUTE_UPDATE && update_is_forwarded(&update)) {
        return MOSQ_ERR_SUCCESS;
    }
    return !accepted && can_hear_refusal(message) ? MOSQ_ERR_ACL_DENIED : swallow(message);
}

static int on_tick(int event, void *data, void *context)
{
    (void)event;
    (void)data;
    const struct load *load = context;
    last_publish.client = NULL; /* a new client may get its address */
    instance_tick(load->instance);
    return MOSQ_ERR_SUCCESS;
}

static bool listen_to(struct load *load, int event, MOSQ_FUNC_generic_callback callback)
{
    int result = mosquitto_callback_register(load->plugin, event, callback, NULL, load);
    return result == MOSQ_ERR_SUCCESS || result == MOSQ_ERR_ALREADY_EXISTS ||
           (result == MOSQ_ERR_NOT_SUPPORTED && event == EVENT_CLIENT_OFFLINE);
}

/* Callbacks run in the order of registration, and by the first tick every plugin is loaded. Coming
 * last, this one sees a publish only once the others have allowed and rewritten it, and sets its
 * timer only once their ticks are done. */
static void go_last(struct load *load)
{
    mosquitto_callback_unregister(load->plugin, MOSQ_EVT_MESSAGE, on_message, NULL);
    load->is_last = listen_to(load, MOSQ_EVT_MESSAGE, on_message) &&
                    (load->instance->has_ticked || listen_to(load, MOSQ_EVT_TICK, on_tick));
    if (!load->is_last) {
        broker_log_error("the broker did not accept the plugin's callbacks; trying again");
    } else if (!load->instance->has_ticked) {
        instance_tick(load->instance);
    }
}

/* Apart from on_tick, because the broker crashes if a tick callback unregisters itself. */
static int on_early_tick(int event, void *data, void *context)
{
    (void)event;
    struct load *load = context;
    if (!load->is_last) {
        go_last(load);
    }
    /* Built without websockets, 2.1 has idle ticks only if each turn asks for one. It skips this
     * callback until `now_s` plus the time asked for, so that is put in the past. */
    struct mosquitto_evt_tick *tick = data;
    tick->next_ms = IDLE_TICK / MILLISECOND;
    tick->now_s = 0;
    return MOSQ_ERR_SUCCESS;
}

static int on_disconnect(int event, void *data, void *context)
{
    (void)event;
    struct instance *instance = ((struct load *)context)->instance;
    /* Both events begin alike. */
    const struct mosquitto *client = ((struct mosquitto_evt_disconnect *)data)->client;
    if (bridges_forget(&instance->bridges, client)) {
        echoes_end_connection(instance->echoes, client, clock_now());
    }
    if (instance->engine->rooms->clients.by_connection.count) {
        instance_disconnect(instance, client);
        waker_arm(); /* 2.0 ends silent connections between its tick and its wait */
    }
    return MOSQ_ERR_SUCCESS;
}

/* The next tick does the work, once however many listeners name the plugin. On 2.0 any answer but
 * "defer" keeps the broker from reloading its ACLs and passwords. On 2.1 that answer stops it. */
static int on_reload(int event, void *data, void *context)
{
    (void)event;
    (void)data;
    struct instance *instance = ((struct load *)context)->instance;
    instance->wants_reload = instance->config->rules_path;
    return broker_is_2_0() ? MOSQ_ERR_PLUGIN_DEFER : MOSQ_ERR_SUCCESS;
}

/* Never an ACL or authentication event: merely listening to one changes who is let in. */
static const struct {
    int event;
    MOSQ_FUNC_generic_callback callback;
} EVENTS[] = {
    {MOSQ_EVT_MESSAGE, on_message},        {MOSQ_EVT_TICK, on_early_tick},
    {MOSQ_EVT_RELOAD, on_reload},          {MOSQ_EVT_DISCONNECT, on_disconnect},
    {EVENT_CLIENT_OFFLINE, on_disconnect},
};

bool events_register(struct load *load)
{
    for (size_t i = 0; i < sizeof EVENTS / sizeof *EVENTS; i++) {
        if (!listen_to(load, EVENTS[i].event, EVENTS[i].callback)) {
            return false;
        }
    }
    return true;
}

void events_unregister(const struct load *load)
{
    for (size_t i = 0; i < sizeof EVENTS / sizeof *EVENTS; i++) {
        mosquitto_callback_unregister(load->plugin, EVENTS[i].event, EVENTS[i].callback, NULL);
    }
    mosquitto_callback_unregister(load->plugin, MOSQ_EVT_TICK, on_tick, NULL);
}
