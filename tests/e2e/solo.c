#include "e2e/solo.h"

#include <stdlib.h>
#include <string.h>

struct solo solo;

void solo_attach(struct broker *broker)
{
    solo.broker = broker;
    solo.markers = 0;
    solo.watcher = solo_client(.id = "watcher");
    solo.writer = solo_client(.id = "writer");
    client_subscribe(solo.watcher, "#", 1);
}

void solo_relaunch(void)
{
    broker_launch(solo.broker);
    solo_attach(solo.broker);
}

void accepted(const char *topic, const char *payload)
{
    client_update(solo.writer, topic, payload);
}

void accepted_retained(const char *topic, const char *payload)
{
    assert_in_range(client_publish(solo.writer, topic, payload, .qos = 1, .retain = true), 0,
                    CLIENT_FIRST_FAILURE_CODE - 1);
}

void refused(const char *topic, const char *payload)
{
    int code = client_publish(solo.writer, topic, payload, .qos = 1);
    require(code >= CLIENT_FIRST_FAILURE_CODE, "%.200s to %.200s was not refused, but gave %d",
            payload, topic, code);
}

const struct received *expect(const char *topic, const char *payload)
{
    return client_await_payload(solo.watcher, topic, payload);
}

const struct received *folds_to(const char *topic, const char *update, const char *frame)
{
    size_t before = seen(topic);
    accepted(topic, update);
    client_await(solo.watcher, topic, before);
    return expect(topic, frame);
}

void passes(const char *topic, const char *payload)
{
    size_t before = seen(topic);
    accepted(topic, payload);
    require(seen(topic) == before + 1, "%s to %s did not pass", payload, topic);
    const struct received *message = client_newest(solo.watcher, topic);
    assert_string_equal(message->payload, payload);
    assert_int_equal(message->seq, 0);
    assert_false(message->retain);
}

static const char *follow_metric(const char *name)
{
    const char *topic = text("$SYS/roomstate/%s", name);
    client_subscribe(solo.watcher, topic, 0);
    client_sync(solo.watcher);
    client_await(solo.watcher, topic, 0);
    return topic;
}

void expect_metric(const char *name, const char *value)
{
    expect(follow_metric(name), value);
}

double read_metric(const char *name)
{
    const char *payload = client_newest(solo.watcher, follow_metric(name))->payload;
    char *end;
    double value = strtod(payload, &end);
    require(end != payload && !*end, "%s is no bare number: %s", name, payload);
    return value;
}

size_t seen(const char *topic)
{
    /* Twice, since the broker may write an answer ahead of the messages of the same turn. */
    client_sync(solo.watcher);
    client_sync(solo.watcher);
    return client_count(solo.watcher, topic) - (topic ? 0 : solo.markers);
}

size_t seen_by_marker(const char *topic, const char *marker)
{
    static int rooms;
    const char *end = strstr(marker, "marker") + strlen("marker");
    const char *room = text("%.*s%d", (int)(end - marker), marker, ++rooms);
    accepted(text("%s%s", room, end), "{\"marker\":1}");
    client_await(solo.watcher, room, 0);
    solo.markers++;
    return seen(topic);
}

const struct received *retained_on(const char *topic)
{
    struct client *joiner = solo_client();
    client_subscribe(joiner, topic, 0);
    client_sync(joiner);
    client_disconnect(joiner);
    return client_newest(joiner, NULL);
}
