#include "broker/publisher.h"

#include "broker/api.h"

#include <inttypes.h>
#include <stdio.h>

static bool add_seq(mosquitto_property **properties, uint64_t seq)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, seq);
    return mosquitto_property_add_string_pair(properties, MQTT_PROP_USER_PROPERTY, "seq", text) ==
           MOSQ_ERR_SUCCESS;
}

bool broker_publish(const struct frame *frame)
{
    /* Not publish_copy: on 2.0 it upsets the count that memory_limit goes by. */
    size_t size = frame->payload.size;
    void *payload = size ? mosquitto_malloc(size) : NULL;
    if (payload) {
        memcpy(payload, frame->payload.data, size);
    }
    mosquitto_property *properties = NULL;
    if ((size && !payload) || (frame->seq && !add_seq(&properties, frame->seq)) ||
        mosquitto_broker_publish(NULL, frame->topic, (int)size, payload, frame->qos, frame->retain,
                                 properties) != MOSQ_ERR_SUCCESS) {
        mosquitto_free(payload);
        mosquitto_property_free_all(&properties);
        return false;
    }
    return true;
}

void broker_log(void *context, enum severity severity, const char *line)
{
    (void)context;
    mosquitto_log_printf(severity == SEVERITY_NOTICE ? MOSQ_LOG_NOTICE : MOSQ_LOG_WARNING,
                         "roomstate: %s", line);
}

void broker_log_error(const char *line)
{
    mosquitto_log_printf(MOSQ_LOG_ERR, "roomstate: %s", line);
}
