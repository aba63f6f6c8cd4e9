/* Words in a cluster, where a topic may have become a room on another broker. */
#include "e2e/cluster_rig.h"

E2E_TEST(a_word_is_shared_only_while_its_topic_is_a_room)
{
    struct cluster cluster = cluster_start(2, QUICK "plugin_opt_room home/#\n");
    struct node here = cluster.nodes[0], there = cluster.nodes[1];
    node_update(here, "home/bell", "RING");
    assert_int_equal(node_await(here, "home/bell", "RING")->seq, 0);

    node_update(there, "home/meter", "21.5");
    cluster_await(&cluster, "home/meter", "21.5");
    node_update(here, "home/meter", "unknown");
    cluster_await(&cluster, "home/meter", "unknown");
    assert_int_equal(client_count(there.client, "home/bell"), 0);

    node_delete(there, "home/meter");
    cluster_await(&cluster, "home/meter", "");
    for (int i = 0; i < 2; i++) {
        node_update(cluster.nodes[i], "home/meter", "ready");
        assert_int_equal(node_await(cluster.nodes[i], "home/meter", "ready")->seq, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(a_word_is_shared_only_while_its_topic_is_a_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
