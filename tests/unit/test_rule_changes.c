/* Rules may change between runs: what was stored under one is written to under another. */
#include "room/restore.h"
#include "unit/core_script.h"
#include "unit/failing_malloc.h"

#include <jansson.h>

#define ROOM "state_topic all\ncreate true\nroom in/#\n"

static void start_recording(const char *options)
{
    start(options);
    rooms_resume(core->rooms);
}

/* The journal goes on, so that a further restart has all of it. */
static void restart(const char *options)
{
    struct buffer records = {0};
    buffer_put(&records, buffer_bytes(core_journal(core)));
    start(options);
    assert_int_equal(rooms_replay(core->rooms, buffer_bytes(&records)), RESTORE_OK);
    rooms_resume(core->rooms);
    buffer_put(core_journal(core), buffer_bytes(&records));
    buffer_free(&records);
}

static const char *settled_frame(void)
{
    core_run_for(core, MINUTE);
    return core_last_frame(core, "all")->payload;
}

#define assert_frame(expected) assert_string_equal(settled_frame(), quoted("%s", expected).data)

/* Each writes the member named by %s, which then shows `shown`. */
static const struct way {
    const char *options, *payload, *shown;
    bool names_whole_state;
} WAYS[] = {
    {"fold last", "{ '%s': 4 }", "4", true},
    {"fold last\nevent /action", "{'%s':4,'action':'x'}", "4", true},
    {"fold merge", "{'%s':4}", "4", false},
    {"fold merge\nevent /action", "{'%s':4,'action':'x'}", "4", false},
    {"fold merge\nfield /%s", "4", "4", false},
    {"fold merge\nfield /%s/{1}", "4", "4", false},
    {"fold merge\nfield /%s\nevent /*/action", "{'v':4,'action':'x'}", "{'v':4}", false},
    {"fold last\nfield /%s", "4", "4", false},
    {"fold last\nfield /%s/{1}", "4", "4", false},
    {"fold last\nfield /%s\nevent /*/action", "{'v':4,'action':'x'}", "{'v':4}", false},
    {"fold count\nfield /%s", "4", "1", false},
    {"fold count\nfield /%s/{1}", "4", "1", false},
    {"fold sum\nfield /%s", "4", "4", false},
    {"fold recent\nfield /%s", "4", "[4]", false},
    {"fold recent\nfield /%s/{1}", "4", "[4]", false},
    {"fold presence\nfield /%s", "4", "1", false},
};

static const char *with_name(const char *text, const char *name)
{
    const char *place = strstr(text, "%s");
    return place ? quoted("%.*s%s%s", (int)(place - text), text, name, place + 2).data : text;
}

static const char *options_of(const struct way *way, const char *name)
{
    return quoted(ROOM "%s", with_name(way->options, name)).data;
}

static const char *after_a_restart(const struct way *way)
{
    return strstr(way->options, "presence") ? "0" : way->shown;
}

static void assert_pair_shows(const struct way *first, const struct way *second, const char *shown)
{
    const char *frame = settled_frame();
    struct bytes text = second->names_whole_state
                            ? quoted("{'b':%s}", shown)
                            : quoted("{'a':%s,'b':%s}", after_a_restart(first), shown);
    json_t *expected = json_loads(text.data, 0, NULL);
    json_t *got = json_loads(frame, 0, NULL);
    bool is_equal = json_equal(expected, got);
    json_decref(expected);
    json_decref(got);
    if (!is_equal) {
        fail_msg("%s\nthen\n%s\ngave %s, not %s", first->options, second->options, frame,
                 text.data);
    }
}

TEST(for_every_pair_of_folds_a_later_update_keeps_what_it_does_not_name)
{
    for (const struct way *first = WAYS; first < WAYS + COUNT_OF(WAYS); first++) {
        for (const struct way *second = WAYS; second < WAYS + COUNT_OF(WAYS); second++) {
            start_recording(options_of(first, "a"));
            accepted("in", with_name(first->payload, "a"));
            restart(options_of(second, "b"));
            accepted("in", with_name(second->payload, "b"));
            assert_pair_shows(first, second, second->shown);
            restart(options_of(second, "b"));
            assert_pair_shows(first, second, after_a_restart(second));
        }
    }
}

#define STORED "{'title': 't', 'likes': 4, 'chat': ['hi'], 'in': {'x': null}}"

static void store_with_last_then(const char *options)
{
    start_recording(ROOM "fold last");
    accepted("in", STORED);
    restart(quoted(ROOM "%s", options).data);
}

TEST(an_update_goes_on_from_the_members_of_an_object_that_last_stored)
{
    static const struct {
        const char *options, *topic, *payload, *frame;
    } CASES[] = {
        {"fold count\nfield /likes", "in", "",
         "{'chat':['hi'],'in':{'x':null},'likes':5,'title':'t'}"},
        {"fold recent\nfield /chat", "in", "yo",
         "{'chat':['hi','yo'],'in':{'x':null},'likes':4,'title':'t'}"},
        {"field /in/y", "in", "1", "{'chat':['hi'],'in':{'x':null,'y':1},'likes':4,'title':'t'}"},
        {"field /chat", "in", "", "{'in':{'x':null},'likes':4,'title':'t'}"},
        {"field /{1}", "in/likes/new", "1",
         "{'chat':['hi'],'in':{'x':null},'likes':{'_value':4,'new':1},'title':'t'}"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        store_with_last_then(CASES[i].options);
        accepted(CASES[i].topic, CASES[i].payload);
        assert_frame(CASES[i].frame);
    }
}

TEST(refusals_and_events_leave_such_an_object_byte_for_byte)
{
    store_with_last_then("event /action\nroom add\nfield /likes\nfold sum");
    run_until_ms(0);
    new_frames();
    refused("would wipe", "in", "offline");
    refused("only if it is retained", "in", "");
    refused("decimal number", "add", "ten");
    accepted("in", "{'action':'x'}");
    run_until_ms(60000);
    assert_frames("0 all #0 {'action':'x','chat':['hi'],'in':{'x':null},'likes':4,'title':'t'}\n");
    restart(ROOM);
    assert_frame(STORED);
}

TEST(merge_refuses_text_over_an_object_that_last_has_just_stored)
{
    start("state_topic all\nroom patch\nroom whole\nfold last");
    accepted("whole", "1", .at_qos_0 = true);
    accepted("whole", "2", .at_qos_0 = true);
    accepted("whole", "{'a': 1}", .at_qos_0 = true);
    refused("would wipe", "patch", "3");
    accepted("whole", "{broken", .at_qos_0 = true);
    accepted("patch", "4");
    assert_frame("4");
}

TEST(a_member_stored_before_it_became_an_event_is_in_no_frame)
{
    static const char *const FOLDS[] = {"merge", "last"};
    for (size_t i = 0; i < 4; i++) {
        start_recording(quoted(ROOM "fold %s", FOLDS[i / 2]).data);
        accepted("in", "{'a': 1, 'action': {'old':1}, 'zb': {'x': {'key': 2}}}");
        restart(quoted(ROOM "fold %s\nevent /action\nevent /zb/*/key", FOLDS[i % 2]).data);
        run_until_ms(0);
        accepted("in", "{'action':{'new':1}}");
        assert_frames("0 all #1 {'a':1,'zb':{'x':{}}}\n"
                      "0 all #0 {'a':1,'action':{'new':1},'zb':{'x':{}}}\n");
        accepted("in", "{'a':2,'zb':{'x':{}}}");
        assert_frame("{'a':2,'zb':{'x':{}}}");
    }
}

TEST(a_count_and_a_list_move_aside_when_their_field_gains_children)
{
    start_recording("state_topic all\nroom n\nfield /n\nfold count\nroom l\nfield /l\nfold recent");
    accepted("n", "");
    accepted("l", "1");
    const char *nested = "state_topic all\nroom n/#\nfield /n/{1}\nfold count\n"
                         "room l/#\nfield /l/{1}\nfold recent";
    restart(nested);
    for (const char *const *topic = (const char *[]){"n", "l", "n/x", "l/x", "n", "l", NULL};
         *topic; topic++) {
        accepted(*topic, "2");
    }
    restart(nested);
    assert_frame("{'l':{'_value':[1,2,2],'x':[2]},'n':{'_value':3,'x':1}}");
}

TEST(stored_zeros_vanish_and_free_max_state_even_if_no_frame_is_due)
{
    start_recording("state_topic all\nfold presence\nroom a\nfield /at/a\nroom b\nfield /at/b");
    accepted("a", "1", .client = 1);
    accepted("b", "1", .client = 2);
    core_disconnect(core, 1);
    assert_frame("{'at':{'a':0,'b':1}}");
    restart("max_state 80\nretain false\nstate_topic all\nroom info\n"
            "room here/+\nfield /at/{1}\nfold presence\nmax_update 10");
    run_until_ms(60000);
    assert_frames("");
    accepted("info", "{'title':'t'}");
    assert_frame("{'at':{},'title':'t'}");
}

TEST(without_memory_an_update_to_a_stored_object_happens_whole_or_not_at_all)
{
    static const struct {
        const char *options, *topic, *payload, *frame;
    } CASES[] = {
        {"fold sum\nfield /{1}", "in/likes/new", "1",
         "{'chat':['hi'],'in':{'x':null},'likes':{'_value':4,'new':1},'title':'t'}"},
        {"event /chat\nurgent words", "in", "{'chat':1,'title':'u'}",
         "{'in':{'x':null},'likes':4,'title':'u'}"},
        {"fold last\nevent /action\nurgent words\nurgent /*", "in", "{'b':true,'action':1,'a':2}",
         "{'b':true,'a':2}"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        bool failed = true;
        for (long successes = 0; failed; successes++) {
            store_with_last_then(CASES[i].options);
            failing_malloc_arm(successes);
            bool happened = core_publish(core, PUBLISH(CASES[i].topic, CASES[i].payload));
            core_run_for(core, MINUTE);
            failed = failing_malloc_disarm();
            if (!happened) {
                assert_string_equal(core->cause.text, "out of memory");
                assert_state("all", STORED);
                accepted(CASES[i].topic, CASES[i].payload);
            }
            assert_frame(CASES[i].frame);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(for_every_pair_of_folds_a_later_update_keeps_what_it_does_not_name),
        core_test(an_update_goes_on_from_the_members_of_an_object_that_last_stored),
        core_test(refusals_and_events_leave_such_an_object_byte_for_byte),
        core_test(merge_refuses_text_over_an_object_that_last_has_just_stored),
        core_test(a_member_stored_before_it_became_an_event_is_in_no_frame),
        core_test(a_count_and_a_list_move_aside_when_their_field_gains_children),
        core_test(stored_zeros_vanish_and_free_max_state_even_if_no_frame_is_due),
        core_test(without_memory_an_update_to_a_stored_object_happens_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
