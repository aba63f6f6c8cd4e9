/* `merge` and `last` on a whole state, with payloads as devices write them. */
#include "engine/passing.h"
#include "unit/core_script.h"

struct example {
    const char *before, *update, *after;
};

static void check_examples(const char *options, const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        start(options);
        accepted("room/a", examples[i].before);
        accepted("room/a", examples[i].update);
        run_until_ms(1000);
        assert_frames(quoted("1000 room/a #1 %s\n", examples[i].after).data);
    }
}

#define assert_examples(options, ...)                                                              \
    check_examples(options, (struct example[]){__VA_ARGS__},                                       \
                   COUNT_OF(((struct example[]){__VA_ARGS__})))

TEST(objects_merge_and_all_else_replaces)
{
    assert_examples("", {"{'left':'ON'}", "{'right':'ON'}", "{'left':'ON','right':'ON'}"},
                    {"{'p':{'t':1,'h':2}}", "{'p':{'t':null,'v':3}}", "{'p':{'h':2,'v':3}}"},
                    {"{'p':{'t':1}}", "{'p':{'t':null}}", "{'p':{}}"},
                    {"{'p':{'t':1}}", "{'p':[1]}", "{'p':[1]}"},
                    {"{'p':[1,2]}", "{'p':[{'z':null}]}", "{'p':[{'z':null}]}"},
                    {"{'p':5}", "{'p':{'t':{'u':null}}}", "{'p':{'t':{}}}"},
                    {"{'p':5}", "{'p':null,'q':null}", "{}"}, {"{'p':5}", "{}", "{'p':5}"},
                    {"ON", "{'p':5}", "{'p':5}"});
}

TEST(nulls_can_be_values)
{
    assert_examples("nulls keep", {"{'p':{'t':1}}", "{'p':null}", "{'p':null}"},
                    {"{'p':null}", "{'p':{'t':null,'u':NaN}}", "{'p':{'t':null,'u':null}}"});
}

TEST(numbers_and_strings_keep_their_bytes)
{
    assert_examples("",
                    {"{'id':9007199254740993,'kwh':4.500}", "{'on':true}",
                     "{'id':9007199254740993,'kwh':4.500,'on':true}"},
                    {"{'a':-0,'b':1E+400}", "{'c':0.10e-07}", "{'a':-0,'b':1E+400,'c':0.10e-07}"},
                    {"{'a':'\\u00E9\\/\\ud800'}", "{'b':'é 😀 \\u0000'}",
                     "{'a':'\\u00E9\\/\\ud800','b':'é 😀 \\u0000'}"},
                    {"{}", "{'a':[ 1.0 , ' x ' , { 'z' : 1 , 'a' : [ ] } ]}",
                     "{'a':[1.0,' x ',{'z':1,'a':[]}]}"});
}

TEST(keys_compare_unescaped_and_by_case)
{
    assert_examples("", {"{'mW':1,'MW':2}", "{'mw':null}", "{'MW':2,'mW':1}"},
                    {"{'é':1,'😀':1,'a/b':1}", "{'\\u00e9':2,'\\uD83D\\ude00':2,'a\\/b':2}",
                     "{'a/b':2,'é':2,'😀':2}"},
                    {"{'a':1,'':1}", "{'a\\u0000':2,'\\u000a\\'\\\\':3}",
                     "{'':1,'\\n\\'\\\\':3,'a':1,'a\\u0000':2}"},
                    {"{'\\uD800':1}", "{'\\ud800':2,'\\udc00':3}", "{'\\ud800':2,'\\udc00':3}"},
                    {"{'temperature_2':1}", "{'temperature_10':2,'temperat':3}",
                     "{'temperat':3,'temperature_10':2,'temperature_2':1}"});
}

TEST(of_duplicate_keys_the_last_wins)
{
    assert_examples(
        "", {"{}", "{'a':9,'\\u0061':1}", "{'a':1}"},
        {"{'a':{'x':1}}", "{'a':null,'a':{'y':2}}", "{'a':{'x':1,'y':2}}"},
        {"{'a':{'x':1}}", "{'a':{'y':2},'b':1,'a':{'z':3,'z':4}}", "{'a':{'x':1,'z':4},'b':1}"},
        {"{'a':1}", "{'a':2,'a':null}", "{}"});
}

TEST(nan_and_infinity_read_as_null)
{
    assert_examples(
        "", {"{'probe':{'t':20}}", "{'probe':{'t':nan},'relay':'ON'}", "{'probe':{},'relay':'ON'}"},
        {"{}", "{'a':[NaN,-nan,+INF,-Infinity,inf],'b':'nan'}",
         "{'a':[null,null,null,null,null],'b':'nan'}"});
}

TEST(what_surrounds_an_object_is_ignored)
{
    static const char PAYLOAD[] = "\xef\xbb\xbf \r\n{\r\n\t\"a\" : 1\r\n}\r\n\0\0";
    start("");
    assert_true(core_publish(
        core, (struct publish){.topic = "room/a", .payload = {PAYLOAD, sizeof PAYLOAD}}));
    assert_state("room/a", "{'a':1}");
}

TEST(broken_json_is_refused_whole_with_its_offset)
{
    static const struct {
        const char *payload;
        int offset;
    } BROKEN[] = {
        {"{", 1},
        {"{'a':2,}", 7},
        {"{'a':2,b:1}", 7},
        {"{'a' 2}", 5},
        {"{'a':2 'b':1}", 7},
        {"{'a':2}}", 7},
        {"{'a':2} {}", 8},
        {"{'a':02}", 6},
        {"{'a':2.}", 7},
        {"{'a':2,5}", 7},
        {"{'a':+2}", 5},
        {"{'a':1e}", 7},
        {"{'a':True}", 5},
        {"{'a':nano}", 8},
        {"{'a':[1,]}", 8},
        {"{'a':[1}", 7},
        {"{'a':'x", 7},
        {"{'a':'\t'}", 6},
        {"{'a':'\\x'}", 6},
        {"{'a':'\\u12g4'}", 6},
        {"{'a':'21\xb0'}", 8},
        {"{'\xc0\xaf':1}", 2},
        {"{'a':'\xed\xa0\x80'}", 6},
        {"{'a':'\xf4\x90\x80\x80'}", 6},
        {"{'a':'eight or more \xe2\x82'}", 20},
        {"\xef\xbb\xbf {x", 5},
    };
    start("");
    accepted("room/a", "{'a':1}");
    for (size_t i = 0; i < COUNT_OF(BROKEN); i++) {
        refused(quoted("at byte %d:", BROKEN[i].offset).data, "room/a", BROKEN[i].payload);
        assert_state("room/a", "{'a':1}");
    }
}

/* An object, with `depth` levels in all. */
static const char *nested(int depth, const char *opening, const char *closing)
{
    const char *text = "1";
    for (int i = 1; i < depth; i++) {
        text = quoted("%s%s%s", opening, text, closing).data;
    }
    return quoted("{'a':%s}", text).data;
}

TEST(nesting_ends_at_64)
{
    start("");
    accepted("room/a", nested(64, "{'a':", "}"));
    assert_string_equal(nested(64, "{'a':", "}"), core_state(core, "room/a").data);
    accepted("room/a", nested(64, "[", "]"));
    refused("deeper than 64", "room/a", nested(65, "{'a':", "}"));
    refused("deeper than 64", "room/a", nested(65, "[", "]"));
}

TEST(other_payloads_are_kept_as_they_are_but_never_wipe_an_object)
{
    static const char *const OTHERS[] = {"21.5", " ON\n", "[1, 2]", "null", "nan", "\xff\xfe", " "};
    start("");
    accepted("room/object", "{}");
    for (size_t i = 0; i < COUNT_OF(OTHERS); i++) {
        accepted("room/plain", OTHERS[i]);
        assert_state("room/plain", OTHERS[i]);
        refused("wipe", "room/object", OTHERS[i]);
    }
    assert_state("room/object", "{}");
}

TEST(last_keeps_any_bytes)
{
    static const char BINARY[] = "\xef\xbb\xbf{\0\xff \0";
    assert_examples("fold last", {"{'a':1}", "{ 'z':1, 'b':null }", "{ 'z':1, 'b':null }"},
                    {"{'a':1}", "ON", "ON"}, {"ON", "{broken", "{broken"}, {"ON", "", ""});
    assert_true(core_publish(
        core, (struct publish){.topic = "room/a", .payload = {BINARY, sizeof BINARY}}));
    run_until_ms(2000);
    assert_int_equal(core_last_frame(core, "room/a")->size, sizeof BINARY);
    assert_memory_equal(core_last_frame(core, "room/a")->payload, BINARY, sizeof BINARY);
}

TEST(only_a_retained_empty_update_deletes_an_object)
{
    assert_examples("", {"21.5", "", ""});
    accepted("room/a", "{'a':1}");
    refused("retained", "room/a", "");
    assert_state("room/a", "{'a':1}");
    accepted("room/a", "", .retained = true);
    accepted("room/a", "ON");
    accepted("room/a", "{'b':2}");
    assert_state("room/a", "{'b':2}");
}

#define SET_AND_PATCH "state_topic a\nroom a/set\nfold last\nroom a/patch"

TEST(a_patch_keeps_the_members_that_last_stored)
{
    start(SET_AND_PATCH);
    accepted("a/patch", "{'old':1}");
    accepted("a/set", "{'z': 1, 'n': null}");
    accepted("a/patch", "{'b':2}");
    assert_state("a", "{'b':2,'n':null,'z':1}");
    accepted("a/set", "{broken");
    accepted("a/patch", "{'b':2}");
    assert_state("a", "{'b':2}");
}

TEST(a_value_grows_and_shrinks_in_place)
{
    start("");
    for (int step = -300; step <= 300; step += 7) {
        const char *object = quoted("{'a':'%*s','b':1}", (300 - abs(step)) * 20, "").data;
        accepted("room/a", object);
        assert_state("room/a", object);
    }
}

static bool is_forwarded(const char *topic, const char *payload, bool retained)
{
    struct route route;
    assert_int_equal(route_find(core->config, topic, &route), ROUTE_UPDATE);
    return update_is_forwarded(&(struct update){&route, bytes_of(payload), retained, NULL, false});
}

TEST(only_raw_and_clearing_updates_are_forwarded)
{
    start("room same\nroom in\nstate_topic out\nroom raw\nstate_topic out\nraw forward");
    assert_true(is_forwarded("raw", "1", false));
    assert_true(is_forwarded("in", "", true));
    assert_false(is_forwarded("in", "", false));
    assert_false(is_forwarded("in", "1", true));
    assert_false(is_forwarded("same", "", true));
}

TEST(a_refused_patch_leaves_what_last_stored_as_it_was)
{
    start("max_state 20\n" SET_AND_PATCH);
    accepted("a/set", "{'z': 1, 'a': 2}");
    refused("invalid JSON", "a/patch", "{oops");
    refused("max_state", "a/patch", "{'b':'too long'}");
    assert_state("a", "{'z': 1, 'a': 2}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(objects_merge_and_all_else_replaces),
        core_test(nulls_can_be_values),
        core_test(numbers_and_strings_keep_their_bytes),
        core_test(keys_compare_unescaped_and_by_case),
        core_test(of_duplicate_keys_the_last_wins),
        core_test(nan_and_infinity_read_as_null),
        core_test(what_surrounds_an_object_is_ignored),
        core_test(broken_json_is_refused_whole_with_its_offset),
        core_test(nesting_ends_at_64),
        core_test(other_payloads_are_kept_as_they_are_but_never_wipe_an_object),
        core_test(last_keeps_any_bytes),
        core_test(only_a_retained_empty_update_deletes_an_object),
        core_test(a_patch_keeps_the_members_that_last_stored),
        core_test(a_value_grows_and_shrinks_in_place),
        core_test(only_raw_and_clearing_updates_are_forwarded),
        core_test(a_refused_patch_leaves_what_last_stored_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
