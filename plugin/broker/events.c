#include "broker/events.h"

#include "base/clock.h"
#include "rooms/presence.h"
#include "rooms/update.h"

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
        /* Only a debugging allocator hands out so little. */
        char *topic = mosquitto_strdup(NOWHERE);
        message->topic = topic ? topic : message->topic;
        return topic ? MOSQ_ERR_SUCCESS : MOSQ_ERR_NOMEM;
    }
    memcpy(message->topic, NOWHERE, sizeof NOWHERE);
    return MOSQ_ERR_SUCCESS;
}

/* Nobody else can be told of a refusal, and with max_queued_messages 0 a denial disconnects. */
static bool can_hear_refusal(const struct mosquitto_evt_message *message)
{
    return message->qos > 0 &&
           mosquitto_client_protocol_version(message->client) == MQTT_PROTOCOL_V5;
}

static bool is_passed(struct instance *instance, const struct mosquitto_evt_message *message)
{
    if (!instance->has_ticked && !instance->has_warned_of_no_ticks) {
        instance->has_warned_of_no_ticks = true;
        rooms_log(instance->rooms, SEVERITY_WARNING,
                  "the broker gives plugins no ticks, so updates pass through untouched; set "
                  "per_listener_settings false, or use Mosquitto 2.0.15 or later");
    }
    const char *username =
        instance->config->pass_user_count ? mosquitto_client_username(message->client) : NULL;
    return !instance->has_ticked || (username && config_passes_user(instance->config, username));
}

static int on_message(int event, void *data, void *context)
{
    (void)event;
    struct instance *instance = context;
    struct mosquitto_evt_message *message = data;
    struct route route;
    enum route_kind kind = route_find(instance->config, message->topic, &route);
    if (kind == ROUTE_OTHER || is_passed(instance, message)) {
        return MOSQ_ERR_SUCCESS;
    }

    struct update update = {
        .route = &route,
        .payload = {message->payloadlen ? message->payload : "", message->payloadlen},
        .retained = message->retain,
        .connection = message->client,
        .is_unacknowledged = message->qos == 0,
    };
    const char *client_id = mosquitto_client_id(message->client);
    struct sender sender = {message->topic, client_id ? client_id : ""};
    nanos now = clock_now();
    if (update_may_pass(&update, kind)) {
        /* A waiting update may be about to create the room. */
        intake_apply(&instance->intake, now);
        if (update_passes(instance->rooms, &update, kind)) {
            return MOSQ_ERR_SUCCESS;
        }
    }
    instance->rooms->stats.updates++;
    bool accepted = kind == ROUTE_UPDATE && intake_take(&instance->intake, &update, sender, now);
    if (!accepted) {
        struct problem cause;
        intake_apply(&instance->intake, now);
        accepted = kind == ROUTE_UPDATE
                       ? update_apply(instance->rooms, &update, &cause)
                       : problem_set(&cause, "only the plugin publishes to a state topic");
        if (!accepted) {
            monitor_refusal(&instance->monitor, sender, cause.text);
        }
        instance_settle(instance, message->qos > 0);
    }

    if (kind == ROUTE_UPDATE && update_is_forwarded(&update)) {
        return MOSQ_ERR_SUCCESS;
    }
    return !accepted && can_hear_refusal(message) ? MOSQ_ERR_ACL_DENIED : swallow(message);
}

static int on_tick(int event, void *data, void *instance)
{
    (void)event;
    (void)data;
    instance_tick(instance);
    return MOSQ_ERR_SUCCESS;
}

static int on_disconnect(int event, void *data, void *context)
{
    (void)event;
    struct instance *instance = context;
    if (instance->rooms->clients.count || instance->intake.count) {
        intake_apply(&instance->intake, clock_now());
        /* Both events begin alike. */
        presence_disconnect(instance->rooms, ((struct mosquitto_evt_disconnect *)data)->client);
        instance_settle(instance, false);
    }
    return MOSQ_ERR_SUCCESS;
}

/* Never an ACL or authentication event: merely listening to one changes who is let in. Nor the
 * reload event, which brings no options, and to which either answer does harm on some version. */
static const struct {
    int event;
    MOSQ_FUNC_generic_callback callback;
} EVENTS[] = {
    {MOSQ_EVT_MESSAGE, on_message},
    {MOSQ_EVT_TICK, on_tick},
    {MOSQ_EVT_DISCONNECT, on_disconnect},
    {EVENT_CLIENT_OFFLINE, on_disconnect},
};

bool events_register(mosquitto_plugin_id_t *plugin, struct instance *instance)
{
    for (size_t i = 0; i < sizeof EVENTS / sizeof *EVENTS; i++) {
        int result = mosquitto_callback_register(plugin, EVENTS[i].event, EVENTS[i].callback, NULL,
                                                 instance);
        bool is_unknown =
            EVENTS[i].event == EVENT_CLIENT_OFFLINE && result == MOSQ_ERR_NOT_SUPPORTED;
        if (result != MOSQ_ERR_SUCCESS && result != MOSQ_ERR_ALREADY_EXISTS && !is_unknown) {
            return false;
        }
    }
    return true;
}

void events_unregister(mosquitto_plugin_id_t *plugin)
{
    for (size_t i = 0; i < sizeof EVENTS / sizeof *EVENTS; i++) {
        mosquitto_callback_unregister(plugin, EVENTS[i].event, EVENTS[i].callback, NULL);
    }
}
