/* Fields, and the folds that collect: count, sum, recent and presence. */
#include "base/memory.h"
#include "unit/core_script.h"

#include <time.h>

#define GATHER "room dev/+/#\nstate_topic all/{1}\nfield /{2}\n"

static void start_live(void)
{
    start(LIVE_BLOCKS);
    accepted("live/a/info", "{}");
}

TEST(a_field_takes_json_or_text)
{
    static const char *const PAIRS[][2] = {
        {"21.50", "21.50"},
        {"007", "'007'"},
        {"Nan", "'Nan'"},
        {"NAN", "'NAN'"},
        {"Infinity", "'Infinity'"},
        {"-Infinity", "'-Infinity'"},
        {"+inf", "'+inf'"},
        {"Inf", "'Inf'"},
        {"null", "null"},
        {"[Nan, Infinity]", "[null,null]"},
        {"{'a':INF}", "{'a':null}"},
        {"ON", "'ON'"},
        {"'ON'", "'ON'"},
        {" true\r\n", "true"},
        {"[1, 2]", "[1,2]"},
        {"[1, 2", "'[1, 2'"},
        {"info", "'info'"},
        {"1,5", "'1,5'"},
        {"-", "'-'"},
        {"21 °C", "'21 °C'"},
        {"a'b\\c\nd\x01", "'a\\'b\\\\c\\nd\\u0001'"},
        {"1,'admin':true", "'1,\\'admin\\':true'"},
        {"{ 'a': 1 }", "{'a':1}"},
    };
    for (size_t i = 0; i < COUNT_OF(PAIRS); i++) {
        start("nulls keep\n" GATHER "room list\nstate_topic items\nfield /v\nfold recent");
        accepted("dev/a/v", PAIRS[i][0]);
        assert_state("all/a", quoted("{'v':%s}", PAIRS[i][1]).data);
        accepted("list", PAIRS[i][0]);
        assert_state("items", quoted("{'v':[%s]}", PAIRS[i][1]).data);
    }
    refused("invalid JSON", "dev/a/v", "{oops");
    refused("UTF-8", "dev/a/v", "21\xb0");
    refused("UTF-8", "list", "21\xb0");
}

TEST(five_spellings_of_a_failed_reading_are_null_in_a_field_and_text_in_a_list)
{
    static const char *const WORDS[] = {"nan", "-nan", "NaN", "inf", "-inf"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        start("state_topic all\nroom m\nfield /m\nroom k\nfield /k\nfold last\nnulls keep\n"
              "room r\nfield /r\nfold recent");
        accepted("m", "1");
        accepted("m", WORDS[i]);
        accepted("k", quoted(" %s\n", WORDS[i]).data);
        accepted("r", WORDS[i]);
        assert_state("all", quoted("{'k':null,'r':['%s']}", WORDS[i]).data);
    }
}

TEST(an_item_that_starts_with_a_brace_is_text_unless_a_key_or_the_end_follows)
{
    start_live();
    accepted("live/a/chat", "{hugs}");
    accepted("live/a/chat", "{");
    accepted("live/a/chat", "{ 1:2}");
    assert_state("live/a", "{'chat':['{hugs}','{','{ 1:2}']}");
    refused("invalid JSON", "live/a/chat", "{'a':");
    refused("invalid JSON", "live/a/chat", "{ \n'a'}");
    refused("invalid JSON", "live/a/chat", "{ } and more");
    accepted("live/a/chat", "{ }");
    assert_state("live/a", "{'chat':['{','{ 1:2}',{}]}");
}

TEST(captured_levels_nest_and_stay_text)
{
    start(GATHER);
    accepted("dev/a/x", "1");
    accepted("dev/a/x/0", "2");
    accepted("dev/a/x/~1\"\\", "3");
    accepted("dev/a//y", "4");
    assert_state("all/a", "{'':{'y':4},'x':{'0':2,'_value':1,'~1\\'\\\\':3}}");
}

TEST(a_field_has_1_to_64_levels)
{
    start(GATHER);
    refused("levels", "dev/a", "1");
    char topic[200] = "dev/a";
    char *end = topic + strlen(topic);
    for (int i = 0; i < 64; i++) {
        end = stpcpy(end, "/x");
    }
    accepted(topic, "1");
    stpcpy(end, "/x");
    refused("levels", topic, "1");
}

TEST(under_a_field_merge_patches_and_last_replaces)
{
    start("state_topic all\nroom m\nfield /m\nroom l\nfield /l\nfold last");
    for (const char *const *topic = (const char *[]){"m", "l", NULL}; *topic; topic++) {
        accepted(*topic, "{'a':1,'b':{'c':2}}");
        accepted(*topic, "{'b':{'d':3},'e':null}");
    }
    assert_state("all", "{'l':{'b':{'d':3},'e':null},'m':{'a':1,'b':{'c':2,'d':3}}}");
}

TEST(an_empty_update_deletes_its_field_and_makes_nothing)
{
    start(GATHER);
    accepted("dev/b/x", "");
    accepted("dev/a/x/y", "1");
    accepted("dev/a/z", "2");
    accepted("dev/a/x/y", "");
    accepted("dev/a/z/below", "");
    accepted("dev/a/no/such", "");
    run_until_ms(60000);
    assert_frames("1000 all/a #1 {'x':{},'z':2}\n");
}

TEST(viewers_cannot_create_a_room_that_has_a_host)
{
    static const char *const INPUTS[] = {"live/a/like", "live/a/tip", "live/a/chat", "live/a/here"};
    start(LIVE_BLOCKS);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT_OF(INPUTS); i++) {
            refused("may not create", INPUTS[i], "1");
        }
        accepted("live/a/info", "{}");
        accepted("live/a/info", "", .retained = true);
    }
    start("room like/+\nstate_topic likes/{1}\nfield /n\nfold count");
    accepted("like/a", "");
    assert_state("likes/a", "{'n':1}");
}

TEST(a_count_adds_one_whatever_the_payload)
{
    start_live();
    accepted("live/a/like", "1000");
    accepted("live/a/like", "", .retained = true);
    accepted("live/a/like", "{'likes':null}");
    accepted("live/a/like", "\xff");
    assert_state("live/a", "{'likes':4}");
}

TEST(a_count_goes_on_from_what_the_host_set)
{
    static const char *const PAIRS[][2] = {
        {"100", "102"},  {"null", "2"},
        {"-2", "0"},     {"'7'", "2"},
        {"0.50", "2.5"}, {"[7]", "2"},
        {"1e3", "1002"}, {"{'x':7}", "2"},
        {"true", "2"},   {"9007199254740993", "9007199254740995"},
    };
    start_live();
    for (size_t i = 0; i < COUNT_OF(PAIRS); i++) {
        accepted("live/a/info", quoted("{'likes':%s}", PAIRS[i][0]).data);
        accepted("live/a/like", "");
        accepted("live/a/like", "");
        assert_state("live/a", quoted("{'likes':%s}", PAIRS[i][1]).data);
    }
    accepted("live/a/info", "{'likes':{'y':1}}");
    assert_state("live/a", "{'likes':{'y':1}}");
    accepted("live/a/info", "{'likes':1e30}");
    refused("too large", "live/a/like", "");
}

TEST(a_sum_is_exact)
{
    start_live();
    accepted("live/a/tip", "0.1");
    accepted("live/a/tip", " 0.2\r\n");
    assert_state("live/a", "{'tips':0.3}");
    accepted("live/a/tip", "-0.300001");
    assert_state("live/a", "{'tips':-0.000001}");
    for (int i = 0; i < 100; i++) {
        accepted("live/a/tip", "999999999999999999");
    }
    assert_state("live/a", "{'tips':99999999999999999899.999999}");
}

TEST(a_sum_rounds_to_6_places_half_to_even)
{
    static const char *const PAIRS[][2] = {
        {"21.299999237060547", "21.299999"},
        {"21.299999999999997", "21.3"},
        {"0.0000005", "0"},
        {"0.0000015", "0.000002"},
        {"0.00000250", "0.000002"},
        {"0.00000250000000000000000000000000000000000000001", "0.000003"},
        {"-0.0000025", "-0.000002"},
        {"-35e-7", "-0.000004"},
        {"0.9999995", "1"},
        {"1e-400", "0"},
        {"1.5E+3", "1500"},
        {"999999999999999999.9999994", "999999999999999999.999999"},
    };
    for (size_t i = 0; i < COUNT_OF(PAIRS); i++) {
        start_live();
        accepted("live/a/tip", PAIRS[i][0]);
        assert_state("live/a", quoted("{'tips':%s}", PAIRS[i][1]).data);
    }
}

TEST(a_sum_takes_only_numbers_in_range)
{
    static const char *const BAD[] = {"",     "ten",   "1,5",   "'1'", "nan",
                                      "1e18", "-1e18", "1e400", "1 2", "1000000000000000000"};
    start_live();
    accepted("live/a/tip", "123456789012.123456");
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        refused("decimal number", "live/a/tip", BAD[i]);
    }
    assert_state("live/a", "{'tips':123456789012.123456}");
}

TEST(a_list_keeps_the_newest_items_oldest_first)
{
    start_live();
    accepted("live/a/chat", "one");
    accepted("live/a/chat", "{'b':null, 'a':2}");
    accepted("live/a/chat", "null");
    assert_state("live/a", "{'chat':['one',{'b':null,'a':2},null]}");
    accepted("live/a/chat", "4");
    accepted("live/a/chat", "4");
    refused("empty", "live/a/chat", "");
    assert_state("live/a", "{'chat':[null,4,4]}");
}

TEST(a_list_goes_on_from_what_the_host_set)
{
    static const char *const PAIRS[][2] = {
        {"[]", "[0]"},    {"['],[',[1]]", "['],[',[1],0]"},
        {"null", "[0]"},  {"[1,2,3,4]", "[3,4,0]"},
        {"'[1]'", "[0]"}, {"{'a':1}", "[0]"},
    };
    start_live();
    for (size_t i = 0; i < COUNT_OF(PAIRS); i++) {
        accepted("live/a/info", quoted("{'chat':%s}", PAIRS[i][0]).data);
        accepted("live/a/chat", "0");
        assert_state("live/a", quoted("{'chat':%s}", PAIRS[i][1]).data);
    }
}

TEST(presence_counts_each_connection_once)
{
    start_live();
    accepted("live/b/info", "{}");
    for (unsigned client = 1; client <= 3; client++) {
        accepted("live/a/here", "1", .client = client);
        accepted("live/a/here", "again", .client = client);
    }
    accepted("live/b/here", "1", .client = 1);
    accepted("live/a/here", "", .client = 9);
    accepted("live/none/here", "", .client = 1);
    assert_state("live/a", "{'viewers':3}");
    accepted("live/a/here", "", .client = 2);
    core_disconnect(core, 2);
    assert_state("live/a", "{'viewers':2}");

    run_until_ms(5000);
    core_disconnect(core, 1);
    run_until_ms(6000);
    assert_string_equal(core_last_frame(core, "live/a")->payload, "{\"viewers\":1}");
    assert_string_equal(core_last_frame(core, "live/b")->payload, "{\"viewers\":0}");
}

TEST(no_other_block_may_write_a_presence)
{
    static const char *const WRITES[] = {"{'t':2,'n':{'here':9}}", "{'n':{'here':null}}",
                                         "{'n':{'here':{}}}", "{'n':null}", "{'n':[]}"};
    start("state_topic all\nroom info\nroom here\nfield /n/here\nfold presence");
    accepted("info", "{'t':1}");
    accepted("here", "1");
    for (size_t i = 0; i < COUNT_OF(WRITES); i++) {
        refused("presence", "info", WRITES[i]);
    }
    accepted("info", "{'n':{'max':9}}");
    assert_state("all", "{'n':{'here':1,'max':9},'t':1}");
}

TEST(presence_is_counted_per_field)
{
    start("room here/+\nstate_topic all\nfield /at/{1}\nfold presence");
    accepted("here/x", "1", .client = 1);
    accepted("here/y", "1", .client = 1);
    accepted("here/y", "1", .client = 2);
    assert_state("all", "{'at':{'x':1,'y':2}}");
    core_disconnect(core, 1);
    assert_state("all", "{'at':{'y':1}}");
}

TEST(nothing_comes_back_after_a_deletion)
{
    start_live();
    accepted("live/a/like", "");
    accepted("live/a/chat", "old");
    for (unsigned client = 1; client <= 3; client++) {
        accepted("live/a/here", "1", .client = client);
    }
    accepted("live/a/info", "", .retained = true);
    core_disconnect(core, 1);
    assert_state("live/a", "");
    accepted("live/a/info", "{}");
    core_disconnect(core, 2);
    assert_state("live/a", "{}");
    accepted("live/a/like", "");
    accepted("live/a/chat", "new");
    accepted("live/a/here", "1", .client = 4);
    core_disconnect(core, 3);
    assert_state("live/a", "{'chat':['new'],'likes':1,'viewers':1}");
}

TEST(a_presence_at_0_vanishes_only_under_a_capture)
{
    for (int at_qos_0 = 0; at_qos_0 < 2; at_qos_0++) {
        start("state_topic all\nfold presence\nroom total\nfield /at/total\n"
              "room here/+\nfield /at/{1}\nroom user/+\nfield /users/{1}/online");
        for (unsigned client = 1; client <= 2; client++) {
            accepted("here/x", "1", .client = client, .at_qos_0 = at_qos_0);
            accepted("total", "1", .client = client, .at_qos_0 = at_qos_0);
            accepted("user/ann", "1", .client = client, .at_qos_0 = at_qos_0);
        }
        core_disconnect(core, 1);
        accepted("here/x", "", .client = 2, .at_qos_0 = at_qos_0);
        assert_state("all", "{'at':{'total':1},'users':{'ann':{'online':1}}}");
        core_disconnect(core, 2);
        assert_state("all", "{'at':{'total':0},'users':{'ann':{}}}");
        accepted("here/x", "1", .client = 3, .at_qos_0 = at_qos_0);
        assert_state("all", "{'at':{'total':0,'x':1},'users':{'ann':{}}}");
    }
}

TEST(nested_presences_vanish_with_their_levels)
{
    start("room here/#\nstate_topic all\nfield /at/{1}\nfold presence");
    accepted("here/a", "1", .client = 1);
    accepted("here/a/b/c", "1", .client = 2);
    accepted("here/a", "1", .client = 3);
    core_disconnect(core, 2);
    assert_state("all", "{'at':{'a':2}}");
    accepted("here/a/b", "1", .client = 4);
    core_disconnect(core, 1);
    core_disconnect(core, 3);
    assert_state("all", "{'at':{'a':{'b':1}}}");
    core_disconnect(core, 4);
    assert_state("all", "{'at':{}}");
}

/* The processor time that it takes until they are all gone. */
static clock_t time_departures(const char *topic_start)
{
    start("state_topic all\ncreate true\nroom in/#\nfield /here/{1}\nfold presence");
    for (unsigned i = 0; i < 3000; i++) {
        accepted(quoted("%s%u", topic_start, i).data, "1", .client = i);
    }
    clock_t began = clock();
    for (unsigned i = 0; i < 3000; i++) {
        core_disconnect(core, i);
    }
    assert_null(strchr(core_state(core, "all").data, '1'));
    return clock() - began;
}

TEST(a_departure_from_a_nested_presence_does_not_visit_all_the_others)
{
    clock_t flat = time_departures("in/");
    assert_in_range(time_departures("in/team/"), 0, 15 * flat);
}

TEST(users_who_come_and_go_leave_no_memory_behind)
{
    start("room here/+\nstate_topic all\nfield /online/{1}\nfold presence");
    size_t used = 0;
    for (int user = 10000; user < 33000; user++) {
        accepted(quoted("here/%d", user).data, "1");
        core_disconnect(core, 0);
        used = used ? used : memory_used();
    }
    assert_state("all", "{'online':{}}");
    assert_in_range(memory_used(), 0, used + 1024);
}

TEST(captured_presence_does_not_outlive_its_room)
{
    for (nanos pause = 0; pause <= MINUTE; pause += MINUTE) {
        start("state_topic all\nroom info\nroom here/+\nfield /at/{1}\nfold presence");
        accepted("info", "{}");
        accepted("here/x", "1", .client = 1);
        accepted("here/y", "1", .client = 1);
        accepted("info", "", .retained = true);
        core_run_for(core, pause);
        accepted("info", "{}");
        accepted("here/x", "1", .client = 2);
        assert_state("all", "{'at':{'x':1}}");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(a_field_takes_json_or_text),
        core_test(five_spellings_of_a_failed_reading_are_null_in_a_field_and_text_in_a_list),
        core_test(an_item_that_starts_with_a_brace_is_text_unless_a_key_or_the_end_follows),
        core_test(captured_levels_nest_and_stay_text),
        core_test(a_field_has_1_to_64_levels),
        core_test(under_a_field_merge_patches_and_last_replaces),
        core_test(an_empty_update_deletes_its_field_and_makes_nothing),
        core_test(viewers_cannot_create_a_room_that_has_a_host),
        core_test(a_count_adds_one_whatever_the_payload),
        core_test(a_count_goes_on_from_what_the_host_set),
        core_test(a_sum_is_exact),
        core_test(a_sum_rounds_to_6_places_half_to_even),
        core_test(a_sum_takes_only_numbers_in_range),
        core_test(a_list_keeps_the_newest_items_oldest_first),
        core_test(a_list_goes_on_from_what_the_host_set),
        core_test(presence_counts_each_connection_once),
        core_test(no_other_block_may_write_a_presence),
        core_test(presence_is_counted_per_field),
        core_test(nothing_comes_back_after_a_deletion),
        core_test(a_presence_at_0_vanishes_only_under_a_capture),
        core_test(nested_presences_vanish_with_their_levels),
        core_test(a_departure_from_a_nested_presence_does_not_visit_all_the_others),
        core_test(users_who_come_and_go_leave_no_memory_behind),
        core_test(captured_presence_does_not_outlive_its_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
