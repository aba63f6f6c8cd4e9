/* Each fold and room option across nodes. */
#include "e2e/cluster_rig.h"

E2E_TEST(counts_and_sums_add_up_exactly)
{
    struct cluster cluster = cluster_start(3, QUICK LIVE_ROOMS);
    node_update(cluster.nodes[0], "live/a/info", "{\"likes\":5}");
    cluster_await(&cluster, "live/a", "{\"likes\":5}");
    for (int i = 0; i < 30; i++) {
        node_repeat(cluster.nodes[i % 3], 100, "live/a/like", "1");
        node_repeat(cluster.nodes[i % 3], 1, "live/a/tip", "0.11");
    }
    cluster_await(&cluster, "live/a", "{\"likes\":3005,\"tips\":3.3}");

    node_update(cluster.nodes[1], "live/a/info", "{\"likes\":100,\"tips\":null}");
    cluster_await(&cluster, "live/a", "{\"likes\":100}");
    node_update(cluster.nodes[2], "live/a/like", "1");
    node_update(cluster.nodes[0], "live/a/tip", "-0.5");
    cluster_await(&cluster, "live/a", "{\"likes\":101,\"tips\":-0.5}");
}

E2E_TEST(recent_keeps_the_newest_of_all_nodes_in_order)
{
    struct cluster cluster = cluster_start(3, QUICK LIVE_ROOMS);
    node_update(cluster.nodes[0], "live/a/info", "{\"title\":1}");
    cluster_await(&cluster, "live/a", "{\"title\":1}");
    for (int i = 5; i > 0; i--) {
        node_update(cluster.nodes[i % 3], "live/a/chat", text("line %d", i));
        sleep_ms(30); /* order is promised only for updates some way apart */
    }
    cluster_await(&cluster, "live/a", "{\"chat\":[\"line 3\",\"line 2\",\"line 1\"],\"title\":1}");
}

E2E_TEST(last_and_fields_come_from_any_node)
{
    struct cluster cluster = cluster_start(2, QUICK "plugin_opt_room last/+\nplugin_opt_fold last\n"
                                                    "plugin_opt_room parts/+/#\n"
                                                    "plugin_opt_state_topic whole/{1}\n"
                                                    "plugin_opt_field /{2}\n");
    node_update(cluster.nodes[0], "last/a", "{\"a\":1}");
    node_update(cluster.nodes[0], "parts/a/air/heat", "21.50");
    cluster_await(&cluster, "last/a", "{\"a\":1}");
    node_update(cluster.nodes[1], "last/a", "{ \"b\": \xff }");
    node_update(cluster.nodes[1], "parts/a/air/fan", "ON");
    cluster_await(&cluster, "last/a", "{ \"b\": \xff }");
    cluster_await(&cluster, "whole/a", "{\"air\":{\"fan\":\"ON\",\"heat\":21.50}}");
}

static struct client *viewer_on(struct node node)
{
    struct client *viewer = client_connect(.port = node.broker->port);
    client_update(viewer, "live/a/here", "1");
    return viewer;
}

static const char *viewers(int count)
{
    return text("{\"title\":1,\"viewers\":%d}", count);
}

E2E_TEST(presence_adds_up_and_that_of_a_dead_or_cut_off_node_goes)
{
    struct cluster cluster = cluster_start(3, QUICK LIVE_ROOMS);
    node_update(cluster.nodes[0], "live/a/info", "{\"title\":1}");
    cluster_await(&cluster, "live/a", "{\"title\":1}");
    struct client *leaver = viewer_on(cluster.nodes[0]);
    viewer_on(cluster.nodes[2]);
    viewer_on(cluster.nodes[0]);
    viewer_on(cluster.nodes[1]);
    viewer_on(cluster.nodes[1]);
    cluster_await(&cluster, "live/a", viewers(5));
    client_disconnect(leaver);
    cluster_await(&cluster, "live/a", viewers(4));

    broker_kill(cluster.nodes[2].broker);
    cluster_cut_off(&cluster, 1);
    node_await(cluster.nodes[0], "live/a", viewers(1));
    node_await(cluster.nodes[0], "$SYS/roomstate/redis/nodes", "1");
    cluster_let_in(&cluster, 1);
    cluster_await(&cluster, "live/a", viewers(3));
}

/* With this interval, only a frame that is sent at once can arrive. */
#define HOUSE                                                                                      \
    "plugin_opt_interval 1h\nplugin_opt_delay 0\nplugin_opt_urgent /motion\n"                      \
    "plugin_opt_event /action\n"

E2E_TEST(an_urgent_change_goes_out_at_once_on_every_node)
{
    struct cluster cluster = cluster_start(2, HOUSE);
    node_update(cluster.nodes[0], "room/a", "{\"motion\":false}");
    cluster_await(&cluster, "room/a", "{\"motion\":false}");
    node_update(cluster.nodes[1], "room/a", "{\"lux\":5}");
    node_update(cluster.nodes[1], "room/a", "{\"motion\":true}");
    node_update(cluster.nodes[1], "room/a", "{\"motion\":false}");
    for (int i = 0; i < 2; i++) {
        const struct received *on = client_await(cluster.nodes[i].client, "room/a", 1);
        assert_string_equal(on->payload, "{\"lux\":5,\"motion\":true}");
        assert_int_equal(
            node_await(cluster.nodes[i], "room/a", "{\"lux\":5,\"motion\":false}")->seq, 3);
    }
}

E2E_TEST(each_event_reaches_every_node_once_and_stays_local_in_an_outage)
{
    struct cluster cluster = cluster_start(2, HOUSE);
    node_update(cluster.nodes[0], "room/a", "{\"lux\":5}");
    cluster_await(&cluster, "room/a", "{\"lux\":5}");
    node_repeat(cluster.nodes[1], 2, "room/a", "{\"action\":\"tap\"}");
    for (int i = 0; i < 4; i++) {
        const struct received *event =
            client_await(cluster.nodes[i % 2].client, "room/a", 1 + i / 2);
        assert_string_equal(event->payload, "{\"action\":\"tap\",\"lux\":5}");
        assert_int_equal(event->seq, 0);
        assert_false(event->retain);
    }

    cluster_cut_off(&cluster, 1);
    node_update(cluster.nodes[1], "room/a", "{\"action\":\"local\"}");
    node_await(cluster.nodes[1], "room/a", "{\"action\":\"local\",\"lux\":5}");
    cluster_let_in(&cluster, 1);
    node_update(cluster.nodes[1], "room/a", "{\"action\":\"last\"}");
    cluster_await(&cluster, "room/a", "{\"action\":\"last\",\"lux\":5}");
    assert_int_equal(client_count(cluster.nodes[0].client, "room/a"), 4);

    struct node late = cluster_add(&cluster);
    node_await(late, "room/a", "{\"lux\":5}");
    assert_int_equal(client_count(late.client, "room/a"), 1);
}

E2E_TEST(an_unchanged_frame_is_skipped_on_every_node)
{
    struct cluster cluster = cluster_start(2, QUICK "plugin_opt_unchanged skip\n");
    node_update(cluster.nodes[0], "room/a", "{\"a\":1}");
    cluster_await(&cluster, "room/a", "{\"a\":1}");
    for (int i = 0; i < 2; i++) {
        node_update(cluster.nodes[1], "room/a", "{\"a\":1}");
        node_update(cluster.nodes[1], "room/later", text("%d", i));
        cluster_await(&cluster, "room/later", text("%d", i));
    }
    node_update(cluster.nodes[1], "room/a", "{\"a\":2}");
    for (int i = 0; i < 2; i++) {
        assert_int_equal(node_await(cluster.nodes[i], "room/a", "{\"a\":2}")->seq, 2);
        assert_int_equal(client_count(cluster.nodes[i].client, "room/a"), 2);
    }
}

E2E_TEST(expire_counts_from_the_newest_update_on_any_node)
{
    struct cluster cluster = cluster_start(2, QUICK "plugin_opt_expire 1s\n");
    node_update(cluster.nodes[0], "room/a", "{\"first\":1}");
    double updated_at = 0;
    for (int i = 1; i <= 8; i++) {
        sleep_ms(200);
        updated_at = now_ms();
        node_update(cluster.nodes[1], "room/a", text("{\"n\":%d}", i));
    }
    cluster_await(&cluster, "room/a", "{\"first\":1,\"n\":8}");
    for (int i = 0; i < 2; i++) {
        assert_true(node_await(cluster.nodes[i], "room/a", "")->at_ms >= updated_at + 990);
    }
}

E2E_TEST(nothing_expires_in_an_outage)
{
    struct cluster cluster = cluster_start(1, QUICK "plugin_opt_expire 500ms\n");
    cluster_cut_off(&cluster, 0);
    node_update(cluster.nodes[0], "room/a", "1");
    cluster_await(&cluster, "room/a", "1");
    assert_false(holds_within(1200, client_count(cluster.nodes[0].client, "room/a") > 1));
    cluster_let_in(&cluster, 0);
    cluster_await(&cluster, "room/a", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(counts_and_sums_add_up_exactly),
        e2e_test(recent_keeps_the_newest_of_all_nodes_in_order),
        e2e_test(last_and_fields_come_from_any_node),
        e2e_test(presence_adds_up_and_that_of_a_dead_or_cut_off_node_goes),
        e2e_test(an_urgent_change_goes_out_at_once_on_every_node),
        e2e_test(each_event_reaches_every_node_once_and_stays_local_in_an_outage),
        e2e_test(an_unchanged_frame_is_skipped_on_every_node),
        e2e_test(expire_counts_from_the_newest_update_on_any_node),
        e2e_test(nothing_expires_in_an_outage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
