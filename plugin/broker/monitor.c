#include "broker/monitor.h"

#include "base/checksum.h"
#include "base/memory.h"
#include "json/string.h"

#include <inttypes.h>
#include <stdio.h>

#define TOPIC(name) "$SYS/roomstate/" name

enum {
    MAX_REFUSALS_SHOWN = 10,
    MAX_QUOTED = 256,
    LEAST_RANKED = 2048, /* buckets in a slice */
    MOST_RANKED = 16384,
};

static bool publish(const struct monitor *monitor, const char *topic, struct bytes payload,
                    bool retain)
{
    const struct host *host = &monitor->engine->host;
    return host->publish(host->context,
                         &(struct frame){.topic = topic, .payload = payload, .retain = retain});
}

static void publish_if_changed(struct monitor *monitor, size_t index, const char *topic,
                               const char *value)
{
    char *published = monitor->published[index];
    if (strcmp(published, value) != 0 && publish(monitor, topic, bytes_of(value), true)) {
        snprintf(published, sizeof *monitor->published, "%s", value);
    }
}

static void publish_metrics(struct monitor *monitor)
{
    const struct rooms *rooms = monitor->engine->rooms;
    struct frames *frames = &monitor->engine->schedule.frames;
    const struct cluster *cluster = monitor->engine->schedule.cluster;
    const struct {
        const char *topic;
        uint64_t value;
    } numbers[METRIC_COUNT - 2] = {
        {TOPIC("rooms"), rooms->served_count},
        {TOPIC("rooms/pending"), rooms->due_count},
        {TOPIC("updates/received"), monitor->updates},
        {TOPIC("updates/refused"), monitor->refused},
        {TOPIC("frames/sent"), frames->sent},
        {TOPIC("memory"), memory_used()},
        {TOPIC("rules/ok"), monitor->rules_are_ok},
        {TOPIC("store/ok"), monitor->store && store_is_ok(monitor->store)},
        {TOPIC("redis/connected"), cluster && cluster_is_live(cluster)},
        {TOPIC("redis/nodes"), cluster ? cluster_node_count(cluster) : 0},
    };
    char text[sizeof *monitor->published];
    size_t index = 0;
    for (; index < sizeof numbers / sizeof *numbers; index++) {
        snprintf(text, sizeof text, "%" PRIu64, numbers[index].value);
        publish_if_changed(monitor, index, numbers[index].topic, text);
    }
    publish_if_changed(monitor, index++, TOPIC("version"), ROOMSTATE_VERSION);

    /* A second without frames leaves the figure as it was. */
    nanos lateness = lateness_take(&frames->lateness);
    if (lateness >= 0 || !*monitor->published[index]) {
        lateness = later(lateness, 0);
        snprintf(text, sizeof text, "%" PRId64 ".%02" PRId64, lateness / MILLISECOND,
                 lateness % MILLISECOND / (10 * MICROSECOND));
        publish_if_changed(monitor, index, TOPIC("frames/lateness"), text);
    }
}

static void publish_busiest(struct monitor *monitor, const struct activity *activity)
{
    struct buffer list = {0};
    buffer_put_byte(&list, '[');
    for (size_t i = 0; i < activity->busiest_count; i++) {
        const struct busy_room *room = &activity->busiest[i];
        buffer_printf(&list, "%s{\"topic\":", i ? "," : "");
        json_put_string(&list, room->topic);
        buffer_printf(&list, ",\"updates\":%" PRIu64 ",\"frames\":%" PRIu64 "}", room->updates,
                      room->frames);
    }
    buffer_put_byte(&list, ']');
    uint64_t hash = checksum(buffer_bytes(&list), 0);
    if (!list.failed && hash != monitor->busiest_hash &&
        publish(monitor, TOPIC("busiest"), buffer_bytes(&list), true)) {
        monitor->busiest_hash = hash;
    }
    buffer_free(&list);
}

/* Slices grow with the updates between them, so that a flooded broker still finishes in time. */
static void rank_rooms(struct monitor *monitor, nanos now)
{
    struct activity *activity = &monitor->engine->rooms->activity;
    uint64_t buckets = LEAST_RANKED + 8 * (monitor->updates - monitor->updates_ranked);
    monitor->updates_ranked = monitor->updates;
    if (activity_rank(activity, now, buckets < MOST_RANKED ? (size_t)buckets : MOST_RANKED)) {
        publish_busiest(monitor, activity);
        monitor->rank_at = ((nanos)activity->ranked_until + 1) * SECOND;
    }
}

void monitor_step(struct monitor *monitor, nanos now)
{
    if (now >= monitor->rank_at) {
        rank_rooms(monitor, now);
    }
    if (now < monitor->next_at) {
        return;
    }
    monitor->next_at = now + SECOND;
    publish_metrics(monitor);
    if (monitor->refusals_hidden) {
        log_printf(monitor->engine->rooms->log, SEVERITY_WARNING,
                   "%" PRIu64 " more refusals were not shown", monitor->refusals_hidden);
    }
    monitor->refusals_shown = 0;
    monitor->refusals_hidden = 0;
}

/* Clients choose topics and ids. Cut short and quoted, they cannot forge or crowd out the rest. */
static void put_member(struct buffer *out, const char *label, const char *text)
{
    struct bytes shown = {text, strnlen(text, MAX_QUOTED)};
    while (!utf8_is_valid(shown)) {
        shown.size--;
    }
    buffer_put(out, bytes_of(label));
    json_put_string(out, shown);
}

void monitor_refusal(struct monitor *monitor, const char *topic, const char *client_id,
                     const char *cause)
{
    monitor->refused++;
    if (monitor->refusals_shown == MAX_REFUSALS_SHOWN) {
        monitor->refusals_hidden++;
        return;
    }
    monitor->refusals_shown++;
    struct buffer report = {0};
    put_member(&report, "{\"topic\":", topic);
    put_member(&report, ",\"client\":", client_id ? client_id : "");
    put_member(&report, ",\"cause\":", cause);
    buffer_put_byte(&report, '}');
    if (!report.failed) {
        log_printf(monitor->engine->rooms->log, SEVERITY_WARNING, "refused %.*s", (int)report.size,
                   report.data);
        publish(monitor, TOPIC("refused"), buffer_bytes(&report), false);
    }
    buffer_free(&report);
}
