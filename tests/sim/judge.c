#include "sim/judge.h"

#include "base/checksum.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const TOPICS[JUDGED_ROOMS] = {"live/a", "live/b",  "tree/c",
                                                 "last/d", "alarm/e", "brief/f"};

__attribute__((format(printf, 3, 4))) static void expect(struct judge *judge, bool holds,
                                                         const char *format, ...)
{
    if (!holds && !*judge->failure) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(judge->failure, sizeof judge->failure, format, arguments);
        va_end(arguments);
        world_trace(judge->world, "BROKEN: %s", judge->failure);
    }
}

static enum judged_room room_of(const char *topic)
{
    enum judged_room room = 0;
    while (strcmp(TOPICS[room], topic) != 0) {
        room++;
    }
    return room;
}

static void note(struct sighting *sighting, const struct frame *frame, nanos now)
{
    snprintf(sighting->payload, sizeof sighting->payload, "%.*s", (int)frame->payload.size,
             frame->payload.size ? frame->payload.data : "");
    sighting->seq = frame->payload.size ? frame->seq : 0;
    sighting->at = now;
    sighting->may_repeat = false;
}

static nanos round_trip(const struct judge *judge)
{
    nanos longest = 0;
    for (int i = 0; i < judge->world->node_count; i++) {
        longest = later(longest, 2 * judge->world->links[i].delay);
    }
    return longest;
}

static void check_numbers(struct judge *judge, int node, const struct frame *frame)
{
    json_t *state = json_loadb(frame->payload.data, frame->payload.size, 0, NULL);
    expect(judge, state, "node %d sent what is no JSON", node);
    long likes = (long)json_integer_value(json_object_get(state, "likes"));
    long version = (long)json_integer_value(json_object_get(state, "version"));
    json_decref(state);
    expect(judge, likes <= judge->likes, "node %d shows %ld likes of %ld", node, likes,
           judge->likes);
    expect(judge, likes >= judge->likes_seen[node], "node %d went back to %ld likes", node, likes);
    expect(judge, version >= judge->version_seen[node] || judge->may_reorder,
           "node %d went back to version %ld", node, version);
    judge->likes_seen[node] = likes;
    judge->version_seen[node] = version;
}

static void check_calm_frame(struct judge *judge, int node, const struct frame *frame)
{
    enum judged_room room = room_of(frame->topic);
    const struct sighting *before = &judge->seen[node][room];
    /* A broker that slept through a room's deletion and return brings its old seq back. */
    bool is_deleted_at_times = room == ROOM_TREE || room == ROOM_SCORE || room == ROOM_BRIEF;
    bool may_jump = before->may_repeat || (is_deleted_at_times && judge->has_restarted);
    expect(judge, !before->at || may_jump || frame->seq == before->seq + 1,
           "node %d jumped to seq %d in %s", node, (int)frame->seq, frame->topic);
    /* seq starts again after a deletion, and a late joiner's first frame may be fresher. */
    if (!is_deleted_at_times && before->at && !before->may_repeat) {
        uint64_t *first = &judge->hashes[room][frame->seq % MAX_SEQ];
        *first = *first ? *first : checksum(frame->payload, 0);
        expect(judge, *first == checksum(frame->payload, 0), "seq %d of %s differs on node %d",
               (int)frame->seq, frame->topic, node);
    }
}

/* Each update to the brief room carries its own time, if it was taken in step with the cluster. */
static void check_expiry(struct judge *judge, int node, const struct sighting *before)
{
    const char *time = strchr(before->payload, ':');
    nanos updated_at = later(time ? strtoll(time + 1, NULL, 10) : 0, judge->brief_updated_at);
    nanos age = judge->world->now - updated_at;
    /* An update that is still on its way brings the room back. */
    bool has_crossed = age < judge->interval + 50 * MILLISECOND + 3 * round_trip(judge);
    expect(judge, !updated_at || has_crossed || age >= BRIEF_EXPIRY,
           "node %d expired a room after %d ms", node, (int)(age / MILLISECOND));
}

static void on_frame(void *context, int node, const struct frame *frame)
{
    struct judge *judge = context;
    nanos now = judge->world->now;
    enum judged_room room = room_of(frame->topic);
    struct sighting *before = &judge->seen[node][room];
    judge->frames += room != ROOM_BRIEF;
    if (!frame->seq) {
        judge->events_seen[node]++;
        return;
    }
    expect(judge, frame->seq + before->may_repeat > before->seq,
           "node %d sent seq %d after %d in %s", node, (int)frame->seq, (int)before->seq,
           frame->topic);
    expect(judge,
           !frame->payload.size || !memmem(frame->payload.data, frame->payload.size, "action", 6),
           "node %d stored an event", node);
    /* A broker's first frame repeats one of the past, so the next can follow it closely. */
    bool is_early = before->at > judge->started_at[node] + SECOND && room != ROOM_ALARM &&
                    now - before->at < judge->interval - 2 * round_trip(judge);
    before->early_frames += is_early;
    expect(judge, before->early_frames <= judge->recoveries, "node %d broke the cap in %s", node,
           frame->topic);
    if (judge->is_calm) {
        check_calm_frame(judge, node, frame);
    }
    if (room == ROOM_LIVE) {
        check_numbers(judge, node, frame);
    }
    if (room == ROOM_BRIEF && !frame->payload.size && *before->payload) {
        check_expiry(judge, node, before);
    }
    note(before, frame, now);
}

static bool on_lone_frame(void *context, const struct frame *frame)
{
    struct judge *judge = context;
    if (frame->seq) {
        note(&judge->expected[room_of(frame->topic)], frame, judge->world->now);
    }
    return true;
}

void judge_init(struct judge *judge, struct world *world, const char *options, nanos interval)
{
    *judge = (struct judge){.world = world, .interval = interval};
    judge->lone.config = config_of(options, false);
    judge->lone.publisher = (struct publisher){on_lone_frame, judge};
    node_start(&judge->lone, world->now, 1);
    world->on_frame = on_frame;
    world->context = judge;
}

void judge_fini(struct judge *judge)
{
    node_free(&judge->lone);
    config_free((struct config *)judge->lone.config);
}

void judge_update(struct judge *judge, int node, int client, const char *topic, const char *payload)
{
    struct world *world = judge->world;
    if (strcmp(topic, "live/a/like") == 0) {
        judge->like_times[judge->likes] = world->now;
        judge->like_nodes[judge->likes++] = node;
    }
    judge->updated_at[node] = world->now;
    judge->events += strstr(payload, "action") != NULL;
    expect(judge, world_update(world, node, client, topic, payload, true), "%s was refused", topic);

    struct route route;
    struct problem cause;
    route_find(judge->lone.config, topic, &route);
    struct update update = {&route, bytes_of(payload), true, &world->nodes[node].clients[client],
                            false};
    judge->lone.now = world->now;
    engine_update(judge->lone.engine, &update, &cause);
}

static void disconnect_from_lone(struct judge *judge, int node, int client)
{
    judge->lone.now = judge->world->now;
    engine_disconnect(judge->lone.engine, &judge->world->nodes[node].clients[client]);
}

void judge_disconnect(struct judge *judge, int node, int client)
{
    world_trace(judge->world, "node %d loses client %d", node, client);
    node_disconnect(&judge->world->nodes[node], judge->world->now, client);
    disconnect_from_lone(judge, node, client);
}

void judge_start(struct judge *judge, int node)
{
    judge->started_at[node] = judge->world->now;
    world_start_node(judge->world, node);
}

void judge_end(struct judge *judge, int node, bool gracefully)
{
    bool has_store = judge->world->nodes[node].has_store;
    judge->has_restarted |= has_store;
    (gracefully ? world_stop_node : world_kill_node)(judge->world, node);
    for (int client = 0; client < NODE_CLIENTS; client++) {
        disconnect_from_lone(judge, node, client);
    }
    for (int room = 0; room < JUDGED_ROOMS; room++) {
        judge->seen[node][room].may_repeat = true;
    }
    nanos safe_until = judge->world->now - UNJOURNALED_TIME;
    if (!gracefully && judge->world->nodes[node].at_qos_0 && judge->updated_at[node] > safe_until) {
        judge->may_lose = true;
        for (long i = judge->likes - 1; i >= 0 && judge->like_times[i] > safe_until; i--) {
            judge->like_nodes[i] = judge->like_nodes[i] == node ? -1 : judge->like_nodes[i];
        }
    }
    if (!has_store) {
        judge->may_lose |= !(gracefully && judge->is_calm);
        memset(judge->seen[node], 0, sizeof judge->seen[node]);
        judge->likes_seen[node] = judge->version_seen[node] = 0;
        for (long i = 0; i < judge->likes; i++) {
            judge->like_nodes[i] = judge->like_nodes[i] == node ? -1 : judge->like_nodes[i];
        }
    }
}

/* The likes that were taken by `then`: by any broker, or else by this one. */
static long likes_until(const struct judge *judge, nanos then, int node, bool by_any)
{
    long count = 0;
    for (long i = 0; i < judge->likes && judge->like_times[i] <= then; i++) {
        count += by_any || judge->like_nodes[i] == node;
    }
    return count;
}

void judge_wait(struct judge *judge, nanos duration)
{
    struct world *world = judge->world;
    world_run_for(world, duration);
    node_run(&judge->lone, world->now, NULL);
    /* Under faults a broker may pass over one shared frame that lacks what it had sent alone. */
    nanos wait = judge->is_calm ? judge->interval + 50 * MILLISECOND + 3 * round_trip(judge)
                                : 2 * judge->interval + 700 * MILLISECOND;
    for (int node = 0; node < world->node_count; node++) {
        expect(judge, !world->nodes[node].has_spun, "node %d spins", node);
        if (world->nodes[node].rooms && world->now > judge->started_at[node] + 3 * SECOND) {
            long owed = likes_until(judge, world->now - wait, node, judge->is_calm);
            expect(judge, judge->likes_seen[node] >= owed, "node %d shows %ld likes, and owes %ld",
                   node, judge->likes_seen[node], owed);
        }
    }
}

static void check_agreement(struct judge *judge, int first_room)
{
    for (int room = first_room; room < ROOM_BRIEF; room++) {
        bool is_open =
            judge->may_lose || judge->may_reorder || (room == ROOM_TREE && judge->tree_nests);
        const struct sighting *right = is_open ? &judge->seen[0][room] : &judge->expected[room];
        for (int node = 0; node < judge->world->node_count; node++) {
            const struct sighting *seen = &judge->seen[node][room];
            expect(judge, strcmp(seen->payload, right->payload) == 0, "node %d ends on %s, not %s",
                   node, seen->payload, right->payload);
            expect(judge, seen->seq == judge->seen[0][room].seq,
                   "node %d ends on another seq in %s", node, TOPICS[room]);
        }
    }
}

void judge_finish(struct judge *judge)
{
    struct world *world = judge->world;
    /* The live room comes later, as the presence of a dead broker has 10 s to go. */
    judge_wait(judge, 5 * SECOND + judge->interval);
    check_agreement(judge, ROOM_LIVE + 1);
    judge_wait(judge, 5 * SECOND - judge->interval);
    check_agreement(judge, ROOM_LIVE);

    long surviving = 0;
    for (int node = 0; node < world->node_count; node++) {
        surviving += likes_until(judge, world->now, node, false);
        expect(judge, judge->events_seen[node] <= judge->events, "node %d repeated an event", node);
        expect(judge,
               judge->events_seen[node] == judge->events || !judge->is_calm ||
                   judge->started_at[node] > SECOND,
               "node %d missed an event", node);
    }
    expect(judge, judge->likes_seen[0] >= surviving, "%ld likes are left of %ld",
           judge->likes_seen[0], surviving);

    uint64_t frames = judge->frames;
    judge_wait(judge, 16 * SECOND);
    for (int node = 0; node < world->node_count; node++) {
        expect(judge, !*judge->seen[node][ROOM_BRIEF].payload, "node %d never expires a room",
               node);
    }
    expect(judge, judge->frames == frames, "frames go on without a change");
    expect(judge, world->redis.end - world->redis.first <= 12 * (size_t)world->node_count,
           "the Stream is not trimmed");
}
