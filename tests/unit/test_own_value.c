/* A topic that is both a value and a parent, under the capture of a `#`. */
#include "unit/core_script.h"

#define NESTED "state_topic all\ncreate true\nroom doc\nroom in/#\nfield /{1}\n"

static const char *const OVERWRITING[] = {NESTED, NESTED "fold last\n"};

TEST(a_value_and_a_child_give_the_same_in_either_order)
{
    static const struct {
        const char *fold, *alone, *both;
    } CASES[] = {
        {"merge", "{'amps':21}", "{'amps':{'_value':21,'l1':6}}"},
        {"last", "{'amps':21}", "{'amps':{'_value':21,'l1':6}}"},
        {"count", "{'amps':1}", "{'amps':{'_value':1,'l1':1}}"},
        {"sum", "{'amps':21}", "{'amps':{'_value':21,'l1':6}}"},
        {"recent", "{'amps':[21]}", "{'amps':{'_value':[21],'l1':[6]}}"},
        {"presence", "{'amps':1}", "{'amps':{'_value':1,'l1':1}}"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(CASES); i++) {
        bool at_qos_0 = i % 2;
        start(quoted(NESTED "fold %s", CASES[i / 2].fold).data);
        accepted("in/amps", "21", .at_qos_0 = at_qos_0);
        assert_state("all", CASES[i / 2].alone);
        accepted("in/amps/l1", "6", .at_qos_0 = at_qos_0);
        assert_state("all", CASES[i / 2].both);

        start(quoted(NESTED "fold %s", CASES[i / 2].fold).data);
        accepted("in/amps/l1", "6", .at_qos_0 = at_qos_0);
        accepted("in/amps", "21", .at_qos_0 = at_qos_0);
        assert_state("all", CASES[i / 2].both);
    }
}

TEST(the_value_shows_plain_again_without_children_and_an_empty_update_deletes_all)
{
    for (size_t i = 0; i < COUNT_OF(OVERWRITING); i++) {
        start(OVERWRITING[i]);
        accepted("in/a", "ON");
        accepted("in/a/b", "[1]");
        accepted("in/a/b/c", "3");
        assert_state("all", "{'a':{'_value':'ON','b':{'_value':[1],'c':3}}}");
        accepted("in/a/b", "");
        assert_state("all", "{'a':'ON'}");
        accepted("in/a/b", "2");
        accepted("in/a", "");
        assert_state("all", "{}");
    }
}

TEST(a_failed_reading_takes_no_children_with_it)
{
    start(NESTED);
    accepted("in/a", "1");
    accepted("in/a", "nan");
    assert_state("all", "{}");
    accepted("in/a", "1");
    accepted("in/a/b", "2");
    accepted("in/a", "nan");
    accepted("in/a", "null");
    assert_state("all", "{'a':{'b':2}}");

    start(NESTED "nulls keep");
    accepted("in/a", "nan");
    assert_state("all", "{'a':null}");
    accepted("in/a/b", "2");
    assert_state("all", "{'a':{'_value':null,'b':2}}");
}

TEST(an_object_takes_the_place_of_its_topics_value)
{
    start(NESTED);
    accepted("in/a", "1");
    accepted("in/a/b", "2");
    accepted("in/a", "{'c':3}");
    assert_state("all", "{'a':{'b':2,'c':3}}");
    accepted("in/x", "1");
    accepted("in/x", "{'_value':1}");
    assert_state("all", "{'a':{'b':2,'c':3},'x':{'_value':1}}");
}

TEST(only_a_captured_level_may_not_be_named_value)
{
    start(NESTED "room one/+\nfield /one/{1}\nroom after/#\nfield /after/{1}/_value");
    refused("_value", "in/_value", "1");
    refused("_value", "in/a/_value", "1");
    refused("_value", "in/a/_value/b", "1");
    refused("_value", "after/_value", "1");
    accepted("one/_value", "1");
    accepted("after/a", "2");
    accepted("doc", "{'doc':{'_value':3}}");
    refused("_value", "in/doc/_value", "");
    assert_state("all", "{'after':{'a':{'_value':2}},'doc':{'_value':3},'one':{'_value':1}}");
}

TEST(a_capture_of_no_level_is_a_value_too)
{
    start("room dev/+/#\nstate_topic all/{1}\nfield /data/{2}");
    accepted("dev/7", "1");
    assert_state("all/7", "{'data':1}");
    accepted("dev/7/a", "2");
    assert_state("all/7", "{'data':{'_value':1,'a':2}}");
}

TEST(what_another_block_stored_moves_aside_for_the_first_child)
{
    start(NESTED "room add/#\nfield /{1}\nfold sum\nmax_update 1K");
    accepted("doc", "{'a':21,'n':100}");
    accepted("add/n", "1");
    accepted("in/a/b", "");
    refused("invalid JSON", "in/a/b", "{oops");
    assert_state("all", "{'a':21,'n':101}");
    accepted("in/a/b/c", "6");
    accepted("add/n/m", "2");
    accepted("add/n", "1");
    assert_state("all", "{'a':{'_value':21,'b':{'c':6}},'n':{'_value':102,'m':2}}");
}

TEST(a_fixed_count_goes_on_from_a_value_set_under_a_capture)
{
    start(NESTED "room like\nfield /likes\nfold count");
    accepted("like", "");
    accepted("in/likes", "100");
    accepted("like", "");
    assert_state("all", "{'likes':101}");
    accepted("in/likes/today", "1");
    accepted("like", "");
    assert_state("all", "{'likes':{'_value':102,'today':1}}");
}

TEST(max_state_counts_a_value_as_it_shows)
{
    start("max_state 24\nmax_update 1K\n" NESTED);
    accepted("in/a", "123456789012345678");
    refused("max_state", "in/a", "1234567890123456789");
    accepted("in/a", "1");
    refused("max_state", "in/a/b", "12");
    accepted("in/a/b", "1");
    assert_state("all", "{'a':{'_value':1,'b':1}}");
    accepted("in/a/b", "");
    accepted("in/c", "123456789012");
    assert_state("all", "{'a':1,'c':123456789012}");
}

TEST(pointers_name_a_value_by_its_topic)
{
    start(NESTED "urgent /motion\nevent /action\nevent /keys/*");
    accepted("in/keys", "4");
    accepted("in/action", "''");
    accepted("in/action", "tap");
    accepted("in/keys/1", "down");
    accepted("in/motion", "1");
    accepted("in/motion", "1");
    assert_frames("0 all #0 {'action':'tap','keys':4}\n"
                  "0 all #0 {'keys':{'1':'down','_value':4}}\n"
                  "0 all #1 {'keys':4,'motion':1}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(a_value_and_a_child_give_the_same_in_either_order),
        core_test(the_value_shows_plain_again_without_children_and_an_empty_update_deletes_all),
        core_test(a_failed_reading_takes_no_children_with_it),
        core_test(an_object_takes_the_place_of_its_topics_value),
        core_test(only_a_captured_level_may_not_be_named_value),
        core_test(a_capture_of_no_level_is_a_value_too),
        core_test(what_another_block_stored_moves_aside_for_the_first_child),
        core_test(a_fixed_count_goes_on_from_a_value_set_under_a_capture),
        core_test(max_state_counts_a_value_as_it_shows),
        core_test(pointers_name_a_value_by_its_topic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
