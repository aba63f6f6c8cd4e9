/* The merge and last folds on a whole state, with payloads as devices send them. */
#include "e2e/solo.h"

E2E_TEST(partial_updates_add_up_in_sorted_order)
{
    solo_start(NO_STORE QUICK);
    accepted("room/a", "{\"right\":\"ON\"}");
    accepted("room/a", "{\"left\":\"ON\"}");
    expect("room/a", "{\"left\":\"ON\",\"right\":\"ON\"}");
    folds_to("room/b", "{\"z\":{\"y\":1,\"x\":[1, {\"n\":null}]}}",
             "{\"z\":{\"x\":[1,{\"n\":null}],\"y\":1}}");
    folds_to("room/b", "{\"z\":{\"x\":[2],\"y\":null},\"a\":{\"n\":null}}",
             "{\"a\":{},\"z\":{\"x\":[2]}}");
    folds_to("room/b", "{\"a\":5,\"z\":{\"x\":{\"deep\":true}}}",
             "{\"a\":5,\"z\":{\"x\":{\"deep\":true}}}");
    folds_to("room/b", "{\"a\":null,\"z\":null}", "{}");
}

E2E_TEST(keys_compare_unescaped_and_by_case)
{
    solo_start(NO_STORE QUICK);
    accepted("room/a", "{\"mW\":1}");
    accepted("room/a", "{\"MW\":2}");
    accepted("room/a", "{\"mw\":null,\"z\":0}");
    expect("room/a", "{\"MW\":2,\"mW\":1,\"z\":0}");
    folds_to("room/b", "{\"a\":1,\"é\":1}", "{\"a\":1,\"é\":1}");
    folds_to("room/b", "{\"\\u0061\":2,\"\\u00e9\":null}", "{\"a\":2}");
    folds_to("room/c", "{\"k\":{\"x\":1},\"k\":{\"y\":2},\"n\":null,\"n\":3}",
             "{\"k\":{\"y\":2},\"n\":3}");
}

E2E_TEST(numbers_and_strings_keep_their_bytes)
{
    solo_start(NO_STORE QUICK);
    accepted("room/a", "{\"id\":9007199254740993,\"kwh\":4.500}");
    accepted("room/a", "{\"s\":\"\\u00e9\\/\\u0000\",\"t\":-0.0E+400}");
    expect("room/a",
           "{\"id\":9007199254740993,\"kwh\":4.500,\"s\":\"\\u00e9\\/\\u0000\",\"t\":-0.0E+400}");
}

E2E_TEST(firmware_habits_are_understood)
{
    solo_start(NO_STORE QUICK);
    folds_to("room/a", "{\"probe\":{\"t\":nan},\"relay\":\"ON\"}",
             "{\"probe\":{},\"relay\":\"ON\"}");
    folds_to("room/b", "{\"a\":[NaN,-inf,+Infinity,-nan],\"b\":INF}",
             "{\"a\":[null,null,null,null]}");
    static const char padded[] = "\xEF\xBB\xBF \r\n{ \"a\" : 1 }\r\n\0\0";
    client_publish(solo.writer, "room/c", padded, sizeof padded);
    expect("room/c", "{\"a\":1}");
}

E2E_TEST(nulls_can_be_kept)
{
    solo_start(NO_STORE QUICK OPT "nulls keep\n");
    folds_to("room/a", "{\"a\":1,\"b\":{\"c\":1}}", "{\"a\":1,\"b\":{\"c\":1}}");
    folds_to("room/a", "{\"a\":null,\"b\":{\"d\":nan}}", "{\"a\":null,\"b\":{\"c\":1,\"d\":null}}");
}

static const char *nested(size_t depth)
{
    return text("%s1%s", text_repeat("{\"a\":", depth), text_repeat("}", depth));
}

E2E_TEST(broken_json_changes_nothing)
{
    solo_start(NO_STORE QUICK);
    folds_to("room/a", "{\"a\":1}", "{\"a\":1}");
    const char *const broken[] = {"{",
                                  "{\"a\":2,\"b\":",
                                  "{\"a\":2,}",
                                  "{\"a\":2}{}",
                                  "{a:2}",
                                  "{\"a\":02}",
                                  "{\"a\":2,\"b\":\"\xff\"}",
                                  "{\"a\":2,\"b\":\"\xed\xa0\x80\"}",
                                  "{\"a\":2,\"b\":\"\\x\"}",
                                  "{\"a\":2,\"b\":\"\n\"}",
                                  "{\"a\":nano}",
                                  nested(65),
                                  nested(100000)};
    for (size_t i = 0; i < sizeof broken / sizeof *broken; i++) {
        refused("room/a", broken[i]);
        refused("room/new", broken[i]);
    }
    assert_int_equal(seen_by_marker(NULL, "room/marker"), 1);
    assert_int_equal(folds_to("room/a", "{\"z\":0}", "{\"a\":1,\"z\":0}")->seq, 2);
    folds_to("room/deep", nested(64), nested(64));
}

E2E_TEST(a_plain_payload_is_kept_unless_it_would_wipe_an_object)
{
    solo_start(NO_STORE QUICK);
    folds_to("room/a", "21.50", "21.50");
    folds_to("room/a", " ON\n", " ON\n");
    folds_to("room/a", "[1, 2]", "[1, 2]");
    folds_to("room/a", "\xff\xfe", "\xff\xfe");
    folds_to("room/a", "{\"a\":1}", "{\"a\":1}");
    refused("room/a", "ON");
    refused("room/a", "[1]");
    refused("room/a", "null");
    folds_to("room/a", "{\"b\":2}", "{\"a\":1,\"b\":2}");
}

E2E_TEST(last_keeps_the_newest_bytes)
{
    solo_start(NO_STORE QUICK OPT "fold last\n");
    folds_to("room/a", "{\"b\": 1, \"a\": null}", "{\"b\": 1, \"a\": null}");
    folds_to("room/a", "{broken", "{broken");
    static const char binary[] = {0, 1, '\xff', 0};
    client_publish(solo.writer, "room/a", binary, sizeof binary);
    const struct received *frame = client_await(solo.watcher, "room/a", 2);
    assert_int_equal(frame->size, sizeof binary);
    assert_memory_equal(frame->payload, binary, sizeof binary);
    folds_to("room/a", "", "");
    assert_null(retained_on("room/a"));
}

E2E_TEST(only_a_retained_empty_update_deletes_an_object)
{
    solo_start(NO_STORE QUICK);
    folds_to("room/a", "{\"a\":1}", "{\"a\":1}");
    client_publish(solo.writer, "room/a", "", .qos = 1);
    folds_to("room/a", "{\"b\":2}", "{\"a\":1,\"b\":2}");
    accepted_retained("room/a", "");
    expect("room/a", "");
    assert_null(retained_on("room/a"));
    folds_to("room/a", "{\"c\":3}", "{\"c\":3}");

    folds_to("room/plain", "ON", "ON");
    folds_to("room/plain", "", "");
}

E2E_TEST(what_was_held_does_not_come_back_after_a_deletion)
{
    solo_start(NO_STORE OPT "interval 100ms\n");
    folds_to("room/a", "{\"sent\":1}", "{\"sent\":1}");
    accepted("room/a", "{\"held\":1}");
    accepted_retained("room/a", "");
    accepted("room/a", "{\"new\":1}");
    expect("room/a", "{\"new\":1}");
    accepted("room/a", "{\"held\":2}");
    accepted_retained("room/a", "");
    expect("room/a", "");
    assert_null(retained_on("room/a"));
}

E2E_TEST(an_old_retained_message_can_be_cleared)
{
    struct broker *broker = broker_new();
    const char *saving = BROKER_LISTENER "persistence true\npersistence_location @DIR@/\n";
    broker_configure(broker, "%s", saving);
    broker_launch(broker);
    solo_attach(broker);
    const char *const topics[] = {"room/old", "live/old/info", "loose/old"};
    for (size_t i = 0; i < 3; i++) {
        accepted_retained(topics[i], "{\"a\":1}");
    }
    broker_stop(broker);

    broker_configure(broker,
                     "%s" BROKER_PLUGIN NO_STORE QUICK OPT "room room/+\n" LIVE("info") OPT
                     "room loose/+\n" OPT "retain false\n",
                     saving);
    solo_relaunch();
    for (size_t i = 0; i < 3; i++) {
        expect(topics[i], "{\"a\":1}");
        accepted_retained(topics[i], "");
        expect(topics[i], "");
    }
    assert_null(retained_on("#"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(partial_updates_add_up_in_sorted_order),
        e2e_test(keys_compare_unescaped_and_by_case),
        e2e_test(numbers_and_strings_keep_their_bytes),
        e2e_test(firmware_habits_are_understood),
        e2e_test(nulls_can_be_kept),
        e2e_test(broken_json_changes_nothing),
        e2e_test(a_plain_payload_is_kept_unless_it_would_wipe_an_object),
        e2e_test(last_keeps_the_newest_bytes),
        e2e_test(only_a_retained_empty_update_deletes_an_object),
        e2e_test(what_was_held_does_not_come_back_after_a_deletion),
        e2e_test(an_old_retained_message_can_be_cleared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
