/* The configs of examples/docker, on real brokers outside a container. */
#include "e2e/cluster_rig.h"
#include "e2e/recipe.h"

static const char *config_from(const char *name)
{
    const char *config = file_read(text("examples/docker/%s", name), NULL);
    config = recipe_change(config, "\nlistener 1883\n", "\nlistener @PORT@ 127.0.0.1\n");
    config = recipe_change(config, "\nplugin /usr/lib/roomstate.so\n", "\n" BROKER_PLUGIN);
    return recipe_change(config, " /mosquitto/data/", " @DIR@/");
}

static struct node launch(struct broker *broker, const char *config)
{
    broker_configure(broker, "%s", config);
    broker_launch(broker);
    return (struct node){.broker = broker, .client = recipe_subscriber(broker, "room/+")};
}

E2E_TEST(one_broker_keeps_its_rooms_in_the_volume)
{
    const char *config = config_from("mosquitto.conf");
    struct node node = launch(broker_new(), config);
    node_update(node, "room/1", "{\"left\":\"ON\"}");
    node_update(node, "room/1", "{\"right\":\"ON\"}");
    broker_kill(node.broker);
    node_await(launch(node.broker, config), "room/1", "{\"left\":\"ON\",\"right\":\"ON\"}");
}

E2E_TEST(three_brokers_share_a_room)
{
    const char *config =
        recipe_change(config_from("cluster.conf"), "redis://redis:6379", redis_start()->url);
    struct node nodes[3];
    for (int i = 0; i < 3; i++) {
        nodes[i] = launch(broker_new(), config);
        node_update(nodes[i], "room/1", text("{\"%c\":%d}", 'a' + i, i));
    }
    for (int i = 0; i < 3; i++) {
        node_await(nodes[i], "room/1", "{\"a\":0,\"b\":1,\"c\":2}");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(one_broker_keeps_its_rooms_in_the_volume),
        e2e_test(three_brokers_share_a_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
