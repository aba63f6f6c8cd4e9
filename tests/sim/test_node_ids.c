/* Counts and presence through restarts, backups and copies of a store. */
#include "room/flush.h"
#include "sim/story.h"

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

static size_t shares_of(const char *member)
{
    struct rooms *rooms = world->nodes[0].rooms;
    struct room *room = rooms_find(rooms, bytes_of("r/1"));
    room_flush(rooms, room);
    struct node node = state_top(&room->state);
    node_find(&node, bytes_of(member), &node);
    return run_summary(node.children).shares;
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
    assert_int_equal(shares_of("likes"), 2);
    assert_int_equal(shares_of("viewers"), 1);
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
    assert_int_equal(shares_of("likes"), 1);
}

static void copy_store(struct sim_node *to, const struct sim_node *from)
{
    node_free(to);
    buffer_put(&to->saved_rooms, buffer_bytes(&from->saved_rooms));
    to->identity = from->identity;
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
    assert_int_equal(shares_of("likes"), 1);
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

static void counts_from_before_a_takeover_stay_out_of_it(void **state)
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
    struct sim_node lone = {.config = config_of(OPTIONS, false),
                            .publisher = world->nodes[2].publisher,
                            .has_store = true};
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(parts_do_not_pile_up_through_crashes_with_a_store),
        STORY(parts_do_not_pile_up_through_stops_without_a_store),
        STORY(a_late_set_spares_counts_that_were_taken_over),
        STORY(a_restored_backup_neither_loses_nor_repeats_counts),
        STORY(brokers_on_copies_of_one_store_count_apart),
        STORY(counts_from_before_a_takeover_stay_out_of_it),
        STORY(a_backlog_from_before_first_contact_counts_once),
        STORY(a_lone_broker_and_a_copy_in_the_cluster_count_apart),
        STORY(a_backup_with_a_slow_clock_keeps_what_it_counted_unheard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
