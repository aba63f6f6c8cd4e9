/* Members that several brokers of a simulated cluster write, delete or watch at once. */
#include "sim/story.h"

static const char RULES[] = "room r/+\n"
                            "room r/+/in/#\nstate_topic r/{1}\nfield /{2}\n"
                            "room r/+/add/#\nstate_topic r/{1}\nfield /n/{2}\nfold count\n"
                            "room here/+/+\nstate_topic p/{1}\nfield /at/{2}\nfold presence\n"
                            "room under/+/#\nstate_topic p/{1}\nfield /in/{2}\nfold presence\n"
                            "room host/+\nstate_topic p/{1}\n"
                            "room z/+\nfold last\nurgent words\nevent /action\n";

static int start(void **state)
{
    (void)state;
    story_start_with(RULES);
    return 0;
}

#define MEMBERS_STORY(name) cmocka_unit_test_setup_teardown(name, start, story_finish)

static void restart_all(void)
{
    for (int i = 0; i < NODES; i++) {
        world_kill_node(world, i);
    }
    memset(sent, 0, sizeof sent);
    for (int i = 0; i < NODES; i++) {
        world_start_node(world, i);
    }
    world_run_for(world, 20 * SECOND);
}

static void a_value_and_a_child_from_two_brokers_both_stay(void **state)
{
    (void)state;
    publish(0, "r/1", "{\"old\":1}", 3 * SECOND);
    publish(0, "r/1/in/a", "21", MILLISECOND);
    publish(1, "r/1/in/a/l1", "6", MILLISECOND);
    publish(1, "r/1/in/b/l1", "6", MILLISECOND);
    publish(0, "r/1/in/b", "21", MILLISECOND);
    publish(1, "r/1/in/old/x", "3", MILLISECOND);
    publish(0, "r/1/in/old", "2", MILLISECOND);
    publish(2, "r/1/in/old/y", "4", MILLISECOND);
    publish(2, "r/1/in/z", "5", 3 * SECOND);
    const char *all = "{\"a\":{\"_value\":21,\"l1\":6},\"b\":{\"_value\":21,\"l1\":6},"
                      "\"old\":{\"_value\":2,\"x\":3,\"y\":4},\"z\":5}";
    assert_all_sent(1, all);
    restart_all();
    assert_all_sent(1, all);
}

static void counts_on_a_topic_and_its_child_are_exact(void **state)
{
    (void)state;
    publish(0, "r/1", "{}", 3 * SECOND);
    for (int i = 0; i < 60; i++) {
        publish(i % NODES, i % 2 ? "r/1/add/a/b" : "r/1/add/a", "", 70 * MILLISECOND);
    }
    world_run_for(world, 3 * SECOND);
    assert_all_sent(1, "{\"n\":{\"a\":{\"_value\":30,\"b\":30}}}");
}

/* 0.1.0 would overwrite a `_value`, and so lose what other brokers had counted in it. */
static void no_own_value_is_written_while_an_older_broker_is_heard(void **state)
{
    (void)state;
    world_stop_node(world, 2);
    world->links[2].is_older = true;
    world_start_node(world, 2);
    publish(0, "r/1", "{}", 3 * SECOND);
    for (int i = 0; i < 60; i++) {
        publish(i % 2, "r/1/add/a", "", 70 * MILLISECOND);
    }
    publish(0, "r/1/in/b/l1", "6", 3 * SECOND);
    publish(1, "r/1/in/b", "21", 3 * SECOND);
    assert_all_sent(1, "{\"b\":21,\"n\":{\"a\":60}}");
    publish(0, "r/1/add/a/b", "", 3 * SECOND);
    assert_all_sent(1, "{\"b\":21,\"n\":{\"a\":{\"b\":1}}}");

    world_stop_node(world, 2);
    world->links[2].is_older = false;
    world_start_node(world, 2);
    world_run_for(world, 3 * SECOND);
    publish(0, "r/1/add/a", "", 0);
    publish(1, "r/1/add/a", "", 0);
    publish(1, "r/1/in/b/l1", "6", 3 * SECOND);
    assert_all_sent(1, "{\"b\":{\"_value\":21,\"l1\":6},\"n\":{\"a\":{\"_value\":2,\"b\":1}}}");
}

static void a_presence_vanishes_when_two_brokers_lose_their_last_at_once(void **state)
{
    (void)state;
    publish(0, "host/1", "{}", 3 * SECOND);
    publish(0, "here/1/ann", "1", 0);
    publish(1, "here/1/ann", "1", 3 * SECOND);
    assert_all_sent(1, "{\"at\":{\"ann\":2}}");
    publish(0, "here/1/ann", "", 0);
    publish(1, "here/1/ann", "", 1100 * MILLISECOND);
    assert_all_sent(1, "{\"at\":{}}");
}

static void a_share_that_another_broker_deleted_unknowingly_is_written_again(void **state)
{
    (void)state;
    publish(0, "host/1", "{}", 3 * SECOND);
    publish(0, "here/1/ann", "1", 0);
    publish(0, "under/1/a", "1", 3 * SECOND);
    world_cut(world, 1, true);
    publish(1, "here/1/ann", "1", 0);
    publish(1, "under/1/a/b", "1", MILLISECOND);
    publish(0, "here/1/ann", "", 0);
    publish(0, "under/1/a", "", 2 * SECOND);
    assert_string_equal(sent[2][1].payload, "{\"at\":{},\"in\":{}}");
    world_cut(world, 1, false);
    world_run_for(world, 10 * SECOND);
    assert_all_sent(1, "{\"at\":{\"ann\":1},\"in\":{\"a\":{\"b\":1}}}");
    node_disconnect(&world->nodes[1], world->now, 0);
    world_run_for(world, 3 * SECOND);
    assert_all_sent(1, "{\"at\":{},\"in\":{}}");
}

static void leaving_on_one_broker_and_coming_on_another_counts_one(void **state)
{
    (void)state;
    publish(0, "host/1", "{}", 3 * SECOND);
    publish(0, "here/1/ann", "1", 3 * SECOND);
    for (int i = 0; i < 30; i++) {
        publish((i + 1) % NODES, "here/1/ann", "1", i * i * MILLISECOND);
        publish(i % NODES, "here/1/ann", "", 3 * SECOND);
        assert_all_sent(1, "{\"at\":{\"ann\":1}}");
    }
}

static void users_of_a_cut_off_broker_vanish_and_come_back_with_it(void **state)
{
    (void)state;
    publish(0, "host/1", "{}", 3 * SECOND);
    publish(1, "here/1/ann", "1", 0);
    publish(1, "here/1/bob", "1", 3 * SECOND);
    for (nanos away = 15 * SECOND; away < 3 * HOUR; away += 2 * HOUR) {
        world_cut(world, 1, true);
        world_run_for(world, away);
        assert_string_equal(sent[0][1].payload, "{\"at\":{}}");
        publish(0, "host/1", "{}", 3 * SECOND);
        world_cut(world, 1, false);
        world_run_for(world, 10 * SECOND);
        assert_all_sent(1, "{\"at\":{\"ann\":1,\"bob\":1}}");
    }
    restart_all();
    assert_all_sent(1, "{\"at\":{}}");
}

static void users_do_not_come_back_after_their_room_was_deleted(void **state)
{
    (void)state;
    publish(0, "host/1", "{}", 3 * SECOND);
    publish(1, "here/1/ann", "1", 3 * SECOND);
    publish(0, "host/1", "", MILLISECOND);
    publish(0, "host/1", "{\"new\":1}", 5 * SECOND);
    assert_all_sent(1, "{\"new\":1}");
}

/* `present` is by user and node. */
static void assert_present(bool present[2][NODES], const char *outer)
{
    int counts[2] = {0};
    for (int i = 0; i < 2 * NODES; i++) {
        counts[i % 2] += present[i % 2][i / 2];
    }
    char expected[100];
    bool nests = outer[0] == 'i';
    if (counts[0] && counts[1]) {
        snprintf(expected, sizeof expected,
                 nests ? "{\"%s\":{\"a\":{\"_value\":%d,\"b\":%d}}}"
                       : "{\"%s\":{\"a\":%d,\"b\":%d}}",
                 outer, counts[0], counts[1]);
    } else if (counts[1]) {
        snprintf(expected, sizeof expected,
                 nests ? "{\"%s\":{\"a\":{\"b\":%d}}}" : "{\"%s\":{\"b\":%d}}", outer, counts[1]);
    } else {
        snprintf(expected, sizeof expected, counts[0] ? "{\"%s\":{\"a\":%d}}" : "{\"%s\":{}}",
                 outer, counts[0]);
    }
    assert_all_sent(nests ? 2 : 1, expected);
}

static void come_and_go(const char *const topics[2], const char *outer)
{
    bool present[2][NODES] = {0};
    publish(0, topics[0], "1", 0);
    publish(0, topics[0], "", 3 * SECOND);
    for (int round = 0; round < 400; round++) {
        int cut = (int)world_random(world, (uint64_t)2 * NODES);
        if (cut < NODES) {
            world_cut(world, cut, true);
        }
        for (int step = 0; step < 8; step++) {
            int user = (int)world_random(world, 2);
            int node = (int)world_random(world, NODES);
            bool comes = world_random(world, 3) == 0;
            present[user][node] = comes;
            publish(node, topics[user], comes ? "1" : "",
                    (nanos)world_random(world, round % 4 ? 400 : 4000) * MILLISECOND);
        }
        if (cut < NODES) {
            world_cut(world, cut, false);
        }
        world_run_for(world, 10 * SECOND);
        assert_present(present, outer);
    }
}

static void presence_is_exact_however_users_come_and_go_and_links_are_cut(void **state)
{
    (void)state;
    publish(0, "host/1", "{}", 0);
    publish(0, "host/2", "{}", 3 * SECOND);
    come_and_go((const char *[]){"here/1/a", "here/1/b"}, "at");
    come_and_go((const char *[]){"under/2/a", "under/2/a/b"}, "in");
}

static void (*note_frame)(void *context, int node, const struct frame *frame);
static int events_seen;

static void note_event(void *context, int node, const struct frame *frame)
{
    struct bytes expected = bytes_of("{\"action\":\"tap\",\"lux\":3}");
    events_seen += !frame->seq && bytes_equal(frame->payload, expected);
    note_frame(context, node, frame);
}

static void words_and_events_under_last_reach_every_broker_at_once(void **state)
{
    (void)state;
    note_frame = world->on_frame;
    world->on_frame = note_event;
    publish(0, "z/1", "{\"lux\": 1, \"gas\": true}", 100 * MILLISECOND);
    assert_all_sent(1, "{\"lux\": 1, \"gas\": true}");
    publish(1, "z/1", "{\"lux\": 1, \"gas\": false}", 100 * MILLISECOND);
    publish(2, "z/1", "{\"lux\": 2, \"gas\": false}", 100 * MILLISECOND);
    assert_all_sent(1, "{\"lux\": 1, \"gas\": false}");
    publish(2, "z/1", "{\"lux\": 3, \"action\": \"tap\"}", 100 * MILLISECOND);
    assert_int_equal(events_seen, NODES);
    world_run_for(world, 3 * SECOND);
    assert_all_sent(1, "{\"lux\":3}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MEMBERS_STORY(a_value_and_a_child_from_two_brokers_both_stay),
        MEMBERS_STORY(counts_on_a_topic_and_its_child_are_exact),
        MEMBERS_STORY(no_own_value_is_written_while_an_older_broker_is_heard),
        MEMBERS_STORY(a_presence_vanishes_when_two_brokers_lose_their_last_at_once),
        MEMBERS_STORY(a_share_that_another_broker_deleted_unknowingly_is_written_again),
        MEMBERS_STORY(leaving_on_one_broker_and_coming_on_another_counts_one),
        MEMBERS_STORY(users_of_a_cut_off_broker_vanish_and_come_back_with_it),
        MEMBERS_STORY(users_do_not_come_back_after_their_room_was_deleted),
        MEMBERS_STORY(presence_is_exact_however_users_come_and_go_and_links_are_cut),
        MEMBERS_STORY(words_and_events_under_last_reach_every_broker_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
