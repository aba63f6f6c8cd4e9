/* A store that was written under one set of rules, and is opened under another. */
#include "e2e/solo.h"

#define ROOMS OPT "room room/+\n"

static void restart_with(const char *options)
{
    broker_kill(solo.broker);
    broker_configure(solo.broker, BROKER_LISTENER BROKER_PLUGIN STORE QUICK "%s", options);
    solo_relaunch();
}

static void store_with_last_then(const char *options)
{
    solo_start(STORE QUICK LIVE("info") OPT "fold last\n");
    accepted("live/1/info", "{\"title\":\"t\",\"likes\":4}");
    expect("live/1", "{\"title\":\"t\",\"likes\":4}");
    restart_with(options);
    expect("live/1", "{\"title\":\"t\",\"likes\":4}");
}

E2E_TEST(a_count_keeps_the_members_that_last_stored)
{
    store_with_last_then(LIVE_FOLD("like", "count", "/likes"));
    accepted("live/1/like", "");
    expect("live/1", "{\"likes\":5,\"title\":\"t\"}");
    restart_with(LIVE("info"));
    expect("live/1", "{\"likes\":5,\"title\":\"t\"}");
}

E2E_TEST(an_event_shows_the_members_that_last_stored)
{
    store_with_last_then(LIVE("info") OPT "event /action\n");
    accepted("live/1/info", "{\"action\":\"x\"}");
    expect("live/1", "{\"action\":\"x\",\"likes\":4,\"title\":\"t\"}");
}

E2E_TEST(text_does_not_wipe_the_members_that_last_stored)
{
    store_with_last_then(LIVE("info"));
    refused("live/1/info", "went offline");
    accepted("live/1/info", "{\"a\":1}");
    expect("live/1", "{\"a\":1,\"likes\":4,\"title\":\"t\"}");
}

E2E_TEST(a_member_stored_before_it_became_an_event_is_in_no_frame)
{
    solo_start(STORE QUICK ROOMS OPT "room whole/+\n" OPT "fold last\n");
    folds_to("room/a", "{\"action\":\"x\",\"n\":1}", "{\"action\":\"x\",\"n\":1}");
    folds_to("whole/a", "{\"n\": 1, \"action\": 2}", "{\"n\": 1, \"action\": 2}");
    restart_with(ROOMS OPT "event /action\n");
    expect("room/a", "{\"n\":1}");
    folds_to("room/a", "{\"n\":2}", "{\"n\":2}");
    restart_with(OPT "room whole/+\n" OPT "fold last\n" OPT "event /action\n");
    expect("whole/a", "{\"n\":1}");
}

E2E_TEST(a_value_stays_beside_its_children_across_restarts)
{
    solo_start(STORE QUICK LIVE("+") OPT "field /{2}\n");
    accepted("live/1/amps", "21");
    restart_with(LIVE("in/#") OPT "field /{2}\n");
    accepted("live/1/in/amps/l1", "6");
    accepted("live/1/in/volts", "230");
    refused("live/1/in/volts/_value", "1");
    restart_with(LIVE("in/#") OPT "field /{2}\n");
    expect("live/1", "{\"amps\":{\"_value\":21,\"l1\":6},\"volts\":230}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(a_count_keeps_the_members_that_last_stored),
        e2e_test(an_event_shows_the_members_that_last_stored),
        e2e_test(text_does_not_wipe_the_members_that_last_stored),
        e2e_test(a_member_stored_before_it_became_an_event_is_in_no_frame),
        e2e_test(a_value_stays_beside_its_children_across_restarts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
