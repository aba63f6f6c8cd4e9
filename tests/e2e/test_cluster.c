/* Several brokers while Redis is in reach. */
#include "e2e/cluster_rig.h"

E2E_TEST(every_node_sends_each_frame_once_with_the_same_bytes_and_seq)
{
    struct cluster cluster = cluster_start(3, "plugin_opt_interval 200ms\n");
    double started_at = now_ms();
    for (int i = 0; i < 90; i++) {
        node_update(cluster.nodes[i % 3], "room/a", text("{\"n%d\":%d}", i % 3, i));
        sleep_ms(10);
    }
    cluster_await(&cluster, "room/a", "{\"n0\":87,\"n1\":88,\"n2\":89}");

    size_t count = client_count(cluster.nodes[0].client, "room/a");
    assert_in_range(count, 2, (size_t)((now_ms() - started_at) / 200));
    for (int n = 0; n < 3; n++) {
        assert_int_equal(client_count(cluster.nodes[n].client, "room/a"), count);
        for (size_t i = 0; i < count; i++) {
            const struct received *frame = client_await(cluster.nodes[n].client, "room/a", i);
            assert_int_equal(frame->seq, i + 1);
            assert_string_equal(frame->payload,
                                client_await(cluster.nodes[0].client, "room/a", i)->payload);
        }
    }
    assert_true(redis_info(cluster.redis, "cmdstat_getset:calls=") >= (double)count);
    assert_string_equal(redis_ask(cluster.redis, "EXISTS roomstate:frame:room/a"), "1");
}

E2E_TEST(one_getset_decides_a_frame_that_holds_the_updates_of_all_nodes)
{
    struct cluster cluster = cluster_start(3, "");
    for (int i = 0; i < 3; i++) {
        node_update(cluster.nodes[i], "room/a", text("{\"n%d\":4.50}", i));
    }
    for (int i = 0; i < 3; i++) {
        const char *all = "{\"n0\":4.50,\"n1\":4.50,\"n2\":4.50}";
        assert_int_equal(node_await(cluster.nodes[i], "room/a", all)->seq, 1);
        assert_string_equal(node_retained(cluster.nodes[i], "room/a"), all);
    }
    assert_int_equal(redis_info(cluster.redis, "cmdstat_getset:calls="), 1);
    cluster_await(&cluster, "$SYS/roomstate/redis/connected", "1");
    cluster_await(&cluster, "$SYS/roomstate/redis/nodes", "3");
}

E2E_TEST(updates_apply_in_the_order_they_were_published)
{
    static const int orders[][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                    {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    static const char *const updates[] = {"{\"a\":{\"old\":1},\"b\":1,\"c\":1}",
                                          "{\"a\":null,\"b\":2,\"c\":2}",
                                          "{\"a\":{\"new\":3},\"b\":3}"};
    struct cluster cluster = cluster_start(3, "plugin_opt_interval 500ms\n");
    for (int step = 0; step < 3; step++) {
        for (int room = 0; room < 6; room++) {
            node_update(cluster.nodes[orders[room][step]], text("room/%d", room), updates[step]);
        }
        sleep_ms(50); /* order is promised only for updates some way apart */
    }
    for (int room = 0; room < 6; room++) {
        cluster_await(&cluster, text("room/%d", room), "{\"a\":{\"new\":3},\"b\":3,\"c\":2}");
    }
}

E2E_TEST(a_deletion_clears_the_room_on_every_node)
{
    struct cluster cluster = cluster_start(2, QUICK);
    node_update(cluster.nodes[0], "room/a", "{\"old\":1}");
    cluster_await(&cluster, "room/a", "{\"old\":1}");
    node_delete(cluster.nodes[1], "room/a");
    cluster_await(&cluster, "room/a", "");
    assert_null(node_retained(cluster.nodes[0], "room/a"));
    node_update(cluster.nodes[0], "room/a", "{\"new\":1}");
    cluster_await(&cluster, "room/a", "{\"new\":1}");
}

E2E_TEST(what_another_node_accepted_is_merged_and_an_object_outranks_a_plain_payload)
{
    struct cluster cluster = cluster_start(2, QUICK "plugin_opt_max_state 40\n");
    const char *filler = text_repeat("x", 25);
    cluster_cut_off(&cluster, 1);
    node_update(cluster.nodes[0], "room/kind", "{\"a\":1}");
    node_update(cluster.nodes[0], "room/size", text("{\"a\":\"%s\"}", filler));
    node_await(cluster.nodes[0], "room/kind", "{\"a\":1}");
    node_update(cluster.nodes[1], "room/kind", "ON");
    node_update(cluster.nodes[1], "room/size", text("{\"b\":\"%s\"}", filler));
    cluster_let_in(&cluster, 1);
    cluster_await(&cluster, "room/kind", "{\"a\":1}");
    cluster_await(&cluster, "room/size", text("{\"a\":\"%s\",\"b\":\"%s\"}", filler, filler));
}

E2E_TEST(redis_traffic_follows_intervals_not_updates)
{
    struct cluster cluster = cluster_start(2, QUICK);
    redis_ask(cluster.redis, "CONFIG RESETSTAT");
    double started_at = now_ms();
    for (int i = 1; i <= 10; i++) {
        node_repeat(cluster.nodes[i % 2], 500, "room/a", text("{\"n\":%d}", i));
    }
    node_update(cluster.nodes[1], "room/a", "{\"end\":1}");
    cluster_await(&cluster, "room/a", "{\"end\":1,\"n\":10}");
    double intervals = (now_ms() - started_at) / 100 + 1;
    assert_in_range(redis_info(cluster.redis, "cmdstat_xadd:calls="), 1, 10 * intervals);
}

E2E_TEST(the_stream_is_trimmed_and_a_late_node_serves_every_room)
{
    struct cluster cluster = cluster_start(1, QUICK);
    const char *large = text("{\"large\":\"%s\"}", text_repeat("x", 900000));
    for (int i = 0; i < 1200; i++) {
        client_send(cluster.nodes[0].client, text("room/%d", i), text("{\"n\":%d}", i), .qos = 1);
    }
    node_update(cluster.nodes[0], "room/large", large);
    node_await(cluster.nodes[0], "room/large", large);
    node_delete(cluster.nodes[0], "room/0");
    node_await(cluster.nodes[0], "room/0", "");
    cluster_await_trim(&cluster);
    node_update(cluster.nodes[0], "room/1", "{\"after\":1}");
    node_await(cluster.nodes[0], "room/1", "{\"after\":1,\"n\":1}");

    struct node late = cluster_add(&cluster);
    node_await(late, "room/large", large);
    for (int i = 2; i < 1200; i++) {
        node_await(late, text("room/%d", i), text("{\"n\":%d}", i));
    }
    assert_int_equal(node_await(late, "room/1", "{\"after\":1,\"n\":1}")->seq,
                     client_newest(cluster.nodes[0].client, "room/1")->seq);
    assert_null(node_retained(late, "room/0"));
    node_update(late, "room/2", "{\"late\":1}");
    cluster_await(&cluster, "room/2", "{\"late\":1,\"n\":2}");
}

E2E_TEST(a_node_that_stops_hands_over_what_it_holds)
{
    struct cluster cluster = cluster_start(2, "plugin_opt_delay 0\n");
    node_update(cluster.nodes[0], "room/a", "{\"sent\":1}");
    cluster_await(&cluster, "room/a", "{\"sent\":1}");
    node_update(cluster.nodes[0], "room/a", "{\"first\":1}");
    sleep_ms(50); /* a quiet room's first update is shared at once; the next is only held */
    node_update(cluster.nodes[0], "room/a", "{\"held\":1}");
    broker_stop(cluster.nodes[0].broker);
    cluster_await(&cluster, "room/a", "{\"first\":1,\"held\":1,\"sent\":1}");
}

E2E_TEST(the_others_send_the_frame_that_a_dead_node_had_announced)
{
    struct cluster cluster = cluster_start(2, "");
    node_update(cluster.nodes[0], "room/a", "{\"a\":1}");
    const char *is_in_stream = "return string.find(cjson.encode(redis.call('XRANGE', KEYS[1], '-', "
                               "'+')), 'room\\\\/a', 1, true)";
    wait_until(*redis_ask(cluster.redis, "EVAL %s 1 roomstate:stream", is_in_stream));
    broker_kill(cluster.nodes[0].broker);
    cluster_await(&cluster, "room/a", "{\"a\":1}");
}

E2E_TEST(another_prefix_or_database_is_another_cluster)
{
    struct redis_server *redis = redis_start();
    const char *prefixed = QUICK "plugin_opt_redis_prefix other\n";
    struct node nodes[] = {node_start(redis->url, QUICK), node_start(redis->url, prefixed),
                           node_start(text("%s/3", redis->url), QUICK)};
    for (int i = 0; i < 3; i++) {
        node_await_reach(nodes[i]);
        node_update(nodes[i], "room/a", text("{\"n%d\":1}", i));
        node_await(nodes[i], "room/a", text("{\"n%d\":1}", i));
    }
    node_await(node_start(redis->url, prefixed), "room/a", "{\"n1\":1}");
    assert_string_equal(node_retained(nodes[0], "room/a"), "{\"n0\":1}");
    assert_true(redis_info(redis, "db3:keys=") > 0);
    const char *keys = text("\n%s", redis_ask(redis, "KEYS *"));
    assert_int_equal(text_count(keys, "\nroomstate:") + text_count(keys, "\nother:"),
                     text_count(keys, "\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(every_node_sends_each_frame_once_with_the_same_bytes_and_seq),
        e2e_test(one_getset_decides_a_frame_that_holds_the_updates_of_all_nodes),
        e2e_test(updates_apply_in_the_order_they_were_published),
        e2e_test(a_deletion_clears_the_room_on_every_node),
        e2e_test(what_another_node_accepted_is_merged_and_an_object_outranks_a_plain_payload),
        e2e_test(redis_traffic_follows_intervals_not_updates),
        e2e_test(the_stream_is_trimmed_and_a_late_node_serves_every_room),
        e2e_test(a_node_that_stops_hands_over_what_it_holds),
        e2e_test(the_others_send_the_frame_that_a_dead_node_had_announced),
        e2e_test(another_prefix_or_database_is_another_cluster),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
