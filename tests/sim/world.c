#include "sim/world.h"

#include "redis/messages.h"
#include "unit/config_text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define LINK_TIMEOUT (2 * SECOND)
#define BLOCK_TIME SECOND

uint64_t world_random(struct world *world, uint64_t below)
{
    uint64_t mixed = world->random += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return (mixed ^ mixed >> 31) % below;
}

void world_trace(const struct world *world, const char *format, ...)
{
    if (world->traces) {
        va_list arguments;
        va_start(arguments, format);
        printf("%10.4f ", (double)world->now / SECOND);
        vprintf(format, arguments);
        putchar('\n');
        va_end(arguments);
    }
}

static bool publish(void *context, const struct frame *frame)
{
    struct sim_link *link = context;
    struct world *world = link->world;
    world_trace(world, "node %d sends %s #%d %.*s", link->index, frame->topic, (int)frame->seq,
                (int)frame->payload.size, frame->payload.size ? frame->payload.data : "");
    world->on_frame(world->context, link->index, frame);
    return true;
}

static void log_line(void *context, enum severity severity, const char *line)
{
    (void)severity;
    struct sim_link *link = context;
    world_trace(link->world, "node %d logs: %s", link->index, line);
}

struct config *config_of(const char *options, bool with_redis)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s\n%s", with_redis ? "redis redis://127.0.0.1" : "store none", options);
    struct problem problem;
    struct config *config = config_of_bytes(buffer_bytes(&text), &problem);
    if (!config) {
        fprintf(stderr, "%s\n", problem.text);
        abort();
    }
    buffer_free(&text);
    return config;
}

static void send_command(void *context, struct message *command);

struct world *world_create(uint64_t seed, int node_count, const char *options)
{
    struct world *world = calloc(1, sizeof *world);
    world->now = SECOND;
    world->random = seed;
    world->node_count = node_count;
    world->config = config_of(options, true);
    for (int i = 0; i < node_count; i++) {
        world->links[i] = (struct sim_link){.world = world, .index = i, .delay = MILLISECOND};
        world->nodes[i] = (struct sim_node){.config = world->config,
                                            .publisher = {publish, &world->links[i]},
                                            .log = {log_line, &world->links[i]},
                                            .send = send_command,
                                            .boot = (nanos)world_random(world, 100 * HOUR)};
    }
    return world;
}

static nanos arrival(const struct pipe *pipe)
{
    return pipe->first ? (nanos)pipe->first->number : NEVER;
}

static void push(struct pipe *pipe, struct message *message, nanos at)
{
    message->next = NULL;
    message->number = (uint64_t)(pipe->first ? later(at, (nanos)pipe->last->number) : at);
    *(pipe->first ? &pipe->last->next : &pipe->first) = message;
    pipe->last = message;
}

static struct message *pop(struct pipe *pipe)
{
    struct message *message = pipe->first;
    pipe->first = message->next;
    message->next = NULL;
    return message;
}

static void drain(struct pipe *pipe)
{
    message_free_all(pipe->first);
    pipe->first = NULL;
}

static nanos one_way(struct sim_link *link)
{
    return link->world->now + link->delay / 2 +
           (nanos)world_random(link->world, (uint64_t)link->delay / 2);
}

/* False for a read that has to wait. */
static bool answer(struct sim_link *link, struct message *command, bool even_with_nothing)
{
    struct world *world = link->world;
    struct message *reply = message_new(LINK_REPLY, command->tag, 0);
    buffer_reserve(&command->body, command->body.size);
    if (!model_execute(&world->redis, EPOCH + world->now + world->redis_clock_error,
                       buffer_bytes(&command->body), command->body.data + command->body.size,
                       &reply->body) &&
        !even_with_nothing) {
        message_free(reply);
        return false;
    }
    push(&link->replies, reply, one_way(link));
    return true;
}

static void answer_reads(struct world *world)
{
    for (struct sim_link *link = world->links; link < world->links + world->node_count; link++) {
        while (link->reads.first &&
               answer(link, link->reads.first, arrival(&link->reads) <= world->now)) {
            message_free(pop(&link->reads));
        }
    }
}

static void execute(struct sim_link *link, struct message *command)
{
    struct world *world = link->world;
    world->commands_run++;
    if (command->kind == LINK_BLOCKING_COMMAND) {
        push(&link->reads, command, world->now + BLOCK_TIME);
    } else {
        answer(link, command, true);
        command->next = world->kept;
        world->kept = command;
    }
    answer_reads(world);
}

/* Takes BATCH_KNOWS_OWN_VALUES out of the command's batch, if it has one. */
static void disguise_as_older(struct message *command)
{
    for (struct reader words = reader_of(buffer_bytes(&command->body)); words.left;) {
        struct bytes word = read_sized(&words);
        struct batch_header header;
        struct reader items;
        if (wire_read_batch(word, &header, &items) == WIRE_OK) {
            struct buffer batch = {0};
            header.flags &= ~BATCH_KNOWS_OWN_VALUES;
            wire_put_batch(&batch, &header, read_rest(&items));
            bytes_copy((char *)word.data, buffer_bytes(&batch));
            buffer_free(&batch);
            return;
        }
    }
}

static void send_command(void *context, struct message *command)
{
    struct sim_link *link = context;
    if (link->is_older) {
        disguise_as_older(command);
    }
    if (link->is_up && command->number == link->connection) {
        push(&link->commands, command, one_way(link));
    } else {
        message_free(command);
    }
}

static void tell(struct sim_link *link, struct message *message)
{
    message->number = link->connection;
    node_run(&link->world->nodes[link->index], link->world->now, message);
}

static void close_connection(struct sim_link *link)
{
    struct world *world = link->world;
    while (link->commands.first && !world->redis_is_down && world_random(world, 4)) {
        execute(link, pop(&link->commands));
    }
    drain(&link->commands);
    drain(&link->replies);
    drain(&link->reads);
    link->is_up = false;
    link->change_at = world->now + 50 * MILLISECOND + (nanos)world_random(world, 950 * MILLISECOND);
}

void world_break_link(struct world *world, int index)
{
    if (world->nodes[index].rooms) {
        close_connection(&world->links[index]);
        tell(&world->links[index], message_new(LINK_DOWN, 0, 0));
    }
}

void world_cut(struct world *world, int index, bool is_cut)
{
    struct sim_link *link = &world->links[index];
    world_trace(world, "node %d is %s", index, is_cut ? "cut off" : "no longer cut off");
    if (link->is_up && is_cut != link->is_cut) {
        link->change_at = is_cut ? world->now + LINK_TIMEOUT : NEVER;
    }
    link->is_cut = is_cut;
}

void world_set_redis_down(struct world *world, bool is_down)
{
    world_trace(world, "Redis is %s", is_down ? "down" : "up");
    world->redis_is_down = is_down;
    for (int i = 0; i < world->node_count && is_down; i++) {
        world_break_link(world, i);
    }
}

static nanos link_wake_time(const struct sim_link *link)
{
    nanos at = earlier(link->change_at, arrival(&link->reads));
    return link->is_cut ? at
                        : earlier(at, earlier(arrival(&link->commands), arrival(&link->replies)));
}

static void step_link(struct sim_link *link)
{
    struct world *world = link->world;
    if (link->change_at <= world->now && (link->is_cut || world->redis_is_down)) {
        world_break_link(world, link->index);
    } else if (link->change_at <= world->now) {
        link->is_up = true;
        link->connection++;
        link->change_at = NEVER;
        tell(link, message_new(LINK_UP, 0, 0));
    }
    while (!link->is_cut && arrival(&link->commands) <= world->now) {
        execute(link, pop(&link->commands));
    }
    if (arrival(&link->reads) <= world->now) {
        answer_reads(world);
    }
    while (!link->is_cut && arrival(&link->replies) <= world->now) {
        tell(link, pop(&link->replies));
    }
}

void world_run_for(struct world *world, nanos duration)
{
    for (nanos until = world->now + duration;;) {
        nanos next = NEVER;
        int chosen = 0;
        for (int i = 0; i < world->node_count; i++) {
            struct sim_node *node = &world->nodes[i];
            if (node->rooms) {
                nanos at = earlier(node_wake_time(node), link_wake_time(&world->links[i]));
                chosen = at < next ? i : chosen;
                next = earlier(at, next);
            }
        }
        if (next > until) {
            world->now = until;
            return;
        }
        world->now = later(world->now + 1, next);
        step_link(&world->links[chosen]);
        node_run(&world->nodes[chosen], world->now, NULL);
    }
}

void world_start_node(struct world *world, int index)
{
    world_trace(world, "node %d starts", index);
    node_start(&world->nodes[index], world->now, 1 + world_random(world, UINT64_MAX));
    world->links[index].change_at = world->now + 2 * world->links[index].delay;
}

void world_kill_node(struct world *world, int index)
{
    world_trace(world, "node %d ends", index);
    close_connection(&world->links[index]);
    node_kill(&world->nodes[index]);
}

void world_stop_node(struct world *world, int index)
{
    struct sim_node *node = &world->nodes[index];
    struct sim_link *link = &world->links[index];
    if (node->has_store) {
        node_checkpoint(node, world->now, true);
    }
    /* The rest of the world stands still meanwhile, which only makes the stop quick. */
    for (struct message *reply = NULL;
         link->is_up && !link->is_cut && !node_leave(node, world->now, reply);) {
        while (link->commands.first) {
            execute(link, pop(&link->commands));
        }
        reply = pop(&link->replies);
        reply->number = link->connection;
    }
    node_close_store(node);
    world_kill_node(world, index);
}

bool world_update(struct world *world, int index, int client, const char *topic,
                  const char *payload, bool retained)
{
    world_trace(world, "node %d takes %s %s", index, topic, payload);
    return node_update(&world->nodes[index], world->now, client, topic, payload, retained);
}

void world_destroy(struct world *world)
{
    for (int i = 0; i < world->node_count; i++) {
        node_free(&world->nodes[i]);
        drain(&world->links[i].commands);
        drain(&world->links[i].replies);
        drain(&world->links[i].reads);
    }
    message_free_all(world->kept);
    config_free(world->config);
    free(world);
}
