/* What the broker loads, and how it takes good and bad options. */
#include "e2e/solo.h"

#include <string.h>

static const struct {
    const char *lines;
    const char *said[3];
} MISTAKES[] = {
    {"", {"store", "missing", "none"}},
    {NO_STORE OPT "intreval 2s", {"intreval", "2s", "plugin_opt_interval"}},
    {NO_STORE OPT "interval 5", {"interval", "5", "unit"}},
    {NO_STORE OPT "interval 25h", {"interval", "25h", "1ms"}},
    {NO_STORE OPT "room a\n" OPT "delay 2s", {"delay", "2s", "interval"}},
    {NO_STORE OPT "qos 3", {"qos", "3", "0, 1 or 2"}},
    {NO_STORE OPT "fold %s%n", {"fold", "%s%n", "presence"}},
    {NO_STORE OPT "max_state lots", {"max_state", "lots", "K"}},
    {NO_STORE OPT "room a/#/b", {"room", "a/#/b", "#"}},
    {NO_STORE OPT "room a/+\n" OPT "state_topic b/{2}", {"state_topic", "b/{2}", "{"}},
    {NO_STORE OPT "room a/+\n" OPT "state_topic $b/{1}", {"state_topic", "$b/{1}", "$"}},
    {NO_STORE OPT "room a/+\n" OPT "fold count", {"fold", "count", "field"}},
    {NO_STORE OPT "room a/+\n" OPT "raw forward", {"raw", "forward", "state_topic"}},
    {NO_STORE LIVE("a") OPT "qos 0\n" LIVE("b") OPT "qos 2", {"qos", "2", "disagrees"}},
    {NO_STORE LIVE("a") OPT "room b\n" OPT "state_topic live/main",
     {"state_topic", "live/main", "live/{1}"}},
    {NO_STORE LIVE("a") OPT "fold last\n" LIVE("b") OPT "field /b", {"fold", "last", "wipe"}},
    {OPT "redis http://127.0.0.1", {"redis", "redis://", "rediss://"}},
};

E2E_TEST(a_mistake_stops_the_broker_with_one_line)
{
    struct broker *broker = broker_new();
    for (size_t i = 0; i < sizeof MISTAKES / sizeof *MISTAKES; i++) {
        broker_configure(broker, BROKER_LISTENER BROKER_PLUGIN "%s", MISTAKES[i].lines);
        const char *log = broker_launch_refused(broker);
        assert_int_equal(text_count(log, "roomstate: "), 1);
        const char *line = strstr(log, "roomstate: ");
        line = text("%.*s", (int)strcspn(line, "\n"), line);
        for (size_t word = 0; word < 3; word++) {
            assert_contains(line, MISTAKES[i].said[word]);
        }
    }
}

E2E_TEST(a_password_stays_out_of_the_log)
{
    struct broker *broker = broker_new();
    broker_configure(broker,
                     BROKER_LISTENER BROKER_PLUGIN OPT "redis redis://:hunter2@127.0.0.1:x");
    assert_int_equal(text_count(broker_launch_refused(broker), "hunter2"), 0);
}

E2E_TEST(case_spaces_and_line_ends_change_nothing)
{
    solo_start(OPT "store NONE \r\n" OPT "room a b/+  \r\n" OPT "interval 10MS\t\r\n" OPT
                   "retain False \r\n" OPT "fold Last\r\n");
    assert_false(folds_to("a b/1", "{ }", "{ }")->retain);
}

E2E_TEST(the_log_shows_each_block_as_understood)
{
    struct broker *broker = broker_start(NO_STORE OPT "interval 250ms\n" LIVE("info")
                                             LIVE_FOLD("like", "count", "/likes"));
    const char *second = strstr(broker_log(broker), "live/+/like");
    assert_non_null(second);
    for (const char *const *piece = WORDS("live/{1}", "count", "/likes", "250ms"); *piece;
         piece++) {
        assert_contains(second, *piece);
    }
    assert_contains(broker_log(broker), "live/+/info");
}

static const char *symbols(const char *which)
{
    const char *listing;
    assert_int_equal(
        child_run(WORDS("nm", "-D", "--format=just-symbols", which, broker_plugin()), &listing), 0);
    return listing;
}

E2E_TEST(only_the_entry_points_are_exported)
{
    assert_string_equal(
        symbols("--defined-only"),
        "mosquitto_plugin_cleanup\nmosquitto_plugin_init\nmosquitto_plugin_version\n");
}

/* Debian's broker exports more than upstream's, so loading there proves too little. */
E2E_TEST(only_what_every_broker_exports_is_imported)
{
    const char *portable = " mosquitto_broker_publish mosquitto_callback_register"
                           " mosquitto_callback_unregister mosquitto_client_id"
                           " mosquitto_client_protocol_version mosquitto_client_username"
                           " mosquitto_log_printf mosquitto_malloc mosquitto_calloc mosquitto_free"
                           " mosquitto_strdup mosquitto_property_add_string_pair"
                           " mosquitto_property_free_all mosquitto_client_address"
                           " mosquitto_client_sub_count ";
    const char *imports = symbols("--undefined-only");
    assert_contains(imports, "mosquitto_broker_publish\n");
    for (const char *at = imports; (at = strstr(at, "mosquitto_")); at++) {
        assert_contains(portable, text(" %.*s ", (int)strcspn(at, "\n"), at));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(a_mistake_stops_the_broker_with_one_line),
        e2e_test(a_password_stays_out_of_the_log),
        e2e_test(case_spaces_and_line_ends_change_nothing),
        e2e_test(the_log_shows_each_block_as_understood),
        e2e_test(only_the_entry_points_are_exported),
        e2e_test(only_what_every_broker_exports_is_imported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
