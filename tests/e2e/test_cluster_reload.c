/* A change of rules that rolls through a cluster, one SIGHUP after another. */
#include "e2e/cluster_rig.h"

#include <signal.h>

#define INPUT(name, fold, field)                                                                   \
    "room live/+/" name "\nstate_topic live/{1}\nfold " fold "\nfield " field "\n"
#define LIKES INPUT("like", "count", "/likes")
#define HERE INPUT("here", "presence", "/viewers")
#define TIPS INPUT("tip", "sum", "/tips")
#define DIFFER "the rules differ within the cluster"

enum {
    NODES = 3
};

/* The nodes share one file, which each reads only when it is told to. */
static const char *rules_path;

static struct cluster start(const char *rules)
{
    rules_path = text("%s/rules.conf", scratch_folder());
    file_write(rules_path, rules);
    return cluster_start(NODES, text(STORE "plugin_opt_rules %s\n", rules_path));
}

static void reload(struct node node, const char *rules)
{
    static const char FINISHED[] = "the new rules serve";
    size_t before = broker_log_count(node.broker, FINISHED);
    file_write(rules_path, rules);
    kill(node.broker->pid, SIGHUP);
    wait_until(broker_log_count(node.broker, FINISHED) > before);
}

E2E_TEST(a_rolling_change_loses_nothing_and_is_logged_while_it_lasts)
{
    static const char AFTER[] = "interval 50ms\nqos 0\n" TIPS HERE LIKES;
    struct cluster cluster = start("interval 200ms\n" LIKES HERE);
    for (int i = 0; i < NODES; i++) {
        node_update(cluster.nodes[i], "live/1/here", "1");
    }
    for (int turn = 0; turn < NODES; turn++) {
        for (int i = 0; i < NODES; i++) {
            node_repeat(cluster.nodes[i], 100, "live/1/like", "");
        }
        reload(cluster.nodes[turn], AFTER);
        node_update(cluster.nodes[turn], "live/1/tip", "2");
        cluster_await(
            &cluster, "live/1",
            text("{\"likes\":%d,\"tips\":%d,\"viewers\":3}", 300 * (turn + 1), 2 * (turn + 1)));
        for (int i = 0; i < NODES; i++) {
            broker_await_log(cluster.nodes[i].broker, DIFFER);
        }
    }
    for (int i = 0; i < NODES; i++) {
        broker_await_log(cluster.nodes[i].broker, "have the same rules again");
        assert_int_equal(broker_log_count(cluster.nodes[i].broker, DIFFER), 1);
        assert_true(client_is_connected(cluster.nodes[i].client));
    }
}

E2E_TEST(a_broker_follows_a_room_that_it_has_no_rule_for)
{
    static const char BEFORE[] = "interval 100ms\n" LIKES HERE;
    struct cluster cluster = start(BEFORE);
    node_update(cluster.nodes[0], "live/1/here", "1");
    cluster_await(&cluster, "live/1", "{\"viewers\":1}");
    node_repeat(cluster.nodes[0], 5, "live/1/like", "");
    reload(cluster.nodes[0], "room other/+\n");
    node_update(cluster.nodes[1], "live/1/like", "");
    node_await(cluster.nodes[2], "live/1", "{\"likes\":6,\"viewers\":0}");
    reload(cluster.nodes[0], BEFORE);
    cluster_await(&cluster, "live/1", "{\"likes\":6,\"viewers\":0}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(a_rolling_change_loses_nothing_and_is_logged_while_it_lasts),
        e2e_test(a_broker_follows_a_room_that_it_has_no_rule_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
