/* Members that do not wait for the interval: `urgent` and `event`. */
#include "unit/core_script.h"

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
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
