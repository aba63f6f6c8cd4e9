/* What the plugin leaves alone, and that none of it ever lands on a room's topic. */
#include "e2e/solo.h"

#define HOME OPT "room home/#\n"
/* Here dev/7 is both an input and the room. */
#define DEVICES OPT "room dev/+/#\n" OPT "state_topic dev/{1}\n" OPT "field /data/{2}\n"

static void passes_retained(const char *topic, const char *payload)
{
    size_t before = seen(topic);
    accepted_retained(topic, payload);
    assert_int_equal(seen(topic), before + 1);
    const struct received *message = expect(topic, payload);
    assert_int_equal(message->seq, 0);
    assert_true(message->retain);
}

static void is_folded(const char *topic, const char *payload)
{
    assert_true(folds_to(topic, payload, payload)->seq > 0);
}

E2E_TEST(a_pass_level_adds_to_the_built_in_and_inherited_names)
{
    solo_start(NO_STORE QUICK OPT "pass_level reboot\n" HOME OPT "pass_level ota\n");
    for (const char *const *level = WORDS("set", "RPC", "Reboot", "ota"); *level; level++) {
        passes(text("home/lamp/%s", *level), "{\"a\": 1}");
    }
    is_folded("home/lamp/rebooted", "1");
}

E2E_TEST(none_keeps_only_the_blocks_own_pass_levels)
{
    solo_start(NO_STORE QUICK OPT "pass_level reboot\n" HOME OPT "pass_level ota\n" OPT
                                  "pass_level none\n");
    passes("home/lamp/ota", "1");
    is_folded("home/lamp/set", "1");
    is_folded("home/lamp/reboot", "1");
}

E2E_TEST(pass_levels_apply_to_each_plus_but_the_first)
{
    solo_start(NO_STORE QUICK OPT "room home/+/+\n" OPT "room room/+\n" LIVE("+") OPT
               "field /{2}\n");
    passes("home/lamp/set", "{\"a\": 1}");
    is_folded("home/set/lamp", "1");
    is_folded("room/set", "1");
    accepted("live/1/status", "1");
    expect("live/1", "{\"status\":1}");
}

E2E_TEST(stored_rooms_that_are_passed_are_counted_and_kept)
{
    solo_start(STORE QUICK HOME OPT "pass_level none\n");
    is_folded("home/lamp", "1");
    is_folded("home/lamp/rpc", "2");
    is_folded("home/lamp/Cmd", "3");
    broker_stop(solo.broker);
    broker_configure(solo.broker, BROKER_LISTENER BROKER_PLUGIN STORE QUICK HOME);
    solo_relaunch();
    broker_await_log(solo.broker, " 2 of the stored rooms");
    expect("home/lamp", "1");
    assert_null(retained_on("home/lamp/+"));
    passes("home/lamp/rpc", "4");
}

E2E_TEST(a_word_is_delivered_as_sent_and_not_stored)
{
    solo_start(STORE QUICK HOME);
    for (const char *const *word =
             WORDS("TOGGLE", "TOGGLE", "true", "x", "a-1_B", "thirty-two-letters-and-hyphens-x");
         *word; word++) {
        passes("home/bell", *word);
    }
    assert_null(retained_on("#"));
    passes_retained("home/node", "ready");
    assert_string_equal(retained_on("home/node")->payload, "ready");

    is_folded("home/meter", "1");
    broker_kill(solo.broker);
    solo_relaunch();
    expect("home/meter", "1");
    assert_int_equal(seen_by_marker(NULL, "home/marker"), 1);
}

E2E_TEST(what_is_no_word_starts_a_room)
{
    solo_start(NO_STORE QUICK HOME);
    int room = 0;
    for (const char *const *payload = WORDS("1a", "-a", "_a", "a b", "ON\n", "\"ON\"", "a.b", "é",
                                            "thirty-three-letters-and-hyphensx");
         *payload; payload++) {
        is_folded(text("home/%d", room++), *payload);
    }
}

E2E_TEST(a_word_is_an_update_only_while_its_topic_is_a_room)
{
    solo_start(NO_STORE QUICK HOME);
    passes("home/meter", "unknown");
    is_folded("home/meter", "21.5");
    is_folded("home/meter", "unknown");
    accepted_retained("home/meter", "");
    expect("home/meter", "");
    passes("home/meter", "unknown");
}

E2E_TEST(a_word_does_not_overtake_the_update_that_starts_its_room)
{
    solo_start(NO_STORE OPT "interval 200ms\n" HOME);
    for (int i = 0; i < 3000; i++) {
        assert_true(client_send(solo.writer, "home/flood", "1"));
        if (i % 300 == 299) {
            assert_true(client_send(solo.writer, text("home/%d", i), "1"));
            assert_true(client_send(solo.writer, text("home/%d", i), "unknown"));
        }
    }
    for (int i = 299; i < 3000; i += 300) {
        assert_true(expect(text("home/%d", i), "unknown")->seq > 0);
    }
}

E2E_TEST(clearing_a_retained_word_does_not_wipe_the_next)
{
    solo_start(NO_STORE OPT "interval 24h\n" HOME);
    passes_retained("home/door", "OPEN");
    passes_retained("home/door", "");
    assert_null(retained_on("home/door"));
    passes_retained("home/door", "SHUT");
}

E2E_TEST(a_word_is_not_wiped_by_a_deletion_that_still_waits)
{
    solo_start(NO_STORE OPT "interval 300ms\n" HOME);
    is_folded("home/door", "1");
    accepted_retained("home/door", "");
    accepted_retained("home/door", "SHUT");
    /* Its frame is due after the deletion's. */
    is_folded("home/other", "1");
    assert_string_equal(retained_on("home/door")->payload, "SHUT");
}

E2E_TEST(the_words_option_overrides_either_default)
{
    solo_start(NO_STORE QUICK HOME OPT "words fold\n" OPT "room room/+\n" OPT "room bell/+\n" OPT
                                       "words pass\n" LIVE("mode") OPT "field /mode\n" OPT
                                                                       "words pass\n");
    is_folded("home/lamp", "ON");
    is_folded("room/lamp", "ON");
    passes("bell/1", "ON");
    passes("live/1/mode", "ON");
    accepted("live/1/mode", "1");
    accepted("live/1/mode", "OFF");
    expect("live/1", "{\"mode\":\"OFF\"}");
    assert_int_equal(seen("live/1/mode"), 1);
}

static void assert_only_frames(const char *topic, const char *last)
{
    expect(topic, last);
    for (size_t i = 0, count = seen(topic); i < count; i++) {
        assert_true(client_await(solo.watcher, topic, i)->seq > 0);
    }
    assert_non_null(retained_on(topic));
    assert_string_equal(retained_on(topic)->payload, last);
}

E2E_TEST(an_empty_update_on_a_rooms_topic_does_not_clear_its_frame)
{
    solo_start(NO_STORE QUICK OPT "unchanged skip\n" DEVICES);
    accepted("dev/7/a", "1");
    expect("dev/7", "{\"data\":{\"a\":1}}");
    accepted_retained("dev/7", "");
    expect("dev/7", "{}");
    /* This one changes nothing, so no frame would follow it. */
    accepted_retained("dev/7", "");
    assert_only_frames("dev/7", "{}");
    passes_retained("dev/7/a", "");
}

E2E_TEST(raw_forward_spares_a_rooms_topic)
{
    solo_start(NO_STORE QUICK DEVICES OPT "raw forward\n");
    passes("dev/7/a", "1");
    accepted_retained("dev/7", "{\"b\":2}");
    refused("dev/7", "{broken");
    assert_only_frames("dev/7", "{\"data\":{\"a\":1,\"b\":2}}");
}

E2E_TEST(a_word_does_not_pass_onto_a_rooms_topic)
{
    solo_start(NO_STORE QUICK OPT "room in/+\n" OPT "state_topic out/{1}\n" OPT "room out/+\n" OPT
                                  "state_topic copy/{1}\n" OPT "words pass\n");
    accepted("in/1", "1");
    expect("out/1", "1");
    accepted_retained("out/1", "ON");
    expect("copy/1", "ON");
    assert_only_frames("out/1", "1");
}

E2E_TEST(a_pass_level_does_not_open_a_rooms_topic)
{
    solo_start(NO_STORE QUICK OPT "room in/#\n" OPT "state_topic home/{1}\n" HOME);
    passes("home/lamp/set", "1");
    accepted("in/lamp/status", "1");
    refused("home/lamp/status", "2");
    assert_only_frames("home/lamp/status", "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(a_pass_level_adds_to_the_built_in_and_inherited_names),
        e2e_test(none_keeps_only_the_blocks_own_pass_levels),
        e2e_test(pass_levels_apply_to_each_plus_but_the_first),
        e2e_test(stored_rooms_that_are_passed_are_counted_and_kept),
        e2e_test(a_word_is_delivered_as_sent_and_not_stored),
        e2e_test(what_is_no_word_starts_a_room),
        e2e_test(a_word_is_an_update_only_while_its_topic_is_a_room),
        e2e_test(a_word_does_not_overtake_the_update_that_starts_its_room),
        e2e_test(clearing_a_retained_word_does_not_wipe_the_next),
        e2e_test(a_word_is_not_wiped_by_a_deletion_that_still_waits),
        e2e_test(the_words_option_overrides_either_default),
        e2e_test(an_empty_update_on_a_rooms_topic_does_not_clear_its_frame),
        e2e_test(raw_forward_spares_a_rooms_topic),
        e2e_test(a_word_does_not_pass_onto_a_rooms_topic),
        e2e_test(a_pass_level_does_not_open_a_rooms_topic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
