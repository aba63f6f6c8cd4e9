/* From topics to blocks, rooms and fields. */
#include "config/route.h"
#include "unit/config_assert.h"

#define LONGEST_TOPIC 65535

/* Writes "other", "state", or the block's index, the room and each key in brackets. */
static void write_route(const struct config *config, const char *topic, struct buffer *out)
{
    struct route route;
    enum route_kind kind = route_find(config, topic, &route);
    if (kind != ROUTE_UPDATE) {
        buffer_printf(out, kind == ROUTE_OTHER    ? "other"
                           : route.has_pass_level ? "state, or passed"
                                                  : "state");
        return;
    }
    struct buffer scratch = {0};
    struct bytes room = route_room(&route, &scratch);
    buffer_printf(out, "%td %.*s", route.block - config->blocks, (int)room.size, room.data);
    buffer_rewind(&scratch, 0);
    size_t count = route_field(&route, &scratch);
    struct reader keys = reader_of(buffer_bytes(&scratch));
    while (count--) {
        struct bytes key = read_sized(&keys);
        buffer_printf(out, " [%.*s]", (int)key.size, key.data);
    }
    assert_false(keys.failed || keys.left);
    buffer_free(&scratch);
}

/* `cases` holds pairs of a topic and its route, then NULL. */
static void assert_routes(const char *text, const char *const *cases)
{
    struct config *config = config_accepted(text);
    for (; *cases; cases += 2) {
        struct buffer found = {0};
        write_route(config, cases[0], &found);
        if (strcmp(found.data, cases[1]) != 0) {
            fail_msg("%s went to \"%s\", not \"%s\"", cases[0], found.data, cases[1]);
        }
        buffer_free(&found);
    }
    config_free(config);
}

#define ROUTES(text, ...) assert_routes("store none\n" text, (const char *[]){__VA_ARGS__, NULL})

// clang-format off
static void filters_follow_mqtt(void **unused)
{
    (void)unused;
    ROUTES("room a/+/c\nroom a/#\nroom +/x",
           "a/b/c", "0 a/b/c",
           "a//c", "0 a//c",
           "a/b/c/", "1 a/b/c/",
           "a/x", "1 a/x",
           "a", "1 a",
           "/x", "2 /x",
           "ab", "other",
           "A/b", "other",
           "$a/x", "other");
    ROUTES("room $in/+\nstate_topic out/{1}\npass #",
           "$in/1", "0 out/1",
           "out/1", "other");
}

static void captures_fill_rooms_and_fields(void **unused)
{
    (void)unused;
    ROUTES("room in/+/+/+\nstate_topic out/{3}-of-{1}/all\nfield /a~1b/x{2}/{1}",
           "in/p/q~1/r", "0 out/r-of-p/all [a/b] [xq~1] [p]",
           "in///", "0 out/-of-/all [a/b] [x] []",
           "out/r-of-p/all", "state",
           "out/r-p/all", "other",
           "out/r-of-p", "other");
}

static void the_rest_is_any_number_of_levels(void **unused)
{
    (void)unused;
    ROUTES("room in/#\nstate_topic out/{1}/state\nfield /{1}/v",
           "in/a/b", "0 out/a/b/state [a] [b] [v]",
           "in/", "0 out//state [] [v]",
           "in", "0 out/state [v]",
           "out/state", "state",
           "out/a/b/state", "state",
           "out/state/a", "other",
           "out", "other");
    ROUTES("room dev/+/#\nstate_topic all/{1}\nfield /{2}",
           "dev/1", "0 all/1",
           "dev/1/status", "0 all/1 [status]");
}

static void commands_and_wills_are_left_alone(void **unused)
{
    (void)unused;
    ROUTES("pass home/will/+\nroom home/a/set\nroom home/+/#\nroom home/#",
           "home/lamp/set", "other",
           "home/lamp/set/level", "other",
           "home/lamp/LWT", "other",
           "home/lamp/lwt", "other",
           "home/lamp/Set", "other",
           "home/lamp/settings", "1 home/lamp/settings",
           "home/set/lamp", "1 home/set/lamp",
           "home/a/set", "0 home/a/set",
           "home/will/1", "other");
    ROUTES("pass_level do\nroom a/#\nroom b/#\npass_level none\nroom c/#\nstate_topic c/all/{1}",
           "a/set", "other",
           "a/do", "other",
           "b/do", "1 b/do",
           "b/set", "1 b/set",
           "c/set", "2 c/all/set",
           "c/do", "other",
           "c/all/do", "state, or passed");
}

static void none_drops_only_inherited_pass_levels(void **unused)
{
    (void)unused;
    ROUTES("pass_level top\nroom a/#\npass_level own\n"
           "room b/#\npass_level x\npass_level none\npass_level y\npass_level none",
           "a/set", "other",
           "a/top", "other",
           "a/OWN", "other",
           "b/set", "1 b/set",
           "b/top", "1 b/top",
           "b/own", "1 b/own",
           "b/x", "other",
           "b/y", "other");
    ROUTES("pass_level top\npass_level none\nroom a/#\npass_level own",
           "a/set", "0 a/set",
           "a/top", "other",
           "a/own", "other");
}

static void pass_levels_apply_to_each_plus_but_the_first(void **unused)
{
    (void)unused;
    ROUTES("pass_level do\nroom a/+\nroom b/+/status/+/+\nroom c/+/+/#\nstate_topic s/{1}/{2}",
           "a/set", "0 a/set",
           "b/set/status/1/2", "1 b/set/status/1/2",
           "b/1/status/set/2", "other",
           "b/1/status/2/do", "other",
           "c/do/do", "2 s/do/do",
           "c/1/2/do", "other");
}

static void a_state_topic_is_refused_unless_passed_or_taken(void **unused)
{
    (void)unused;
    ROUTES("pass s/free\nroom in/+\nstate_topic s/{1}\nroom s/mine\nstate_topic t",
           "s/1", "state",
           "t", "state",
           "s/free", "other",
           "s/mine", "1 t");
}
// clang-format on

static void stored_rooms_find_their_rule(void **unused)
{
    (void)unused;
    struct config *config = config_accepted(
        "store none\npass own/passed\npass out/passed\nroom own/in/+\nstate_topic out/{1}\n"
        "room own/+\nroom own/#");
    const struct block *blocks = config->blocks;
    assert_ptr_equal(route_rule_of_room(config, "out/1"), blocks[0].rule);
    assert_ptr_equal(route_rule_of_room(config, "out/passed"), blocks[0].rule);
    assert_ptr_equal(route_rule_of_room(config, "own/1"), blocks[1].rule);
    assert_ptr_equal(route_rule_of_room(config, "own/1/2"), blocks[2].rule);
    assert_ptr_not_equal(blocks[1].rule, blocks[2].rule);
    static const char *const strays[] = {"own/in/1", "own/passed", "own/1/set", "out/1/2", "", "$"};
    for (size_t i = 0; i < COUNT_OF(strays); i++) {
        assert_null(route_rule_of_room(config, strays[i]));
    }
    config_free(config);
}

static void the_longest_topic_is_routed(void **unused)
{
    (void)unused;
    struct config *config = config_accepted("store none\nroom /#\nstate_topic s/{1}\nfield /{1}");
    static char topic[LONGEST_TOPIC + 1];
    memset(topic, '/', LONGEST_TOPIC);
    struct route route;
    struct buffer scratch = {0};
    assert_int_equal(route_find(config, topic, &route), ROUTE_UPDATE);
    assert_int_equal(route.topic.size, LONGEST_TOPIC);
    assert_int_equal(route_room(&route, &scratch).size, LONGEST_TOPIC + 1);
    assert_int_equal(route_field(&route, &scratch), LONGEST_TOPIC);
    buffer_free(&scratch);
    config_free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(filters_follow_mqtt),
        cmocka_unit_test(captures_fill_rooms_and_fields),
        cmocka_unit_test(the_rest_is_any_number_of_levels),
        cmocka_unit_test(commands_and_wills_are_left_alone),
        cmocka_unit_test(none_drops_only_inherited_pass_levels),
        cmocka_unit_test(pass_levels_apply_to_each_plus_but_the_first),
        cmocka_unit_test(a_state_topic_is_refused_unless_passed_or_taken),
        cmocka_unit_test(stored_rooms_find_their_rule),
        cmocka_unit_test(the_longest_topic_is_routed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
