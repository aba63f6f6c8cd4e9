/* Members that do not wait for the interval: `urgent` and `event`. */
#include "unit/core_script.h"
#include "unit/failing_malloc.h"

static void update_at(nanos milliseconds, const char *payload)
{
    run_until_ms(milliseconds);
    accepted("room/a", payload);
}

TEST(both_edges_of_an_urgent_pulse_go_out_at_once)
{
    start("urgent /motion");
    update_at(0, "{'lux':5}");
    update_at(200, "{'motion':true}");
    update_at(600, "{'motion':false}");
    update_at(700, "{'motion':false,'lux':6}");
    run_until_ms(60000);
    assert_frames("200 room/a #1 {'lux':5,'motion':true}\n"
                  "600 room/a #2 {'lux':5,'motion':false}\n"
                  "1600 room/a #3 {'lux':6,'motion':false}\n");
}

TEST(an_urgent_member_changes_from_above_and_from_below)
{
    start("urgent /door/lock\nurgent /a~1b");
    update_at(0, "{'door':{'lock':{'bolt':1}}}");
    update_at(1, "{'door':{'paint':'red'},'lock':1}");
    update_at(2, "{'door':{'lock':{'bolt':2}}}");
    update_at(3, "{'door':null}");
    update_at(4, "{'door':7}");
    update_at(5, "{'a/b':1}");
    run_until_ms(6);
    accepted("room/a", "", .retained = true);
    assert_frames("0 room/a #1 {'door':{'lock':{'bolt':1}}}\n"
                  "2 room/a #2 {'door':{'lock':{'bolt':2},'paint':'red'},'lock':1}\n"
                  "3 room/a #3 {'lock':1}\n"
                  "5 room/a #4 {'a/b':1,'door':7,'lock':1}\n"
                  "6 room/a #5 \n");
}

TEST(pointers_start_at_the_top_of_the_state)
{
    start("room in/+\nstate_topic all\nfield /{1}\nurgent /hall/motion\nevent /hall/ring");
    accepted("in/yard", "{'motion':1,'ring':1}");
    assert_frames("");
    accepted("in/hall", "{'motion':1,'ring':1}");
    assert_frames("0 all #0 {'hall':{'motion':1,'ring':1},'yard':{'motion':1,'ring':1}}\n"
                  "0 all #1 {'hall':{'motion':1},'yard':{'motion':1,'ring':1}}\n");
}

TEST(each_event_goes_out_once_and_is_never_stored)
{
    start("event /action");
    update_at(0, "{'battery':90}");
    update_at(100, "{'action':'tap'}");
    update_at(200, "{'action':'tap','battery':89}");
    update_at(300, "{'action':'let_go'}");
    update_at(5000, "{'action':'tap'}");
    run_until_ms(60000);
    assert_frames("100 room/a #0 {'action':'tap','battery':90}\n"
                  "200 room/a #0 {'action':'tap','battery':89}\n"
                  "300 room/a #0 {'action':'let_go','battery':89}\n"
                  "1000 room/a #1 {'battery':89}\n"
                  "5000 room/a #0 {'action':'tap','battery':89}\n");
    assert_false(core->frames[0].retain);
}

TEST(null_and_the_empty_string_are_no_events)
{
    start("event /action\nnulls keep");
    update_at(0, "{'action':null,'a':null}");
    update_at(1, "{'action':''}");
    update_at(2, "{'action':'tap','action':nan}");
    update_at(3, "{'action':0}");
    run_until_ms(60000);
    assert_frames("3 room/a #0 {'a':null,'action':0}\n1000 room/a #1 {'a':null}\n");
}

TEST(events_match_prefixes_and_nested_members)
{
    start("event /action*\nevent /remote/key");
    update_at(0, "{'act':1,'action_rate':2,'action':{'b':1,'a':2}}");
    update_at(1, "{'remote':{'key':'up','rssi':3}}");
    run_until_ms(60000);
    assert_frames("0 room/a #0 {'act':1,'action':{'a':2,'b':1},'action_rate':2}\n"
                  "1 room/a #0 {'act':1,'remote':{'key':'up','rssi':3}}\n"
                  "1000 room/a #1 {'act':1,'remote':{'rssi':3}}\n");
}

TEST(an_event_alone_makes_no_room)
{
    start("event /action");
    update_at(0, "{'action':'tap'}");
    run_until_ms(60000);
    assert_frames("0 room/a #0 {'action':'tap'}\n");
    assert_null(rooms_find(core->rooms, bytes_of("room/a")));
}

TEST(a_refused_update_sends_neither_event_nor_urgent_frame)
{
    start("max_state 20\nmax_update 1K\nevent /action\nurgent /motion");
    refused("max_state", "room/a", "{'action':'tap','motion':'far too long for it'}");
    run_until_ms(60000);
    assert_frames("");
}

TEST(an_event_keeps_its_room_from_expiring)
{
    start("event /action\nexpire 10s");
    update_at(0, "{'battery':90}");
    update_at(9000, "{'action':'tap'}");
    run_until_ms(60000);
    assert_frames("1000 room/a #1 {'battery':90}\n"
                  "9000 room/a #0 {'action':'tap','battery':90}\n"
                  "19000 room/a #2 \n");
}

TEST(an_urgent_prefix_matches_at_any_level)
{
    for (const char *const *fold = (const char *[]){"merge", "last", NULL}; *fold; fold++) {
        start(quoted("fold %s\nurgent /state_*\nurgent /zb/*/on", *fold).data);
        update_at(0, "{'state':1,'zb':{'a':{'lux':1}}}");
        update_at(1, "{'state':1,'state_l':1,'zb':{'a':{'lux':1}}}");
        update_at(2, "{'state':2,'state_l':1,'zb':{'a':{'lux':2}}}");
        update_at(3, "{'state':2,'state_l':1,'zb':{'a':{'lux':2,'on':1}}}");
        assert_frames("1 room/a #1 {'state':1,'state_l':1,'zb':{'a':{'lux':1}}}\n"
                      "3 room/a #2 {'state':2,'state_l':1,'zb':{'a':{'lux':2,'on':1}}}\n");
    }
}

TEST(a_value_that_moves_to_another_matching_key_is_a_change)
{
    start("urgent /*");
    update_at(0, "{'a':1}");
    update_at(1, "{'a':1}");
    update_at(2, "{'a':null,'b':1}");
    assert_frames("0 room/a #1 {'a':1}\n2 room/a #2 {'b':1}\n");
}

TEST(an_event_prefix_matches_at_any_level)
{
    start("event /zb/*/Click");
    update_at(0, "{'zb':{'a':{'Click':1,'lqi':9},'b':{'Click':2}},'Click':3}");
    run_until_ms(60000);
    assert_frames("0 room/a #0 {'Click':3,'zb':{'a':{'Click':1,'lqi':9},'b':{'Click':2}}}\n"
                  "1000 room/a #1 {'Click':3,'zb':{'a':{'lqi':9}}}\n");
}

TEST(under_last_an_urgent_member_changes_by_its_value_or_by_being_left_out)
{
    start("fold last\nurgent /gas");
    update_at(0, "{'lux': 1}");
    update_at(1, "{'lux': 1, 'gas': {'a':1,'b':2}}");
    update_at(2, "{'gas':{'b':2, 'a':1},'lux':2}");
    update_at(3, "{'lux': 3}");
    update_at(4, "{'gas':null}");
    update_at(5, "{broken");
    update_at(6, "offline");
    update_at(7, "{'gas':1}");
    update_at(8, "");
    assert_frames("1 room/a #1 {'lux': 1, 'gas': {'a':1,'b':2}}\n"
                  "3 room/a #2 {'lux': 3}\n"
                  "4 room/a #3 {'gas':null}\n"
                  "5 room/a #4 {broken\n"
                  "7 room/a #5 {'gas':1}\n"
                  "8 room/a #6 \n");
}

TEST(under_last_an_update_is_stored_without_its_events)
{
    start("fold last\nevent /action*\nevent /remote/key");
    update_at(0, "{'z': 1, 'progress': 5, 'remote': 7}");
    update_at(2000, "{'z': 2.50, 'action': 'tap', 'a': {'n': null, 'l': [1, 2]}}");
    update_at(4000, "{'action':'hold','remote':{'key':'up'}}");
    update_at(5000, "{'action':''}");
    update_at(6000, "{'action': null, 'z': 3}");
    update_at(8000, "{'action':'tap'");
    run_until_ms(60000);
    assert_frames(
        "1000 room/a #1 {'z': 1, 'progress': 5, 'remote': 7}\n"
        "2000 room/a #0 {'a':{'l':[1,2],'n':null},'action':'tap','z':2.50}\n"
        "3000 room/a #2 {'z':2.50,'a':{'n':null,'l':[1,2]}}\n"
        "4000 room/a #0 {'a':{'l':[1,2],'n':null},'action':'hold','remote':{'key':'up'},'z':2.50}\n"
        "7000 room/a #3 {'z':3}\n"
        "9000 room/a #4 {'action':'tap'\n");
}

TEST(under_last_an_event_alone_makes_no_room_and_a_refused_update_sends_none)
{
    start("fold last\nmax_state 20\nmax_update 1K\nevent /action");
    update_at(0, "{'action':'tap'}");
    refused("max_state", "room/a", "{'action':'tap','motion':'far too long for it'}");
    run_until_ms(60000);
    assert_frames("0 room/a #0 {'action':'tap'}\n");
}

TEST(last_with_a_field_has_events_and_urgent_members)
{
    start("room in/+\nstate_topic all\nfield /{1}\nfold last\nevent /*/ring\nurgent /*/on");
    accepted("in/hall", "{'on':1,'old':1}");
    accepted("in/hall", "{'ring':1}");
    accepted("in/hall", "{'ring':2,'new':1}");
    assert_frames("0 all #1 {'hall':{'old':1,'on':1}}\n"
                  "0 all #0 {'hall':{'old':1,'on':1,'ring':1}}\n"
                  "0 all #0 {'hall':{'new':1,'ring':2}}\n"
                  "0 all #2 {'hall':{'new':1}}\n");
}

TEST(urgent_words_are_new_booleans_and_words_at_any_depth)
{
    static const struct {
        const char *value;
        bool is_urgent;
    } STEPS[] = {
        {"true", true},
        {"true", false},
        {"false", true},
        {"'ON'", true},
        {"'ON'", false},
        {"'\\u004fFF'", true},
        {"21.5", false},
        {"'2027-01-04T10:00:00Z'", false},
        {"'two words'", false},
        {"''", false},
        {"['ON',true]", false},
        {"'a2345678901234567890123456789_-2'", true},
        {"'a2345678901234567890123456789_-23'", false},
        {"null", false},
        {"{'deep':'open'}", true},
        {"{'deep':'open'}", false},
    };
    for (const char *const *fold = (const char *[]){"merge", "last", NULL}; *fold; fold++) {
        start(quoted("fold %s\nurgent words", *fold).data);
        for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
            update_at((nanos)i, quoted("{'n':%zu,'v':%s}", i, STEPS[i].value).data);
            if ((*new_frames() != '\0') != STEPS[i].is_urgent) {
                fail_msg("%s, step %zu: %s", *fold, i, STEPS[i].value);
            }
        }
    }
}

TEST(urgent_words_go_with_pointers_events_and_fields)
{
    start("urgent words\nurgent /level\nevent /action\nfold last\nroom room/+\n"
          "room in/#\nstate_topic all\nfield /{1}");
    update_at(0, "{'action':'tap','lux':1}");
    update_at(1, "{'level':1}");
    update_at(2, "ON");
    accepted("in/lux", "5");
    accepted("in/relay", "ON");
    accepted("in/relay", "ON");
    assert_frames("0 room/a #0 {'action':'tap','lux':1}\n"
                  "1 room/a #1 {'level':1}\n"
                  "2 room/a #2 ON\n"
                  "2 all #1 {'lux':5,'relay':'ON'}\n");
}

TEST(an_event_member_is_in_no_frame_whichever_block_wrote_it)
{
    start("state_topic all\nroom buttons\nevent /action\nroom other");
    accepted("other", "{'action':{'old':1},'a':1}");
    accepted("buttons", "{'action':{'new':1}}");
    run_until_ms(60000);
    assert_frames("0 all #0 {'a':1,'action':{'new':1}}\n1000 all #1 {'a':1}\n");
}

TEST(an_event_in_a_large_room_copies_only_a_few_pages)
{
    start("event /press");
    for (int i = 0; i < 5000; i++) {
        accepted("room/a", quoted("{'member %d':1}", i).data, .at_qos_0 = true);
    }
    accepted("room/a", "{'press':1}");
    failing_malloc_arm(10);
    accepted("room/a", "{'press':2}");
    assert_false(failing_malloc_disarm());

    struct bytes members = core_state(core, "room/a");
    const char *event = core->frames[core->frame_count - 1].payload;
    assert_memory_equal(event, members.data, members.size - 1);
    assert_string_equal(event + members.size - 1, ",\"press\":2}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(both_edges_of_an_urgent_pulse_go_out_at_once),
        core_test(an_urgent_member_changes_from_above_and_from_below),
        core_test(pointers_start_at_the_top_of_the_state),
        core_test(each_event_goes_out_once_and_is_never_stored),
        core_test(null_and_the_empty_string_are_no_events),
        core_test(events_match_prefixes_and_nested_members),
        core_test(an_event_alone_makes_no_room),
        core_test(a_refused_update_sends_neither_event_nor_urgent_frame),
        core_test(an_event_keeps_its_room_from_expiring),
        core_test(an_urgent_prefix_matches_at_any_level),
        core_test(a_value_that_moves_to_another_matching_key_is_a_change),
        core_test(an_event_prefix_matches_at_any_level),
        core_test(under_last_an_urgent_member_changes_by_its_value_or_by_being_left_out),
        core_test(under_last_an_update_is_stored_without_its_events),
        core_test(under_last_an_event_alone_makes_no_room_and_a_refused_update_sends_none),
        core_test(last_with_a_field_has_events_and_urgent_members),
        core_test(urgent_words_are_new_booleans_and_words_at_any_depth),
        core_test(urgent_words_go_with_pointers_events_and_fields),
        core_test(an_event_member_is_in_no_frame_whichever_block_wrote_it),
        core_test(an_event_in_a_large_room_copies_only_a_few_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
