/* Promises that take an hour, or an exact order of events, on a simulated cluster of three. */
#include "base/memory.h"
#include "rooms/contents.h"
#include "sim/world.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum {
    NODES = 3,
    ROOMS = 4
};

static const char OPTIONS[] = "room r/+\n"
                              "room r/+/like\nstate_topic r/{1}\nfield /likes\nfold count\n"
                              "room r/+/here\nstate_topic r/{1}\nfield /viewers\nfold presence\n"
                              "room brief/+\nexpire 20s\n";

static struct world *world;
/* Rooms are told apart by the digit that ends their topic. */
static struct {
    char payload[200];
    int count;
    nanos at;
} sent[NODES][ROOMS];

static void on_frame(void *context, int node, const struct frame *frame)
{
    (void)context;
    int room = frame->topic[strlen(frame->topic) - 1] - '0';
    snprintf(sent[node][room].payload, sizeof sent[node][room].payload, "%.*s",
             (int)frame->payload.size, frame->payload.size ? frame->payload.data : "");
    sent[node][room].count++;
    sent[node][room].at = world->now;
}

static int start(void **state)
{
    (void)state;
    memset(sent, 0, sizeof sent);
    world = world_create(1, NODES, OPTIONS);
    world->on_frame = on_frame;
    for (int i = 0; i < NODES; i++) {
        world->nodes[i].has_store = true;
        world->nodes[i].wall_error = (i - 1) * (3 * HOUR);
        world_start_node(world, i);
    }
    world_run_for(world, 10 * SECOND);
    return 0;
}

static int finish(void **state)
{
    (void)state;
    world_destroy(world);
    return memory_used() != 0;
}

static void publish(int node, const char *topic, const char *payload, nanos then_wait)
{
    assert_true(world_update(world, node, 0, topic, payload, true));
    world_run_for(world, then_wait);
}

static void assert_all_sent(int room, const char *payload)
{
    for (int node = 0; node < NODES; node++) {
        assert_string_equal(sent[node][room].payload, payload);
    }
}

static void updates_on_three_brokers_make_two_frames(void **state)
{
    (void)state;
    nanos began = world->now;
    publish(0, "r/1", "{\"a\":1}", 200 * MILLISECOND);
    publish(1, "r/1", "{\"b\":1}", 700 * MILLISECOND);
    publish(2, "r/1", "{\"a\":2}", 400 * MILLISECOND);
    assert_all_sent(1, "{\"a\":2,\"b\":1}");
    assert_in_range(sent[1][1].at - began, SECOND, SECOND + 10 * MILLISECOND);
    publish(1, "r/1", "{\"b\":null}", 10 * SECOND);
    assert_all_sent(1, "{\"a\":2}");
    assert_in_range(sent[2][1].at - began, 2 * SECOND, 2 * SECOND + 15 * MILLISECOND);
    assert_int_equal(sent[0][1].count + sent[1][1].count + sent[2][1].count, 6);
}

static void bystanders_send_what_a_dead_broker_offered(void **state)
{
    (void)state;
    nanos began = world->now;
    publish(0, "r/1", "{\"a\":1}", 100 * MILLISECOND);
    world_kill_node(world, 0);
    world_run_for(world, 2 * SECOND);
    assert_string_equal(sent[1][1].payload, "{\"a\":1}");
    assert_in_range(sent[2][1].at - began, SECOND, SECOND + 50 * MILLISECOND);
}

static uint64_t commands_for(int updates_a_second)
{
    uint64_t before = world->commands_run;
    for (int i = 0; i < 20 * updates_a_second; i++) {
        publish(i % NODES, "r/1", "{\"a\":1}", SECOND / updates_a_second);
    }
    world_run_for(world, 5 * SECOND);
    return world->commands_run - before;
}

static void redis_traffic_does_not_follow_the_update_rate(void **state)
{
    (void)state;
    uint64_t at_a_low_rate = commands_for(200);
    assert_in_range(commands_for(4000), at_a_low_rate * 8 / 10, at_a_low_rate * 12 / 10);
}

static void a_frozen_redis_delays_a_frame_by_little(void **state)
{
    (void)state;
    nanos began = world->now;
    world_cut(world, 0, true);
    publish(0, "r/1", "{\"a\":1}", 10 * SECOND);
    assert_int_equal(sent[0][1].count, 1);
    assert_in_range(sent[0][1].at - began, SECOND, SECOND + 60 * MILLISECOND);
}

static void counts_made_after_a_set_survive_its_late_arrival(void **state)
{
    (void)state;
    publish(0, "r/1", "{}", 2 * SECOND);
    world_cut(world, 1, true);
    for (int second = 0; second < 100; second++) {
        if (second == 95) {
            publish(1, "r/1", "{\"likes\":1000}", 1100 * MILLISECOND);
        }
        publish(0, "r/1/like", "", 1100 * MILLISECOND);
    }
    world_cut(world, 1, false);
    world_run_for(world, 6 * SECOND);
    assert_all_sent(1, "{\"likes\":1005}");
}

static void expiry_counts_from_the_newest_update_anywhere(void **state)
{
    (void)state;
    publish(0, "brief/1", "{\"a\":1}", 15 * SECOND);
    publish(1, "brief/1", "{\"b\":1}", 19 * SECOND);
    assert_all_sent(1, "{\"a\":1,\"b\":1}");
    world_run_for(world, 10 * SECOND);
    assert_all_sent(1, "");
    assert_int_equal(sent[2][1].count, 3);
}

static void nothing_expires_during_an_outage(void **state)
{
    (void)state;
    publish(0, "brief/1", "{\"a\":1}", 5 * SECOND);
    world_set_redis_down(world, true);
    world_run_for(world, MINUTE);
    publish(1, "brief/1", "{\"b\":1}", 2 * SECOND);
    assert_string_equal(sent[0][1].payload, "{\"a\":1}");
    world_set_redis_down(world, false);
    world_run_for(world, 10 * SECOND);
    assert_all_sent(1, "{\"a\":1,\"b\":1}");
}

static void deletions_are_forgotten_after_an_hour(void **state)
{
    (void)state;
    size_t idle = memory_used();
    publish(0, "r/1", "{\"a\":1}", 2 * SECOND);
    publish(1, "r/1", "", 59 * MINUTE);
    assert_int_equal(model_snapshot_count(&world->redis), 1);
    world_run_for(world, 2 * MINUTE);
    assert_int_equal(model_snapshot_count(&world->redis), 0);
    for (int i = 0; i < NODES; i++) {
        node_checkpoint(&world->nodes[i], world->now, true);
        assert_int_equal(world->nodes[i].rooms->table.count, 0);
    }
    assert_in_range(memory_used(), idle, idle + 1024); /* the queues have their first slots */
}

static void deleted_members_are_forgotten_after_an_hour(void **state)
{
    (void)state;
    size_t used[2] = {0};
    for (int minute = 0; minute < 180; minute++) {
        char payload[64];
        snprintf(payload, sizeof payload, "{\"k%03d\":null,\"k%03d\":1}", minute, minute + 1);
        publish(minute % NODES, "r/1", payload, MINUTE);
        used[minute >= 90] = memory_used();
    }
    assert_all_sent(1, "{\"k180\":1}");
    assert_in_range(used[1], used[0] * 9 / 10, used[0] * 11 / 10);
}

static void come_back_after(nanos absence, bool was_stopped)
{
    publish(0, "r/1", "{\"old\":1,\"gone\":1}", 0);
    publish(0, "r/2", "{\"a\":1}", 2 * SECOND);
    publish(0, "r/3", "{\"a\":1}", 2 * SECOND);
    world_cut(world, 0, true);
    world_run_for(world, 3 * SECOND);
    publish(0, "r/1", "{\"unshared\":1}", 0);
    publish(0, "r/3", "", 2 * SECOND);
    if (was_stopped) {
        world_stop_node(world, 0);
    }
    publish(1, "r/1", "{\"gone\":null}", 0);
    publish(1, "r/2", "", absence);
    publish(1, "r/1", "{\"new\":1}", 10 * SECOND);
    world_cut(world, 0, false);
    if (was_stopped) {
        world_start_node(world, 0);
    }
    world_run_for(world, 7 * SECOND);
    assert_all_sent(1, "{\"new\":1,\"old\":1,\"unshared\":1}");
    assert_all_sent(2, "");
    assert_all_sent(3, "");
}

static void a_short_absence_revives_nothing(void **state)
{
    (void)state;
    come_back_after(30 * MINUTE, true);
}

static void a_long_stop_revives_nothing(void **state)
{
    (void)state;
    come_back_after(90 * MINUTE, true);
}

static void a_long_cut_revives_nothing(void **state)
{
    (void)state;
    come_back_after(90 * MINUTE, false);
}

static void stores_refill_an_empty_redis_after_a_long_stop(void **state)
{
    (void)state;
    publish(0, "r/1", "{\"a\":1}", 2 * SECOND);
    publish(1, "r/1/like", "", 2 * SECOND);
    for (int i = 0; i < NODES; i++) {
        world_stop_node(world, i);
    }
    model_flush(&world->redis);
    memset(sent, 0, sizeof sent);
    world_run_for(world, 48 * HOUR);
    for (int i = 0; i < NODES; i++) {
        world_start_node(world, i);
    }
    world_run_for(world, 7 * SECOND);
    assert_all_sent(1, "{\"a\":1,\"likes\":1}");
}

static void like(int node, nanos then_wait)
{
    publish(node, "r/1/like", "", then_wait);
}

static void assert_likes(int likes, const char *rest)
{
    char payload[64];
    snprintf(payload, sizeof payload, "{\"likes\":%d%s}", likes, rest);
    world_run_for(world, 7 * SECOND);
    assert_all_sent(1, payload);
}

static size_t parts_of(const char *member)
{
    struct rooms *rooms = world->nodes[0].rooms;
    const struct tree *tree = room_open(rooms, rooms_find(rooms, bytes_of("r/1")), false);
    return node_find(&tree->top, bytes_of(member))->part_count;
}

static void restart_often(void (*end)(struct world *world, int index))
{
    publish(0, "r/1", "{}", 2 * SECOND);
    for (int run = 0; run < 20; run++) {
        end(world, 1);
        world_start_node(world, 1);
        world_run_for(world, run % 2 * SECOND);
        /* Without a store, the room is unknown until Redis has told of it. */
        publish(1, "r/1", "{}", 0);
        for (int i = 0; i < 2; i++) {
            publish(1, "r/1/here", "1", 0);
            like(1, 10 * SECOND);
        }
        like(2, 0);
    }
    assert_likes(60, ",\"viewers\":1");
    assert_int_equal(parts_of("likes"), 2);
    assert_int_equal(parts_of("viewers"), 1);
}

static void parts_do_not_pile_up_through_crashes_with_a_store(void **state)
{
    (void)state;
    restart_often(world_kill_node);
}

static void stop_and_drop_store(struct world *of, int index)
{
    world_stop_node(of, index);
    of->nodes[index].has_store = false;
}

static void parts_do_not_pile_up_through_stops_without_a_store(void **state)
{
    (void)state;
    restart_often(stop_and_drop_store);
}

static void a_late_set_spares_counts_that_were_taken_over(void **state)
{
    (void)state;
    publish(0, "r/1", "{}", 2 * SECOND);
    like(1, 2 * SECOND);
    world_cut(world, 0, true);
    publish(0, "r/1", "{\"likes\":1000}", 2 * SECOND);
    like(1, 2 * SECOND);
    world_kill_node(world, 1);
    world_start_node(world, 1);
    like(1, 10 * SECOND);
    like(1, 2 * SECOND);
    world_cut(world, 0, false);
    assert_likes(1003, "");
    assert_int_equal(parts_of("likes"), 1);
}

static void copy_store(struct sim_node *to, const struct sim_node *from)
{
    node_free(to);
    buffer_put(&to->saved_rooms, buffer_bytes(&from->saved_rooms));
    to->writer = from->writer;
    to->last_in_cluster = from->last_in_cluster;
    to->clock_ahead = from->clock_ahead + from->wall_error - to->wall_error;
}

static void a_restored_backup_neither_loses_nor_repeats_counts(void **state)
{
    (void)state;
    struct sim_node backup = {0};
    publish(0, "r/1", "{}", 2 * SECOND);
    like(1, 0);
    node_checkpoint(&world->nodes[1], world->now, true);
    copy_store(&backup, &world->nodes[1]);
    for (int run = 0; run < 3; run++) {
        like(1, 2 * SECOND);
        world_kill_node(world, 1);
        if (run > 0) {
            copy_store(&world->nodes[1], &backup);
        }
        world_start_node(world, 1);
        like(1, 10 * SECOND);
        like(1, 0);
    }
    assert_likes(10, "");
    assert_int_equal(parts_of("likes"), 1);
    node_free(&backup);
}

static void brokers_on_copies_of_one_store_count_apart(void **state)
{
    (void)state;
    publish(0, "r/1", "{}", 2 * SECOND);
    like(1, 2 * SECOND);
    node_checkpoint(&world->nodes[1], world->now, true);
    world_kill_node(world, 2);
    copy_store(&world->nodes[2], &world->nodes[1]);
    world_start_node(world, 2);
    for (int run = 0; run < 4; run++) {
        /* From the second run on, one counts unheard while the other takes over what it can. */
        int unheard = 1 + run % 2;
        world_cut(world, unheard, run > 0);
        for (int i = 0; i < 4; i++) {
            like(1 + i % 2, 5 * SECOND);
        }
        world_cut(world, unheard, false);
        assert_likes(5 + 4 * run, "");
        world_stop_node(world, unheard);
        world_start_node(world, unheard);
    }
}

static void start_without_store(int node)
{
    world_kill_node(world, node);
    world->nodes[node].has_store = false;
    world_start_node(world, node);
}

static void counts_from_before_a_takeover_stay_out_of_its_lineage(void **state)
{
    (void)state;
    publish(0, "r/1", "{}", 2 * SECOND);
    start_without_store(1);
    world_cut(world, 2, true);
    start_without_store(2);
    world_run_for(world, SECOND);
    publish(2, "r/1", "{}", 0);
    publish(2, "r/1/here", "1", 0);
    like(2, 0);
    like(1, 10 * SECOND);
    publish(1, "r/1/here", "1", 0);
    like(1, 2 * SECOND);
    world_stop_node(world, 1);
    world_cut(world, 2, false);
    world_run_for(world, 5 * SECOND);
    world_start_node(world, 1);
    assert_likes(3, ",\"viewers\":1");
}

static void a_backlog_from_before_first_contact_counts_once(void **state)
{
    (void)state;
    world->nodes[1].at_qos_0 = true;
    world->links[1].delay = 40 * MILLISECOND;
    for (int phase = 0; phase < 20; phase++) {
        world_stop_node(world, 1);
        world_cut(world, 1, true);
        world_start_node(world, 1);
        world_run_for(world, phase * (50 * MILLISECOND));
        publish(1, "r/1", "{}", 0);
        for (int i = 0; i < 800; i++) {
            world_cut(world, 1, i < 300);
            publish(1, "r/1/here", "1", 10 * MILLISECOND);
            assert_null(strstr(sent[1][1].payload, "2"));
        }
        assert_all_sent(1, "{\"viewers\":1}");
    }
}

static void a_lone_broker_and_a_copy_in_the_cluster_count_apart(void **state)
{
    (void)state;
    struct sim_node lone = {
        .config = config_of(OPTIONS, false), .outlet = world->nodes[2].outlet, .has_store = true};
    node_start(&lone, world->now, 0x1234567800000001);
    assert_true(node_update(&lone, world->now, 0, "r/1", "{}", true));
    for (int node = 1; node <= 2; node++) {
        assert_true(node_update(&lone, world->now, 0, "r/1/like", "", true));
        node_checkpoint(&lone, world->now, true);
        world_kill_node(world, node);
        copy_store(&world->nodes[node], &lone);
        world_start_node(world, node);
        world_run_for(world, 10 * SECOND);
        like(node, SECOND);
    }
    assert_likes(4, "");
    node_free(&lone);
    config_free((struct config *)lone.config);
}

static void a_backup_with_a_slow_clock_keeps_what_it_counted_unheard(void **state)
{
    (void)state;
    struct sim_node backup = {0};
    publish(0, "r/1", "{}", 2 * SECOND);
    like(1, 2 * SECOND);
    node_checkpoint(&world->nodes[1], world->now, true);
    copy_store(&backup, &world->nodes[1]);
    world_run_for(world, MINUTE);
    world_stop_node(world, 1);
    world_start_node(world, 1);
    world_run_for(world, 10 * SECOND);
    like(1, 2 * SECOND);

    world_kill_node(world, 1);
    copy_store(&world->nodes[1], &backup);
    world->nodes[1].wall_error -= 30 * SECOND;
    world_cut(world, 1, true);
    world_start_node(world, 1);
    like(1, 2 * SECOND);
    world_stop_node(world, 1);
    world_cut(world, 1, false);
    world_start_node(world, 1);
    assert_likes(3, "");
    node_free(&backup);
}

#define STORY(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(updates_on_three_brokers_make_two_frames),
        STORY(bystanders_send_what_a_dead_broker_offered),
        STORY(redis_traffic_does_not_follow_the_update_rate),
        STORY(a_frozen_redis_delays_a_frame_by_little),
        STORY(counts_made_after_a_set_survive_its_late_arrival),
        STORY(expiry_counts_from_the_newest_update_anywhere),
        STORY(nothing_expires_during_an_outage),
        STORY(deletions_are_forgotten_after_an_hour),
        STORY(deleted_members_are_forgotten_after_an_hour),
        STORY(a_short_absence_revives_nothing),
        STORY(a_long_stop_revives_nothing),
        STORY(a_long_cut_revives_nothing),
        STORY(stores_refill_an_empty_redis_after_a_long_stop),
        STORY(parts_do_not_pile_up_through_crashes_with_a_store),
        STORY(parts_do_not_pile_up_through_stops_without_a_store),
        STORY(a_late_set_spares_counts_that_were_taken_over),
        STORY(a_restored_backup_neither_loses_nor_repeats_counts),
        STORY(brokers_on_copies_of_one_store_count_apart),
        STORY(counts_from_before_a_takeover_stay_out_of_its_lineage),
        STORY(a_backlog_from_before_first_contact_counts_once),
        STORY(a_lone_broker_and_a_copy_in_the_cluster_count_apart),
        STORY(a_backup_with_a_slow_clock_keeps_what_it_counted_unheard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
