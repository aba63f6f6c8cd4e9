#include "sim/story.h"

#include "base/memory.h"

#include <stdlib.h>

const char OPTIONS[] = "room r/+\n"
                       "room r/+/like\nstate_topic r/{1}\nfield /likes\nfold count\n"
                       "room r/+/here\nstate_topic r/{1}\nfield /viewers\nfold presence\n"
                       "room brief/+\nexpire 20s\nevent /action\n"
                       "room slow/+\nexpire 10m\n";

struct world *world;
struct sent sent[NODES][ROOMS];

static void on_frame(void *context, int node, const struct frame *frame)
{
    (void)context;
    int room = frame->topic[strlen(frame->topic) - 1] - '0';
    snprintf(sent[node][room].payload, sizeof sent[node][room].payload, "%.*s",
             (int)frame->payload.size, frame->payload.size ? frame->payload.data : "");
    sent[node][room].count++;
    sent[node][room].at = world->now;
}

void story_start_with(const char *options)
{
    memset(sent, 0, sizeof sent);
    world = world_create(1, NODES, options);
    world->on_frame = on_frame;
    world->traces = getenv("SEED");
    for (int i = 0; i < NODES; i++) {
        world->nodes[i].has_store = true;
        world->nodes[i].wall_error = (i - 1) * (3 * HOUR);
        world_start_node(world, i);
    }
    world_run_for(world, 10 * SECOND);
}

int story_start(void **state)
{
    (void)state;
    story_start_with(OPTIONS);
    return 0;
}

int story_finish(void **state)
{
    (void)state;
    world_destroy(world);
    return memory_used() != 0;
}

void publish(int node, const char *topic, const char *payload, nanos then_wait)
{
    assert_true(world_update(world, node, 0, topic, payload, true));
    world_run_for(world, then_wait);
}

void assert_all_sent(int room, const char *payload)
{
    for (int node = 0; node < NODES; node++) {
        assert_string_equal(sent[node][room].payload, payload);
    }
}
