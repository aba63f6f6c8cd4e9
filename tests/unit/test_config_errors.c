/* Mistakes, and the one line that each gives. */
#include "base/buffer.h"
#include "unit/config_assert.h"

#include <stdio.h>

#define TO_S(filter) "room " filter "\nstate_topic s/{1}\n"
#define PAIR(a, b) TO_S("a/+") a "\n" TO_S("b/+/+") b

struct mistake {
    const char *text;
    const char *names; /* the option and its value */
    const char *says;
};

static void assert_mistakes(const struct mistake *mistakes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char text[512];
        snprintf(text, sizeof text, "store none\n%s", mistakes[i].text);
        struct problem problem = config_rejected(text);
        assert_says(problem.text, mistakes[i].names);
        assert_says(problem.text, mistakes[i].says);
    }
}

static void a_message_has_the_option_the_value_and_what_is_allowed(void **unused)
{
    (void)unused;
    struct problem problem = config_rejected("store none\nroom a/+\ninterval 500");
    assert_string_equal(problem.text,
                        "plugin_opt_interval \"500\" (room \"a/+\"): needs a unit; allowed: a "
                        "duration in ms, s, m, h or d (as in 1.5s) from 1ms to 1d");
    problem = config_rejected("");
    assert_says(problem.text, "plugin_opt_store is missing");
}

static void bad_names_and_values(void **unused)
{
    (void)unused;
    static const struct mistake mistakes[] = {
        {"intreval 1s", "intreval \"1s\"", "did you mean plugin_opt_interval?"},
        {"max-rooms 5", "max-rooms \"5\"", "did you mean plugin_opt_max_rooms?"},
        {"redis_password x", "redis_password:", "did you mean plugin_opt_redis_password_file?"},
        {"throttle 1s", "plugin_opt_throttle", "allowed: room, state_topic, "},
        {"throttle 1s", "unknown option", "redis_keyfile"},
        {"fold mrege", "fold \"mrege\"", "(did you mean merge?); allowed: merge, last, count"},
        {"qos 3", "qos \"3\"", "allowed: 0, 1 or 2"},
        {"retain yes", "retain \"yes\"", "allowed: true, false or follow"},
        {"interval 0", "interval \"0\"", "out of range"},
        {"interval 0.5ms", "\"0.5ms\"", "out of range"},
        {"interval 25h", "\"25h\"", "out of range"},
        {"interval -1s", "\"-1s\"", "negative"},
        {"interval 1,5s", "\"1,5s\"", "a fraction takes a point"},
        {"interval 1m30s", "\"1m30s\"", "unknown unit"},
        {"delay 0.5", "delay \"0.5\"", "needs a unit"},
        {"expire 99999999999999999999d", "expire", "from 0 to 3650d, or never"},
        {"max_state 1G", "max_state \"1G\"", "from 1 to 255M"},
        {"max_state 1.000", "max_state", "not a whole number"},
        {"max_rooms 1e6", "max_rooms \"1e6\"", "a whole number from 1"},
        {"keep 0", "keep \"0\"", "out of range"},
        {"qos 0\nqos 1", "qos \"1\"", "given twice, first as plugin_opt_qos \"0\""},
        {"room a\nstore /x", "store \"/x\"", "given twice"},
        {"room a/#\nurgent none\nurgent /x", "urgent \"/x\"", "none cannot stand beside"},
        {"room a/#\npass_level set,get", "pass_level \"set,get\"", "one topic level a line"},
    };
    assert_mistakes(mistakes, COUNT_OF(mistakes));
}

static void the_syntax_of_other_files(void **unused)
{
    (void)unused;
    static const struct mistake mistakes[] = {
        {"interval 1s # fast", "interval \"1s # fast\"", "comment needs a line of its own"},
        {"room a/# # all", "room", "comment needs a line of its own"},
        {"room \"a\" # \"b\"", "room", "comment needs a line of its own"},
        {"room \"a/b", "room", "quotes must be"},
        {"room \u201ca/b\u201d", "room", "quotes must be"},
        {"room = a/b", "room \"= a/b\"", "no ="},
        {"room\ta b", "plugin_opt_room:", "not a tab"},
        {"room \"\"", "room", "empty"},
        {"room a/#\npass_level set get", "pass_level \"set get\"", "several values"},
        {"urgent /a, /b", "urgent \"/a, /b\"", "several values"},
        {"room K\xfc"
         "che",
         "room \"K\\xfcche\"", "not UTF-8"},
        {"room a\x1b[2J\rb\xc2\x85", "\"a\\x1b[2J\\x0db\\xc2\\x85\"", "control character"},
        {"x\x1b 1", "plugin_opt_x\\x1b:", "unknown option"},
    };
    assert_mistakes(mistakes, COUNT_OF(mistakes));
}

static void bad_filters_and_templates(void **unused)
{
    (void)unused;
    static const struct mistake mistakes[] = {
        {"room a/#/b", "room \"a/#/b\"", "last level"},
        {"room a+/b", "room \"a+/b\"", "whole level"},
        {"pass a/#b", "pass \"a/#b\"", "whole level"},
        {"room a/{1}", "room \"a/{1}\"", "only state_topic and field"},
        {"room +/+/+/+/+/+/+/+/+/+/+/+/+/+/+/+/#", "room", "more than 16 wildcards"},
        {"room $x/+", "room \"$x/+\"", "never starts with $"},
        {"state_topic $s/{1}", "state_topic \"$s/{1}\"", "starts with $"},
        {"state_topic {1}/s", "state_topic \"{1}/s\"", "first level"},
        {"state_topic s/+", "state_topic \"s/+\"", "has a wildcard"},
        {"state_topic s/{0}", "state_topic", "{1}, {2}"},
        {"state_topic s/{id}", "state_topic", "{1}, {2}"},
        {"state_topic s/{1", "state_topic", "{1}, {2}"},
        {"state_topic s/{1}\nroom a/+\nroom b", "\"s/{1}\" (room \"b\")", "no wildcard"},
        {"room a/#\nstate_topic s/x{1}", "state_topic", "whole level"},
        {"room a/#\nfield /{1}/{1}", "field", "used once"},
        {"field likes", "field \"likes\"", "must start with /"},
        {"field /likes/", "field \"/likes/\"", "empty key"},
        {"field /a~", "field \"/a~\"", "~0"},
        {"urgent word", "urgent \"word\"", "allowed: words, or one JSON Pointer"},
        {"event words", "event \"words\"", "must start with /"},
        {"event /{1}", "event \"/{1}\"", "only state_topic and field"},
    };
    assert_mistakes(mistakes, COUNT_OF(mistakes));
}

static void options_that_do_not_suit_their_block(void **unused)
{
    (void)unused;
    static const struct mistake mistakes[] = {
        {"room a\nkeep 5", "keep \"5\"", "is for fold recent, but this block's fold is merge"},
        {"room a\nfold sum\nfield /n\nevent /a", "event \"/a\"", "is for fold merge or last"},
        {"fold sum\nfield /a\nnulls keep", "nulls", "is for fold merge or last"},
        {"raw forward", "raw \"forward\"", "needs a plugin_opt_state_topic"},
        {"room a/+\npass_level set\npass_level none", "pass_level \"set\"", "ends in #"},
        {"room a/+/+\nstate_topic b\npass_level set", "pass_level \"set\"", "a second +"},
        {"room a\nfold count\nfield /n\nwords pass", "words \"pass\"", "is for fold merge or last"},
        {"room a/+\npass_level set", "pass_level \"set\"", "ends in #"},
        {"fold count\nroom a", "fold \"count\" (room \"a\")", "needs a plugin_opt_field"},
        {"delay 2s", "delay \"2s\"", "allowed: 0 to 1s"},
        {"delay 2s\nroom a", "delay \"2s\"", "allowed: 0 to 1s"},
    };
    assert_mistakes(mistakes, COUNT_OF(mistakes));
}

static void blocks_that_contradict_each_other(void **unused)
{
    (void)unused;
    static const struct mistake mistakes[] = {
        {PAIR("qos 0", "qos 2"), "qos \"2\" (room \"b/+/+\")",
         "disagrees with plugin_opt_qos \"0\""},
        {PAIR("expire never", "expire 1h"), "expire \"1h\"", "disagrees"},
        {PAIR("delay 1s", "interval 10ms"), "delay \"1s\"", "0 to 10ms"},
        {PAIR("fold last", "field /x"), "fold \"last\"", "would wipe plugin_opt_field \"/x\""},
        {PAIR("field /x", "fold last"), "fold \"last\"", "would wipe"},
        {PAIR("fold count\nfield /x", "fold recent\nfield /x"), "field \"/x\"", "can overwrite"},
        {PAIR("fold count\nfield /x", "fold count\nfield /x/y"), "\"/x/y\"", "can overwrite"},
        {PAIR("fold recent\nfield /x", "fold sum\nfield /{2}"), "\"/{2}\"", "can overwrite"},
        {PAIR("fold sum\nfield /x", "fold presence\nfield /x/y"), "\"/x/y\"", "can overwrite"},
        {PAIR("fold presence\nfield /x", "fold count\nfield /x"), "\"/x\"", "under the presence"},
        {PAIR("field /x/y", "fold presence\nfield /{2}"), "\"/x/y\"", "under the presence"},
        {PAIR("fold presence\nfield /x", "fold presence\nfield /x/y"), "/x/y",
         "under the presence"},
        {"room a/#\nroom a/+", "room \"a/+\": gets no topic", "room \"a/#\""},
        {"room a/#\nroom a", "room \"a\"", "gets no topic"},
        {"room a/+\nroom a/+", "room \"a/+\"", "gets no topic"},
        {TO_S("a/+") "room b\nstate_topic s/b", "\"s/b\"", "same room as plugin_opt_state_topic"},
        {TO_S("a/+") "room b/+\nstate_topic s/x-{1}", "\"s/x-{1}\"", "same room"},
        {TO_S("a/#") "room b\nstate_topic s", "state_topic \"s\"", "same room"},
        {TO_S("a/+") "room #", "room \"#\"", "same room"},
    };
    assert_mistakes(mistakes, COUNT_OF(mistakes));
}

static void bad_redis_options(void **unused)
{
    (void)unused;
    static const struct mistake mistakes[] = {
        {"redis localhost:6379", "plugin_opt_redis ", "must start with redis://"},
        {"redis redis://", "plugin_opt_redis ", "host is missing"},
        {"redis redis://h:0", "plugin_opt_redis ", "1 to 65535"},
        {"redis redis://h/x", "plugin_opt_redis ", "db must be"},
        {"redis redis://h?db=1", "plugin_opt_redis ", "no ?parameters"},
        {"redis redis://::1", "plugin_opt_redis ", "goes in brackets"},
        {"redis redis://[nope]", "plugin_opt_redis ", "not an IPv6 address"},
        {"redis redis://:50%@h", "plugin_opt_redis ", "%25"},
        {"redis redis://:a%00@h", "plugin_opt_redis ", "%00"},
        {"redis unix://redis.sock", "plugin_opt_redis ", "absolute"},
        {"redis_prefix x", "redis_prefix \"x\"", "needs plugin_opt_redis URL"},
        {"redis redis://h\nredis_master m", "redis_master \"m\"",
         "needs plugin_opt_redis_sentinel"},
        {"redis redis://\nredis_sentinel h:1", "\"h:1\"", "needs plugin_opt_redis_master"},
        {"redis redis://\nredis_sentinel h", "redis_sentinel \"h\"", "a host and a port"},
        {"redis unix:///s\nredis_sentinel h:1\nredis_master m", "\"h:1\"", "needs a redis://"},
        {"redis redis://:a@h\nredis_password_file /p", "redis_password_file", "keep one"},
        {"redis redis://h\nredis_cafile /c", "redis_cafile \"/c\"", "needs a rediss://"},
        {"redis rediss://h\nredis_certfile /c", "redis_certfile", "needs plugin_opt_redis_keyfile"},
        {"redis rediss://h\nredis_keyfile /k", "redis_keyfile", "needs plugin_opt_redis_certfile"},
    };
    assert_mistakes(mistakes, COUNT_OF(mistakes));
}

static void no_message_holds_a_password(void **unused)
{
    (void)unused;
    static const char *const texts[] = {
        "redis redis://:hunter2@h:x",
        "redis redis://hunter2@h",
        "redis redis://app:hunter2",
        "redis hunter2",
        "redis redis://:hunter2@h # main",
        "redis redis://:hunter2@h\nredis redis://:hunter2@i",
        "redis=redis://:hunter2@h x",
        "redis\tredis://:hunter2@h x",
        "reids redis://:hunter2@h",
        "redis_url redis://:hunter2@h",
        "redis_password hunter2",
        "redis_auth hunter2",
        "passwd hunter2",
        "secret hunter2",
        "redis_password_file hunter2",
        "store redis://:hunter2@h",
        "stroe redis://:hunter2@h",
        "redis redis://\nredis_sentinel hunter2@h:1",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct problem problem = config_rejected(texts[i]);
        assert_says(problem.text, "plugin_opt_");
        assert_null(strstr(problem.text, "hunter2"));
    }
}

static void a_long_value_leaves_room_for_the_advice(void **unused)
{
    (void)unused;
    char text[8192];
    snprintf(
        text, sizeof text,
        "room a%01000d\nstate_topic s/%01000d\nqos 1\nroom b%01000d/+\nstate_topic s/%0900d{1}", 0,
        0, 0, 0);
    struct problem problem = config_rejected(text);
    assert_says(problem.text, "000...\"");
    assert_says(problem.text, "differ in a literal level");
}

static void depth_is_limited(void **unused)
{
    (void)unused;
    static const struct {
        const char *start;
        int most;
        const char *says;
    } cases[] = {{"field ", 64, "more than 64 keys"}, {"room a", 199, "more than 200 levels"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer text = {0};
        buffer_printf(&text, "store none\n%s", cases[i].start);
        for (int level = 0; level < cases[i].most; level++) {
            buffer_printf(&text, "/a");
        }
        config_free(config_accepted(text.data));
        buffer_printf(&text, "/a");
        struct problem problem = config_rejected(text.data);
        assert_says(problem.text, cases[i].says);
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_has_the_option_the_value_and_what_is_allowed),
        cmocka_unit_test(bad_names_and_values),
        cmocka_unit_test(the_syntax_of_other_files),
        cmocka_unit_test(bad_filters_and_templates),
        cmocka_unit_test(options_that_do_not_suit_their_block),
        cmocka_unit_test(blocks_that_contradict_each_other),
        cmocka_unit_test(bad_redis_options),
        cmocka_unit_test(no_message_holds_a_password),
        cmocka_unit_test(a_long_value_leaves_room_for_the_advice),
        cmocka_unit_test(depth_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
