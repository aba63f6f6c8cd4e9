/* The example config, the example clients, and the recipes for devices. */
#include "e2e/harness.h"
#include "e2e/recipe.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define EXAMPLE "mosquitto.conf.example"
#define HOUSE "examples/recipes/zigbee2mqtt.conf"
/* With this, whatever arrives during a test was sent at once. */
#define NEVER_DUE "plugin_opt_interval 1h\n"

static struct broker *start(const char *config)
{
    struct broker *broker = broker_new();
    broker_configure(broker, "%s", config);
    broker_launch(broker);
    return broker;
}

static const char *example_program(const char *name)
{
    const char *build = getenv("BUILD");
    return text("%s/examples/%s", build ? build : "build", name);
}

E2E_TEST(the_example_config_merges_and_keeps_rooms)
{
    struct broker *broker = start(recipe_read(EXAMPLE));
    client_update(client_connect(.port = broker->port), "room/1", "{\"left\":\"ON\"}");
    broker_kill(broker);
    broker_launch(broker);

    struct client *client = recipe_subscriber(broker, "room/+");
    client_update(client, "room/1", "{\"right\":\"ON\"}");
    assert_true(
        client_await_payload(client, "room/1", "{\"left\":\"ON\",\"right\":\"ON\"}")->retain);
}

E2E_TEST(the_example_config_works_with_its_options_uncommented)
{
    const char *config = recipe_change(recipe_read(EXAMPLE), "#plugin_opt_redis ", "# redis ");
    struct client *client =
        recipe_subscriber(start(recipe_change(config, "#plugin_opt_", "plugin_opt_")), "room/+");
    client_update(client, "room/1", "{\"left\":\"ON\"}");
    client_update(client, "room/1/like", "1");
    client_await_payload(client, "room/1", "{\"left\":\"ON\",\"likes\":1}");
}

E2E_TEST(the_example_publisher_reports_a_refusal)
{
    struct broker *broker = start(recipe_read(EXAMPLE));
    const char *output;
    int status =
        child_run(WORDS("sh", "-c", "printf '{}\\n{oops\\n{}\\n' | \"$0\" \"$1\" room/1",
                        example_program("publisher"), text("tcp://127.0.0.1:%d", broker->port)),
                  &output);
    assert_int_equal(status, 1);
    assert_contains(output, "line 2 was refused");
    assert_contains(output, "2 accepted, 1 refused");
}

E2E_TEST(the_example_subscriber_outlives_a_restart)
{
    struct broker *broker = start(recipe_read(EXAMPLE));
    const char *output = broker_file(broker, "frames");
    file_write(output, "");
    pid_t subscriber = child_start(
        WORDS(example_program("subscriber"), text("tcp://127.0.0.1:%d", broker->port), "room/+"),
        NULL, output);
    client_update(client_connect(.port = broker->port), "room/1", "{\"a\":1}");
    wait_until(file_count(output, "room/1 seq=1 {\"a\":1}\n") == 1);

    broker_stop(broker);
    broker_launch(broker);
    client_update(client_connect(.port = broker->port), "room/1", "{\"b\":2}");
    wait_until(file_count(output, " {\"a\":1,\"b\":2}\n") == 1);
    child_stop(subscriber, SIGTERM);
}

static struct client *start_house_without_frames_due(void)
{
    return recipe_subscriber(start(text("%s" NEVER_DUE, recipe_read(HOUSE))), "zigbee2mqtt/#");
}

E2E_TEST(zigbee_each_button_press_is_one_message_and_is_not_kept)
{
    const char *button = "zigbee2mqtt/hall/Light switch";
    struct broker *broker = start(recipe_read(HOUSE));
    struct client *zigbee = client_connect(.port = broker->port, .mqtt311 = true);
    struct client *automation = recipe_subscriber(broker, "zigbee2mqtt/#");
    const char *presses[] = {
        "{\"action\":\"tap\",\"battery\":97,\"voltage\":null}",
        "{\"action\":\"tap\",\"battery\":97,\"voltage\":null}",
        "{\"action\":\"dim\",\"action_rate\":83,\"battery\":96,\"voltage\":null}",
    };
    for (size_t i = 0; i < 3; i++) {
        client_publish(zigbee, button, presses[i], .qos = 1, .retain = true);
    }
    const char *kept = "{\"battery\":96,\"voltage\":null}";
    client_await_payload(automation, button, kept);

    size_t heard = 0;
    for (size_t i = 0; i < client_count(automation, button); i++) {
        const struct received *message = client_await(automation, button, i);
        if (strstr(message->payload, "action")) {
            assert_string_equal(message->payload, presses[heard++ % 3]);
            assert_false(message->retain);
        }
    }
    assert_int_equal(heard, 3);
    assert_string_equal(client_await(recipe_subscriber(broker, button), button, 0)->payload, kept);
}

E2E_TEST(zigbee_both_edges_of_any_alarm_are_sent_at_once)
{
    const char *const members[][3] = {
        {"gas", "false", "true"},
        {"occupancy", "false", "true"},
        {"carbon_monoxide", "false", "true"},
        {"state_l2", "\"OFF\"", "\"ON\""},
    };
    struct client *client = start_house_without_frames_due();
    for (size_t i = 0; i < sizeof members / sizeof *members; i++) {
        const char *sensor = text("zigbee2mqtt/hall/%s", members[i][0]);
        for (size_t edge = 0; edge < 3; edge++) {
            const char *report = text("{\"%s\":%s}", members[i][0], members[i][1 + edge % 2]);
            client_update(client, sensor, report);
            assert_string_equal(client_await(client, sensor, edge)->payload, report);
        }
    }
}

E2E_TEST(zigbee_a_quiet_devices_reading_is_not_held)
{
    struct client *client = start_house_without_frames_due();
    client_update(client, "zigbee2mqtt/attic", "{\"temperature\":21.5}");
    client_await_payload(client, "zigbee2mqtt/attic", "{\"temperature\":21.5}");
}

E2E_TEST(zigbee_a_member_that_is_left_out_is_gone)
{
    const char *lamp = "zigbee2mqtt/lamp";
    struct client *client = recipe_subscriber(start(recipe_read(HOUSE)), lamp);
    const char *reports[] = {
        "{\"update\":{\"progress\":99.5,\"remaining\":4,\"state\":\"updating\"}}",
        "{\"update\":{\"state\":\"idle\"}}",
    };
    for (size_t i = 0; i < 2; i++) {
        client_update(client, lamp, reports[i]);
        assert_string_equal(client_await(client, lamp, i)->payload, reports[i]);
    }
}

E2E_TEST(zigbee_only_what_was_sent_retained_is_retained)
{
    struct broker *broker = start(recipe_read(HOUSE));
    struct client *client = recipe_subscriber(broker, "zigbee2mqtt/#");
    for (int retain = 0; retain < 2; retain++) {
        const char *sensor = text("zigbee2mqtt/sensor%d", retain);
        client_publish(client, sensor, "{\"temperature\":21.5}", .qos = 1, .retain = retain);
        assert_int_equal(client_await(client, sensor, 0)->retain, retain);
    }
    struct client *joiner = recipe_subscriber(broker, "zigbee2mqtt/#");
    client_await(joiner, "zigbee2mqtt/sensor1", 0);
    client_sync(joiner);
    assert_int_equal(client_count(joiner, NULL), 1);
}

E2E_TEST(zigbee_a_chatty_plug_is_throttled_and_keeps_its_nulls)
{
    const char *plug = "zigbee2mqtt/kitchen/plug";
    struct client *client = recipe_subscriber(start(recipe_read(HOUSE)), plug);
    const char *report = NULL;
    double began = now_ms();
    for (int watts = 1; watts <= 200; watts++) {
        report = text("{\"energy\":4.50,\"power\":%d,\"power_on_behavior\":null,\"state\":\"ON\","
                      "\"update\":{\"latest_version\":null,\"state\":\"idle\"}}",
                      watts);
        client_update(client, plug, report);
    }
    client_await_payload(client, plug, report);
    /* The first report is sent at once. */
    assert_in_range(client_count(client, plug), 2, 2 + (size_t)(now_ms() - began) / 1000);
}

E2E_TEST(zigbee_commands_and_housekeeping_are_left_alone)
{
    const char *messages[][2] = {
        {"zigbee2mqtt/hall/lamp/set", "{\"state\":\"TOGGLE\"}"},
        {"zigbee2mqtt/hall/lamp/set", "{\"state\":\"TOGGLE\"}"},
        {"zigbee2mqtt/hall/lamp/set/brightness", "200"},
        {"zigbee2mqtt/hall/lamp/get", "{\"state\":\"\"}"},
        {"zigbee2mqtt/hall/lamp/availability", "{\"state\":\"offline\"}"},
        {"zigbee2mqtt/hall/Light switch/action", "tap"},
        {"zigbee2mqtt/bridge/request/permit_join", "{\"time\":254}"},
    };
    struct client *client = start_house_without_frames_due();
    for (size_t i = 0; i < sizeof messages / sizeof *messages; i++) {
        client_update(client, messages[i][0], messages[i][1]);
        const struct received *message = client_await(client, NULL, i);
        assert_string_equal(message->topic, messages[i][0]);
        assert_string_equal(message->payload, messages[i][1]);
        assert_int_equal(message->seq, 0);
    }
}

E2E_TEST(esphome_entities_are_gathered_and_still_flow)
{
    const char *messages[][2] = {
        {"esphome/garage/status", "online"},
        {"esphome/garage/sensor/temperature/state", "21.50"},
        {"esphome/garage/sensor/last_tag/state", "007"},
        {"esphome/garage/sensor/humidity/state", "nan"},
        {"esphome/garage/switch/light/state", "ON"},
        {"esphome/porch/light/lamp/state", "{\"state\":\"ON\",\"brightness\":128}"},
    };
    struct broker *broker = start(recipe_read("examples/recipes/esphome.conf"));
    struct client *node = client_connect(.port = broker->port, .mqtt311 = true);
    struct client *originals = recipe_subscriber(broker, "esphome/#");
    struct client *dashboard = recipe_subscriber(broker, "devices/+");
    for (size_t i = 0; i < sizeof messages / sizeof *messages; i++) {
        client_publish(node, messages[i][0], messages[i][1], .retain = true);
        assert_string_equal(client_await(originals, messages[i][0], 0)->payload, messages[i][1]);
    }

    client_await_payload(dashboard, "devices/garage",
                         "{\"sensor\":{\"humidity\":null,\"last_tag\":\"007\","
                         "\"temperature\":21.50},\"switch\":{\"light\":\"ON\"}}");
    client_await_payload(dashboard, "devices/porch",
                         "{\"light\":{\"lamp\":{\"brightness\":128,\"state\":\"ON\"}}}");
    client_await_payload(recipe_subscriber(broker, "esphome/#"), messages[1][0], "21.50");
}

/* More than Mosquitto's default queue holds. */
enum {
    MACHINES = 1200
};

static void send_readings(struct client *machines, int from, int to)
{
    for (int reading = from; reading <= to; reading++) {
        for (int machine = 0; machine < MACHINES; machine++) {
            assert_true(client_send(machines, text("sensors/%d", machine),
                                    text("{\"rpm\":%d}", reading), .qos = 1));
        }
    }
    assert_true(client_flush(machines));
}

static void await_readings(struct client *subscriber, int reading)
{
    for (int machine = 0; machine < MACHINES; machine++) {
        client_await_payload(subscriber, text("site/north/%d", machine),
                             text("{\"rpm\":%d}", reading));
    }
}

static struct broker *start_gateway(const struct broker *upstream, const char *interval)
{
    const char *config = recipe_read("examples/recipes/edge-gateway.conf");
    config =
        recipe_change(config, "upstream.example.com:1883", text("127.0.0.1:%d", upstream->port));
    return start(recipe_change(config, "interval 1m\n", text("interval %s\n", interval)));
}

E2E_TEST(gateway_bridges_only_frames)
{
    struct broker *upstream = start(BROKER_LISTENER);
    struct client *cloud = recipe_subscriber(upstream, "#");
    struct client *local = recipe_subscriber(start_gateway(upstream, "1m"), "sensors/+");
    client_update(local, "sensors/press", "{\"rpm\":0}");
    client_await_payload(cloud, "site/north/press", "{\"rpm\":0}");

    for (int rpm = 1; rpm <= 200; rpm++) {
        client_update(local, "sensors/press", text("{\"rpm\":%d}", rpm));
    }
    client_await(local, "sensors/press", 200);
    client_update(local, "sensors/oven", "{\"celsius\":180}");
    client_await(cloud, "site/north/oven", 0);
    assert_int_equal(client_count(cloud, NULL), 2);
}

E2E_TEST(gateway_ends_current_after_the_link_was_down)
{
    /* It remembers the old frames, so only new ones can make it current. */
    struct broker *upstream = start(BROKER_LISTENER "max_queued_messages 10000\npersistence true\n"
                                                    "persistence_location @DIR@/\n");
    struct broker *gateway = start_gateway(upstream, "1s");
    struct client *machines = client_connect(.port = gateway->port);
    struct client *local = recipe_subscriber(gateway, "site/#");
    send_readings(machines, 1, 1);
    await_readings(recipe_subscriber(upstream, "#"), 1);

    broker_stop(upstream);
    for (int reading = 2; reading <= 4; reading++) {
        send_readings(machines, reading, reading);
        await_readings(local, reading);
    }
    broker_launch(upstream);

    struct client *cloud = recipe_subscriber(upstream, "#");
    await_readings(cloud, 4);
    for (size_t i = 0; i < client_count(cloud, NULL); i++) {
        const char *payload = client_await(cloud, NULL, i)->payload;
        require(strpbrk(payload, "14"), "%s, made during the outage, was sent later", payload);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(the_example_config_merges_and_keeps_rooms),
        e2e_test(the_example_config_works_with_its_options_uncommented),
        e2e_test(the_example_publisher_reports_a_refusal),
        e2e_test(the_example_subscriber_outlives_a_restart),
        e2e_test(zigbee_each_button_press_is_one_message_and_is_not_kept),
        e2e_test(zigbee_both_edges_of_any_alarm_are_sent_at_once),
        e2e_test(zigbee_a_quiet_devices_reading_is_not_held),
        e2e_test(zigbee_a_member_that_is_left_out_is_gone),
        e2e_test(zigbee_only_what_was_sent_retained_is_retained),
        e2e_test(zigbee_a_chatty_plug_is_throttled_and_keeps_its_nulls),
        e2e_test(zigbee_commands_and_housekeeping_are_left_alone),
        e2e_test(esphome_entities_are_gathered_and_still_flow),
        e2e_test(gateway_bridges_only_frames),
        e2e_test(gateway_ends_current_after_the_link_was_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
