/* Expiry in a cluster whose wall clocks are wrong, and whose brokers come and go. */
#include "e2e/cluster_rig.h"
#include "e2e/fake_clock.h"

#include <stdlib.h>
#include <time.h>

#define STATE "{\"a\":1}"
#define DAY_ROOMS STORE QUICK "plugin_opt_expire 1d\n"
/* Rooms under brief/ show when a broker has begun to expire rooms. */
#define BRIEF_ROOMS "plugin_opt_room room/+\nplugin_opt_room brief/+\nplugin_opt_expire 100ms\n"

static void restart_two_days_ahead(struct cluster *cluster, int index)
{
    const char *program = text("%s", broker_program());
    use_fake_clock();
    setenv("FAKETIME", "+2d", 1);
    cluster_restart(cluster, index);
    setenv("MOSQUITTO", program, 1);
    const char *line = strstr(broker_log(cluster->nodes[index].broker), "\n");
    assert_true(line && strtoll(line, NULL, 10) > time(NULL) + 86400);
}

static void add_rooms(const struct cluster *cluster)
{
    for (int i = 0; i < 100; i++) {
        node_update(cluster->nodes[0], text("room/%d", i), STATE);
    }
    for (int i = 0; i < 100; i++) {
        cluster_await(cluster, text("room/%d", i), STATE);
    }
}

/* The node that started last is the last to begin expiring, 6 s after it got in step. */
static void expect_rooms_kept(const struct cluster *cluster, struct node newest)
{
    node_await_reach(newest);
    sleep_ms(6000);
    node_update(newest, "brief/a", STATE);
    cluster_await(cluster, "brief/a", "");
    for (int i = 0; i < 100; i++) {
        for (int n = 0; n < cluster->count; n++) {
            const struct received *frame =
                client_newest(cluster->nodes[n].client, text("room/%d", i));
            assert_string_equal(frame ? frame->payload : "", STATE);
        }
    }
}

E2E_TEST(a_node_that_restarts_two_days_ahead_deletes_nothing)
{
    struct cluster cluster = cluster_start(2, DAY_ROOMS "plugin_opt_retain true\n" BRIEF_ROOMS);
    add_rooms(&cluster);
    broker_stop(cluster.nodes[1].broker);
    restart_two_days_ahead(&cluster, 1);
    expect_rooms_kept(&cluster, cluster.nodes[1]);
}

E2E_TEST(a_node_that_joins_after_the_clusters_clock_jumped_deletes_nothing)
{
    struct cluster cluster = cluster_start(2, DAY_ROOMS "plugin_opt_retain true\n" BRIEF_ROOMS);
    add_rooms(&cluster);
    cluster_await_trim(&cluster);
    broker_stop(cluster.nodes[1].broker);
    /* An update that a node takes before it has met Redis keeps its stamp across a restart. */
    cluster_cut_off(&cluster, 1);
    restart_two_days_ahead(&cluster, 1);
    node_update(cluster.nodes[1], "room/future", STATE);
    broker_kill(cluster.nodes[1].broker);
    restart_two_days_ahead(&cluster, 1);
    cluster_let_in(&cluster, 1);
    cluster_await(&cluster, "room/future", STATE);
    double clock = strtod(redis_ask(cluster.redis, "HGET roomstate:meta clock"), NULL) / 1e6;
    assert_true(clock > (double)time(NULL) + 86400);
    expect_rooms_kept(&cluster, cluster_add(&cluster));
}

E2E_TEST(an_event_puts_off_expiry_on_a_node_that_joins_later)
{
    struct cluster cluster =
        cluster_start(1, QUICK "plugin_opt_event /action\nplugin_opt_expire 9s\n");
    node_update(cluster.nodes[0], "room/a", STATE);
    cluster_await(&cluster, "room/a", STATE);
    sleep_ms(3000);
    double event_at = now_ms();
    node_update(cluster.nodes[0], "room/a", "{\"action\":\"tap\"}");
    cluster_add(&cluster);
    assert_true(node_await(cluster.nodes[0], "room/a", "")->at_ms >= event_at + 9000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(a_node_that_restarts_two_days_ahead_deletes_nothing),
        e2e_test(a_node_that_joins_after_the_clusters_clock_jumped_deletes_nothing),
        e2e_test(an_event_puts_off_expiry_on_a_node_that_joins_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
