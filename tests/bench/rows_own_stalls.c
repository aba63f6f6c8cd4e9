/* The longest call into the plugin, by the stopwatch, after histories that leave a room small but
 * could make it costly. Each is tried on one broker and on a cluster, whose worst node counts.
 */
#include "bench/bench.h"
#include "bench/payloads.h"
#include "bench/report.h"
#include "bench/rig.h"
#include "bench/stopwatch.h"
#include "support/scratch.h"
#include "support/text.h"
#include "support/wait.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TARGET ((struct target){.most = 10})
#define ROOM "room/0"
#define SHORT_INTERVAL "plugin_opt_interval 100ms\n"
/* How long a history takes to send, if the broker keeps up. */
#define HISTORY_TIME (4 * SECOND)
/* So that a checkpoint is among the calls. */
#define USE_TIME CHECKPOINT_TIME

struct timed_node {
    struct rig rig;
    struct stopwatch *stopwatch;
    struct wire publisher;
    /* Subscribes to ROOM. */
    struct wire watcher;
    uint64_t updates;
};

struct trial {
    const char *name;
    struct timed_node nodes[NODES];
    int count;
    unsigned marks;
    /* The size of the frame that showed the last mark. */
    size_t frame_size;
    /* The longest call before the history was complete. */
    nanos while_making;
};

/* From here on, this process's brokers load the stopwatch and a copy of the plugin that calls it.
 */
static void use_stopwatch(void)
{
    size_t size;
    char *plugin = file_load(broker_plugin(), &size);
    size_t length = strlen(MOSQUITTO_IMPORTS);
    for (char *at = plugin; (at = memmem(at, plugin + size - at, MOSQUITTO_IMPORTS, length));) {
        at = mempcpy(at, STOPWATCH_IMPORTS, length);
    }
    const char *copy = text("%s/roomstate.so", scratch_folder());
    file_write_bytes(copy, plugin, size);
    free(plugin);
    const char *library = getenv("STOPWATCH");
    require(library, "STOPWATCH is not set");
    setenv(STOPWATCH_FOLDER_VARIABLE, scratch_folder(), 1);
    setenv("PLUGIN", copy, 1);
    setenv("BROKER_PRELOAD", library, 1);
}

static struct stopwatch *stopwatch_of(const struct broker *broker)
{
    const char *path = text("%s/%d", getenv(STOPWATCH_FOLDER_VARIABLE), broker->pid);
    int file = open(path, O_RDWR | O_CLOEXEC);
    void *map = mmap(NULL, sizeof(struct stopwatch), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(map != MAP_FAILED, "cannot map %s: %m", path);
    close(file);
    return map;
}

static void start(struct trial *trial, const char *options)
{
    use_stopwatch();
    struct setup setup = {.options = options, .no_delay = true};
    struct rig rigs[NODES];
    if (trial->count == NODES) {
        rig_start_cluster(setup, rigs);
    } else {
        rigs[0] = rig_start(setup);
    }
    for (int i = 0; i < trial->count; i++) {
        int port = rigs[i].broker->port;
        trial->nodes[i] = (struct timed_node){rigs[i], stopwatch_of(rigs[i].broker),
                                              wire_open(port), .watcher = wire_open(port)};
        wire_subscribe(&trial->nodes[i].watcher, ROOM);
    }
}

static void queue(struct timed_node *node, const char *topic, struct bytes payload)
{
    wire_queue(&node->publisher, bytes_of(topic), payload, 0, false);
    node->updates++;
}

/* Returns the size of the node's first message on ROOM that holds the piece. */
static size_t await_piece(struct timed_node *node, const char *piece)
{
    struct bytes frame;
    do {
        frame = wire_expect(&node->watcher).payload;
    } while (!memmem(frame.data, frame.size, piece, strlen(piece)));
    return frame.size;
}

/* Sends {"KEY":n} through the next node in turn, and waits until every node shows it. */
static void mark(struct trial *trial, const char *topic, const char *key)
{
    struct timed_node *sender = &trial->nodes[trial->marks % trial->count];
    const char *member = text("\"%s\":\"mark %u\"", key, trial->marks++);
    queue(sender, topic, bytes_of(text("{%s}", member)));
    wire_flush(&sender->publisher);
    for (int i = 0; i < trial->count; i++) {
        struct timed_node *node = &trial->nodes[i];
        trial->frame_size = await_piece(node, member);
    }
}

static void keep_marking(struct trial *trial, const char *topic, const char *key)
{
    nanos end = meter_now() + lasting(USE_TIME);
    do {
        mark(trial, topic, key);
    } while (meter_now() < end);
}

static void end_history(struct trial *trial)
{
    for (int i = 0; i < trial->count; i++) {
        struct timed_node *node = &trial->nodes[i];
        trial->while_making = later(trial->while_making, node->stopwatch->longest_call);
        node->stopwatch->longest_call = 0;
        node->stopwatch->longest_turn = 0;
        node->stopwatch->all_calls = 0;
    }
}

static void finish(struct trial *trial, const char *what, double frames)
{
    nanos longest = 0;
    for (int i = 0; i < trial->count; i++) {
        struct timed_node *node = &trial->nodes[i];
        rig_check(&node->rig, node->updates, frames);
        require(node->stopwatch->messages >= node->updates && node->stopwatch->ticks > 0,
                "the stopwatch missed calls");
        longest = later(longest, node->stopwatch->longest_call);
    }
    report((struct row){trial->name, text("%s%s", what, trial->count > 1 ? ", 3 nodes" : ""), "ms",
                        in_units(longest, MILLISECOND), 0, TARGET});
    report((struct row){text("%s-before", trial->name), "  while that came about", "ms",
                        in_units(trial->while_making, MILLISECOND), 0, TARGET});
}

static void report_memory(const struct trial *trial)
{
    double most = 0;
    for (int i = 0; i < trial->count; i++) {
        most = fmax(most, meter_resident_bytes(trial->nodes[i].rig.broker->pid));
    }
    report((struct row){text("%s-memory", trial->name), "  the broker's memory", "MB",
                        .value = most / 1e6});
}

static void queue_members(struct timed_node *node, unsigned first, unsigned count,
                          const char *value)
{
    struct buffer patch = {0};
    for (unsigned i = 0; i < count; i++) {
        buffer_printf(&patch, "%c\"job%u\":%s", i ? ',' : '{', first + i, value);
    }
    buffer_put_byte(&patch, '}');
    queue(node, ROOM, buffer_bytes(&patch));
    buffer_free(&patch);
}

static void deleted_keys(struct trial *trial)
{
    enum {
        KEYS_AN_UPDATE = 500
    };
    start(trial, SHORT_INTERVAL);
    unsigned steps = scaled(1000000) / KEYS_AN_UPDATE;
    nanos begun = meter_now();
    for (unsigned step = 0; step < steps; step++) {
        meter_sleep_until(begun + lasting(HISTORY_TIME) * step / steps);
        queue_members(&trial->nodes[0], step * KEYS_AN_UPDATE, KEYS_AN_UPDATE, "1");
        queue_members(&trial->nodes[0], step * KEYS_AN_UPDATE, KEYS_AN_UPDATE, "null");
        wire_sync(&trial->nodes[0].publisher);
    }
    mark(trial, ROOM, "title");
    end_history(trial);
    keep_marking(trial, ROOM, "title");
    require(trial->frame_size < 30, "the room has more than one member");
    finish(trial, "longest call: 1,000,000 keys were deleted", trial->marks);
    report_memory(trial);
}

static void many_lists(struct trial *trial)
{
    enum {
        KEEP = 20,
        ITEM_SIZE = 1000,
        ITEMS_A_STEP = 100
    };
    start(trial, SHORT_INTERVAL "plugin_opt_max_state 100K\nplugin_opt_room chat/+/+\n"
                                "plugin_opt_state_topic room/{1}\nplugin_opt_fold recent\n"
                                "plugin_opt_field /chat/{2}\n");
    unsigned lists = scaled(5000);
    unsigned items = lists * KEEP;
    struct bytes item = bytes_of(text("\"%s\"", text_repeat("x", ITEM_SIZE - 2)));
    nanos begun = meter_now();
    for (unsigned i = 0; i < items; i++) {
        queue(&trial->nodes[0], text("chat/0/%u", i % lists), item);
        if (i % ITEMS_A_STEP == 0) {
            wire_sync(&trial->nodes[0].publisher);
            meter_sleep_until(begun + lasting(HISTORY_TIME) * i / items);
        }
    }
    mark(trial, "chat/0/0", "text");
    end_history(trial);
    keep_marking(trial, "chat/0/0", "text");
    require(trial->frame_size > 50000, "the frame has only %zu bytes", trial->frame_size);
    finish(trial, "longest call: 5,000 lists got 20 items of 1 KB", trial->marks);
    report_memory(trial);
}

static void events(struct trial *trial)
{
    enum {
        MEMBERS = 5000
    };
    start(trial, SHORT_INTERVAL "plugin_opt_event /action\n");
    struct buffer state = {0};
    payload_all_members(&state, MEMBER_KEY, MEMBERS);
    queue(&trial->nodes[0], ROOM, buffer_bytes(&state));
    mark(trial, ROOM, "title");
    end_history(trial);
    unsigned count = scaled(500);
    nanos begun = meter_now();
    for (unsigned i = 0; i < count; i++) {
        meter_sleep_until(begun + lasting(USE_TIME) * i / count);
        mark(trial, ROOM, "action");
        require(trial->frame_size > state.size, "an event came without the state");
    }
    buffer_free(&state);
    nanos all_calls = trial->nodes[0].stopwatch->all_calls;
    finish(trial, "longest call: events in a room of 5,000 members", count);
    report((struct row){text("%s-each", trial->name), "  a node's calls for each event", "us",
                        .value = in_units(all_calls, MICROSECOND) / count});
}

/* The longest turn of a broker whose rooms are none of the plugin's, when a client deletes them. */
static nanos turn_without_plugin(unsigned rooms)
{
    struct rig rig = rig_start((struct setup){.options = "plugin_opt_room other/+\n"});
    struct stopwatch *stopwatch = stopwatch_of(rig.broker);
    rig_fill(&rig, rooms);
    rig_await_retained(&rig, rooms);
    struct traffic deletions = {payload_nothing, .rooms = rooms, .retain = true};
    struct sender sender = sender_open(rig.broker->port, deletions);
    stopwatch->longest_turn = 0;
    while (sender.sent < rooms) {
        sender_burst(&sender, 100);
    }
    sender_close(&sender);
    rig_await_packets(&rig, 2 * (uint64_t)rooms);
    return stopwatch->longest_turn;
}

static void expiry(struct trial *trial)
{
    unsigned rooms = scaled(200000);
    /* Time to make all the rooms, and then for all their first frames. */
    nanos life = quick ? 2 * SECOND : trial->count == 1 ? 9 * SECOND : 18 * SECOND;
    start(trial, text("plugin_opt_interval %gs\nplugin_opt_expire %gs\n",
                      in_units(life / 4, SECOND), in_units(life, SECOND)));
    struct timed_node *first = &trial->nodes[0];
    nanos begun = meter_now();
    rig_fill(&first->rig, rooms);
    first->updates = rooms;
    nanos filled = meter_now();
    require(filled < begun + life - SECOND / 2, "rooms expire before the last is made");
    meter_sleep_until(begun + life - SECOND / 4);
    end_history(trial);
    /* Frozen, a broker finds them all expired at once. A cluster would take that for an outage. */
    if (trial->count == 1) {
        kill(first->rig.broker->pid, SIGSTOP);
        meter_sleep_until(filled + life);
        kill(first->rig.broker->pid, SIGCONT);
    }
    nanos longest_turn = 0;
    for (int i = 0; i < trial->count; i++) {
        struct timed_node *node = &trial->nodes[i];
        rig_await(&node->rig, "frames/sent", 2.0 * rooms);
        rig_await_none(&node->rig, "rooms");
        longest_turn = later(longest_turn, node->stopwatch->longest_turn);
    }
    finish(trial, "longest call: 200,000 rooms expire together", 2.0 * rooms);
    /* What the plugin frees can cost the broker later, inside its own calls to the allocator. */
    nanos plain = turn_without_plugin(rooms);
    const char *what = text("  the broker's longest turn, past %.1f ms for plain deletions",
                            in_units(plain, MILLISECOND));
    report((struct row){text("%s-turn", trial->name), what, "ms",
                        in_units(later(longest_turn - plain, 0), MILLISECOND), 0, TARGET});
}

static void busy_large_rooms(struct trial *trial)
{
    enum {
        MEMBERS = 5400,
        UPDATES_A_STEP = 10
    };
    const nanos step = 2 * MILLISECOND;
    start(trial, "");
    struct traffic traffic = {payload_members, MEMBERS, quick ? 2 : 50, .key_start = MEMBER_KEY};
    struct sender senders[NODES];
    for (int i = 0; i < trial->count; i++) {
        senders[i] = sender_open(trial->nodes[i].rig.broker->port, traffic);
        /* Only the first node sends the whole states. */
        senders[i].sent = i ? traffic.rooms : 0;
    }
    sender_fill(&senders[0]);
    trial->nodes[0].updates = traffic.rooms;
    for (int i = 0; i < trial->count; i++) {
        struct timed_node *node = &trial->nodes[i];
        rig_await(&node->rig, "frames/sent", traffic.rooms);
    }
    end_history(trial);
    nanos time = lasting(USE_TIME);
    nanos begun = meter_now();
    for (nanos turn = 0; turn < time / step; turn++) {
        meter_sleep_until(begun + turn * step);
        int node = (int)(turn % trial->count);
        sender_burst(&senders[node], UPDATES_A_STEP);
        trial->nodes[node].updates += UPDATES_A_STEP;
    }
    mark(trial, ROOM, "title");
    require(trial->frame_size > 95000, "the frame has only %zu bytes", trial->frame_size);
    finish(trial, "longest call: 50 busy rooms of 100 KB",
           traffic.rooms * in_units(time, SECOND) / 2);
}

/* Returns once the broker has read the file, which may be before its rooms have followed. */
static void reload_with(const struct broker *broker, const char *path, const char *rules)
{
    static const char READ[] = "read the rules again";
    size_t before = broker_log_count(broker, READ);
    file_write(path, rules);
    kill(broker->pid, SIGHUP);
    wait_until(broker_log_count(broker, READ) > before);
}

/* Every room gets new timers, loses its rule, and gets it back, which sends its frame again. */
static void reloads(const char *name, const void *unused)
{
    (void)unused;
    struct trial trial = {name, .count = 1};
    unsigned rooms = scaled(1000000);
    const char *path = text("%s/rules.conf", scratch_folder());
    file_write(path, "room room/+\n");
    start(&trial, text("plugin_opt_rules %s\n", path));
    struct timed_node *node = &trial.nodes[0];
    rig_fill(&node->rig, rooms);
    node->updates = rooms;
    rig_await(&node->rig, "frames/sent", rooms);
    end_history(&trial);
    reload_with(node->rig.broker, path, "room room/+\ninterval 100ms\nexpire 1d\n");
    mark(&trial, ROOM, "title");
    reload_with(node->rig.broker, path, "room other/+\n");
    reload_with(node->rig.broker, path, "room room/+\n");
    rig_await(&node->rig, "frames/sent", 2.0 * rooms + 1);
    finish(&trial, "longest call: three reloads of 1,000,000 rooms", 2.0 * rooms + 1);
    report((struct row){text("%s-turn", name), "  the broker's longest turn", "ms",
                        in_units(node->stopwatch->longest_turn, MILLISECOND), 0, TARGET});
}

struct history {
    const char *name;
    void (*run)(struct trial *trial);
};

static const struct history histories[] = {
    {"deleted", deleted_keys}, {"lists", many_lists},      {"event", events},
    {"expiry", expiry},        {"100k", busy_large_rooms},
};

static void alone(const char *name, const void *history)
{
    ((const struct history *)history)->run(&(struct trial){name, .count = 1});
}

static void in_a_cluster(const char *name, const void *history)
{
    ((const struct history *)history)->run(&(struct trial){name, .count = NODES});
}

void measure_own_stalls(void)
{
    for (size_t i = 0; i < LENGTH(histories); i++) {
        measure(text("own/solo/%s", histories[i].name), alone, &histories[i]);
    }
    measure("own/solo/reload", reloads, NULL);
    for (size_t i = 0; i < LENGTH(histories); i++) {
        measure(text("own/cluster/%s", histories[i].name), in_a_cluster, &histories[i]);
    }
}
