/* Several inputs in one room: field, count, sum, recent and create. */
#include "e2e/solo.h"

#define LIKES LIVE_FOLD("like", "count", "/likes")
#define TIPS LIVE_FOLD("tip", "sum", "/tips")
#define CHAT LIVE_FOLD("chat", "recent", "/chat")

static void gives(const char *input, const char *payload, const char *frame)
{
    accepted(text("live/1/%s", input), payload);
    expect("live/1", frame);
}

E2E_TEST(a_field_takes_json_or_text)
{
    solo_start(NO_STORE QUICK LIVE("v") OPT "field /v\n" OPT "nulls keep\n");
    gives("v", "21.50", "{\"v\":21.50}");
    gives("v", "007", "{\"v\":\"007\"}");
    gives("v", "nan", "{\"v\":null}");
    gives("v", "Nan", "{\"v\":\"Nan\"}");
    gives("v", "ON", "{\"v\":\"ON\"}");
    gives("v", " true\n", "{\"v\":true}");
    gives("v", "say \"hi\"\\\n!", "{\"v\":\"say \\\"hi\\\"\\\\\\n!\"}");
    gives("v", "[1,", "{\"v\":\"[1,\"}");
    gives("v", "{\"a\":1}", "{\"v\":{\"a\":1}}");
    gives("v", "{\"b\":2}", "{\"v\":{\"a\":1,\"b\":2}}");
    refused("live/1/v", "{broken");
    refused("live/1/v", "\xff");
}

E2E_TEST(a_last_field_replaces_and_an_empty_update_removes_it)
{
    solo_start(NO_STORE QUICK LIVE("info") LIVE_FOLD("song", "last", "/now/song"));
    gives("info", "{\"now\":5}", "{\"now\":5}");
    gives("song", "{\"a\":1}", "{\"now\":{\"song\":{\"a\":1}}}");
    gives("song", "{\"b\":2}", "{\"now\":{\"song\":{\"b\":2}}}");
    gives("song", "", "{\"now\":{}}");
}

E2E_TEST(captured_levels_are_keys_and_stay_text)
{
    solo_start(NO_STORE QUICK LIVE("#") OPT "field /{2}\n");
    gives("a/0", "1", "{\"a\":{\"0\":1}}");
    gives("a/~1\"\\{1}", "2", "{\"a\":{\"0\":1,\"~1\\\"\\\\{1}\":2}}");
    gives("a", "", "{}");
    gives("a", "3", "{\"a\":3}");
    gives("set", "4", "{\"a\":3,\"set\":4}");
    gives("a/b/c", "5", "{\"a\":{\"_value\":3,\"b\":{\"c\":5}},\"set\":4}");
    refused(text("live/1/%sz", text_repeat("a/", 64)), "1");
}

E2E_TEST(a_count_is_exact_at_every_qos)
{
    solo_start(NO_STORE QUICK LIKES);
    struct client *old = solo_client(.mqtt311 = true);
    for (int i = 0; i < 1500; i++) {
        assert_true(
            client_send(i % 2 ? old : solo.writer, "live/1/like", i % 5 ? "-7" : "", .qos = i % 3));
    }
    expect("live/1", "{\"likes\":1500}");
}

E2E_TEST(a_sum_is_exact_in_decimal)
{
    solo_start(NO_STORE QUICK TIPS);
    gives("tip", "0.1", "{\"tips\":0.1}");
    gives("tip", "0.2", "{\"tips\":0.3}");
    gives("tip", "-0.300001", "{\"tips\":-0.000001}");
    gives("tip", "0.000001", "{\"tips\":0}");
    gives("tip", "999999999999.999999", "{\"tips\":999999999999.999999}");
    for (const char *const *bad =
             WORDS("", "ten", "1234567890123456789", "nan", "{\"a\":1}", "1 1");
         *bad; bad++) {
        refused("live/1/tip", *bad);
    }
    gives("tip", "0.000001", "{\"tips\":1000000000000}");
    gives("tip", "21.299999999999997", "{\"tips\":1000000000021.3}");
}

E2E_TEST(recent_keeps_the_newest_oldest_first)
{
    solo_start(NO_STORE QUICK CHAT OPT "keep 3\n");
    gives("chat", "hi", "{\"chat\":[\"hi\"]}");
    gives("chat", "1.50", "{\"chat\":[\"hi\",1.50]}");
    gives("chat", "{\"a\":null}", "{\"chat\":[\"hi\",1.50,{\"a\":null}]}");
    refused("live/1/chat", "{\"broken");
    gives("chat", "\"],", "{\"chat\":[1.50,{\"a\":null},\"\\\"],\"]}");
}

E2E_TEST(recent_holds_twenty_by_default)
{
    solo_start(NO_STORE QUICK CHAT);
    for (int i = 0; i < 25; i++) {
        accepted("live/1/chat", i < 24 ? "0" : "1");
    }
    expect("live/1", text("{\"chat\":[%s1]}", text_repeat("0,", 19)));
}

E2E_TEST(a_list_gives_way_to_max_state_and_to_the_host)
{
    solo_start(NO_STORE QUICK OPT "max_state 256\n" LIVE("info") CHAT);
    accepted("live/1/info", "{}");
    const char *filler = text_repeat("x", 100);
    for (int i = 0; i < 3; i++) {
        accepted("live/1/chat", text("%s%d", filler, i));
    }
    expect("live/1", text("{\"chat\":[\"%s1\",\"%s2\"]}", filler, filler));
    gives("info", text("{\"title\":\"%s\"}", filler),
          text("{\"chat\":[\"%s2\"],\"title\":\"%s\"}", filler, filler));
}

E2E_TEST(the_host_sets_and_deletes_what_is_collected)
{
    solo_start(NO_STORE QUICK LIVE("info") LIKES TIPS CHAT);
    accepted("live/1/info", "{\"likes\":10,\"tips\":\"none\",\"chat\":[\"a\"]}");
    accepted("live/1/like", "");
    accepted("live/1/tip", "2.5");
    gives("chat", "b", "{\"chat\":[\"a\",\"b\"],\"likes\":11,\"tips\":2.5}");
    gives("info", "{\"likes\":\"many\",\"tips\":1,\"chat\":null}",
          "{\"likes\":\"many\",\"tips\":1}");
    accepted("live/1/like", "");
    accepted("live/1/tip", "2.5");
    gives("chat", "c", "{\"chat\":[\"c\"],\"likes\":1,\"tips\":3.5}");
}

E2E_TEST(viewers_do_not_create_a_hosted_room)
{
    solo_start(NO_STORE QUICK LIVE("info") LIKES CHAT OPT "create true\n");
    refused("live/1/like", "");
    gives("info", "{\"a\":1}", "{\"a\":1}");
    gives("like", "", "{\"a\":1,\"likes\":1}");
    accepted_retained("live/1/like", "");
    expect("live/1", "{\"a\":1,\"likes\":2}");
    accepted_retained("live/1/info", "");
    refused("live/1/like", "");
    expect("live/1", "");
    gives("chat", "hi", "{\"chat\":[\"hi\"]}");
    gives("like", "", "{\"chat\":[\"hi\"],\"likes\":1}");
}

E2E_TEST(a_room_option_in_one_block_holds_for_the_others)
{
    solo_start(NO_STORE LIVE("info") LIKES QUICK OPT "qos 0\n" OPT "retain false\n");
    accepted("live/1/info", "{\"a\":1}");
    const struct received *frame = expect("live/1", "{\"a\":1}");
    assert_int_equal(frame->qos, 0);
    assert_false(frame->retain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(a_field_takes_json_or_text),
        e2e_test(a_last_field_replaces_and_an_empty_update_removes_it),
        e2e_test(captured_levels_are_keys_and_stay_text),
        e2e_test(a_count_is_exact_at_every_qos),
        e2e_test(a_sum_is_exact_in_decimal),
        e2e_test(recent_keeps_the_newest_oldest_first),
        e2e_test(recent_holds_twenty_by_default),
        e2e_test(a_list_gives_way_to_max_state_and_to_the_host),
        e2e_test(the_host_sets_and_deletes_what_is_collected),
        e2e_test(viewers_do_not_create_a_hosted_room),
        e2e_test(a_room_option_in_one_block_holds_for_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
