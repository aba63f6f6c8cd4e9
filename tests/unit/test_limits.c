/* max_update, max_state, max_rooms and max_memory, and very many busy rooms. */
#include "base/memory.h"
#include "support/model.h"
#include "unit/core_script.h"

/* {"KEY":"   "} of exactly this size. */
static const char *object_of_size(char key, int size)
{
    return quoted("{'%c':'%*s'}", key, size - 8, "").data;
}

TEST(max_update_is_exact)
{
    start("max_update 100");
    accepted("room/a", object_of_size('a', 100));
    refused("max_update", "room/a", object_of_size('a', 101));
    start(LIVE_BLOCKS);
    accepted("live/a/info", object_of_size('a', 5000));
    accepted("live/a/chat", object_of_size('a', 1024));
    refused("max_update", "live/a/chat", object_of_size('a', 1025));
}

TEST(max_state_is_exact)
{
    start("max_state 1000\nmax_update 2K");
    refused("max_state", "room/a", object_of_size('a', 1001));
    accepted("room/a", object_of_size('a', 500));
    refused("max_state", "room/a", object_of_size('b', 502));
    assert_state("room/a", object_of_size('a', 500));
    accepted("room/a", object_of_size('b', 501));
    assert_int_equal(core_state(core, "room/a").size, 1000);
    accepted("room/a", "{'a':null,'c':1}");

    accepted("room/plain", quoted("%1000d", 1).data);
    refused("max_state", "room/plain", quoted("%1001d", 1).data);
}

TEST(max_state_counts_escapes_as_they_are_sent)
{
    char controls[201] = "";
    memset(controls, 1, 200);
    start("max_state 1207\nroom in/+\nstate_topic all\nfield /{1}");
    refused("max_state", "in/a", controls);
    refused("max_state", quoted("in/%s", controls).data, "123");
    accepted(quoted("in/%s", controls).data, "12");
    assert_int_equal(core_state(core, "all").size, 1207);
}

TEST(a_room_past_a_lowered_max_state_may_still_shrink)
{
    start("");
    accepted("room/a", object_of_size('a', 500));
    core->config->max_state = 100;
    refused("max_state", "room/a", "{'b':1}");
    accepted("room/a", object_of_size('a', 500));
    accepted("room/a", object_of_size('a', 400));
    accepted("room/a", "", .retained = true);
}

TEST(a_full_chat_never_blocks_the_host)
{
    start("max_state 100\n" LIVE_BLOCKS);
    accepted("live/a/info", "{}");
    for (int i = 1; i <= 5; i++) {
        accepted("live/a/chat", quoted("'%040d'", i).data);
    }
    assert_state("live/a", quoted("{'chat':['%040d','%040d']}", 4, 5).data);
    accepted("live/a/info", "{'t':'news'}");
    assert_state("live/a", quoted("{'chat':['%040d'],'t':'news'}", 5).data);
    accepted("live/a/info", object_of_size('t', 90));
    assert_state("live/a", quoted("{'chat':[],'t':'%82s'}", "").data);
    refused("max_state", "live/a/chat", "1");
}

TEST(the_oldest_items_of_all_lists_go_first)
{
    start("max_state 60\nroom in/a\nstate_topic all\nfield /a\nfold recent\n"
          "room in/b\nstate_topic all\nfield /b\nfold recent");
    for (int i = 1; i <= 4; i++) {
        accepted("in/b", quoted("old item%d", i).data);
    }
    accepted("in/a", "newest");
    assert_state("all", "{'a':['newest'],'b':['old item2','old item3','old item4']}");
}

TEST(a_list_drops_no_more_than_it_must)
{
    start("max_state 100\nroom in\nstate_topic all\nfield /c\nfold recent\nkeep 1000");
    for (int i = 0; i < 500; i++) {
        accepted("in", "12");
    }
    assert_int_equal(core_state(core, "all").size, 100);
    accepted("in", quoted("'%090d'", 1).data);
    assert_state("all", quoted("{'c':['%090d']}", 1).data);
    refused("max_state", "in", quoted("'%091d'", 1).data);
}

TEST(a_count_goes_on_in_a_full_room)
{
    start("max_state 100\n" LIVE_BLOCKS);
    accepted("live/a/info", "{}");
    accepted("live/a/like", "");
    refused("max_state", "live/a/info", object_of_size('t', 60));
    accepted("live/a/info", object_of_size('t', 59));
    for (int i = 0; i < 999; i++) {
        accepted("live/a/like", "");
    }
    refused("max_state", "live/a/here", "1", .client = 1);
    accepted("live/a/info", "{'t':null}");
    accepted("live/a/here", "1", .client = 2);
    assert_state("live/a", "{'likes':1000,'viewers':1}");
}

TEST(max_rooms_counts_the_rooms_that_exist)
{
    start("max_rooms 2");
    accepted("room/a", "1");
    refused("invalid JSON", "room/x", "{");
    accepted("room/b", "1");
    refused("max_rooms", "room/c", "1");
    accepted("room/c", "", .retained = true);
    accepted("room/b", "2");
    accepted("room/a", "");
    accepted("room/c", "1");
    refused("max_rooms", "room/a", "1");
    assert_int_equal(core->rooms->served_count, 2);
}

TEST(max_memory_stops_growth_but_not_shrinking)
{
    start("max_memory 200K");
    accepted("room/first", object_of_size('a', 5000));
    int count = 0;
    while (core_publish(core, PUBLISH(quoted("room/%d", count).data, object_of_size('a', 2000)))) {
        assert_in_range(++count, 1, 102);
    }
    assert_says(core->cause.text, "max_memory");
    assert_in_range(count, 70, 102);
    assert_in_range(memory_used(), 0, 201 * 1024);

    core->config->max_memory = 1;
    refused("max_memory", "room/first", "{'b':1}");
    refused("max_memory", "room/new", "1");
    accepted("room/first", object_of_size('a', 5000));
    accepted("room/first", "{'a':null,'b':1}");
    accepted("room/0", "", .retained = true);
    assert_state("room/first", "{'b':1}");
}

TEST(a_full_list_and_a_count_go_on_without_memory)
{
    start(LIVE_BLOCKS);
    accepted("live/a/info", "{}");
    accepted("live/a/like", "");
    accepted("live/a/here", "1", .client = 1);
    for (int i = 0; i < 3; i++) {
        accepted("live/a/chat", "0");
    }
    core->config->max_memory = 1;
    accepted("live/a/like", "");
    accepted("live/a/chat", "1");
    refused("max_memory", "live/a/here", "1", .client = 2);
    core_disconnect(core, 1);
    assert_state("live/a", "{'chat':[0,0,1],'likes':2,'viewers':0}");
}

TEST(memory_stays_flat_under_churn)
{
    start("expire 2s\n" LIVE_BLOCKS);
    size_t settled = 0;
    for (unsigned i = 0; i < 2000; i++) {
        accepted(quoted("live/%u/info", i).data, "{}");
        accepted(quoted("live/%u/here", i).data, "1", .client = i);
        accepted("live/a/info", quoted("{'k%u':1,'k%u':null}", i, i - 1).data);
        accepted("live/a/chat", "hello");
        accepted("live/a/like", "");
        core_run_for(core, SECOND);
        core_disconnect(core, i - (i > 4 ? 4 : 0));
        settled = i == 100 ? memory_used() : settled;
    }
    assert_in_range(memory_used(), 0, settled + 1024);
}

TEST(more_busy_rooms_than_have_pending_logs_lose_nothing)
{
    enum {
        ROOMS = 5000
    };
    start("retain follow\n" LIVE_BLOCKS);
    accepted("live/large/info", object_of_size('a', 5000));
    for (unsigned round = 0; round < 2; round++) {
        for (unsigned i = 0; i < ROOMS; i++) {
            accepted(quoted("live/%u/info", i).data, quoted("{'n':{'%u':%u}}", round, i).data,
                     .at_qos_0 = true);
            if (i < 200) {
                accepted(quoted("live/%u/like", i).data, "");
                accepted(quoted("live/%u/chat", i).data, "hi");
                accepted(quoted("live/%u/here", i).data, "1", .client = round, .retained = true);
            }
        }
    }
    core_disconnect(core, 0);
    run_until_ms(1000);
    assert_int_equal(core->frame_count, ROOMS + 1);
    for (const struct sent_frame *frame = core->frames; frame <= &core->frames[ROOMS]; frame++) {
        unsigned long i = strtoul(frame->topic + strlen("live/"), NULL, 10);
        if (strcmp(frame->topic, "live/large") == 0) {
            assert_string_equal(frame->payload, object_of_size('a', 5000));
            continue;
        }
        bool is_live = i < 200;
        assert_string_equal(frame->payload, quoted("{%s'n':{'0':%lu,'1':%lu}%s}",
                                                   is_live ? "'chat':['hi','hi'],'likes':2," : "",
                                                   i, i, is_live ? ",'viewers':1" : "")
                                                .data);
        assert_int_equal(frame->retain, is_live);
    }
}

TEST(max_state_is_exact_for_a_room_that_is_busy_between_frames)
{
    start("max_state 22001");
    for (int i = 0; i < 2000; i++) {
        accepted("room/a", quoted("{'%06d':1}", i).data);
    }
    refused("max_state", "room/a", "{'000000':10}");
    assert_int_equal(core_state(core, "room/a").size, 22001);
}

#define MANY_LISTS                                                                                 \
    "max_state 100K\nstate_topic all\ncreate true\nroom host\n"                                    \
    "room chat/+\nfield /chat/{1}\nfold recent\nkeep 20\n"

static void fill_many_lists(bool at_qos_0)
{
    start(MANY_LISTS);
    for (int i = 0; i < 20 * 300; i++) {
        accepted(quoted("chat/%d", i % 300).data, quoted("'%0900d'", i).data, .at_qos_0 = at_qos_0);
        assert_in_range(memory_used(), 0, 2 * core->config->max_state);
    }
    struct bytes shown = core_state(core, "all");
    assert_in_range(shown.size, core->config->max_state - 903, core->config->max_state);
    assert_non_null(strstr(shown.data, quoted("'299':['%0900d']", 20 * 300 - 1).data));
    assert_non_null(strstr(shown.data, "\"0\":[]"));
}

TEST(many_lists_together_hold_little_more_than_max_state)
{
    fill_many_lists(false);
    fill_many_lists(true);
}

TEST(arrays_that_lists_go_on_from_hold_little_more_than_max_state)
{
    start(MANY_LISTS);
    for (int i = 0; i < 100; i++) {
        accepted(
            "host",
            quoted("{'chat':{'%d':['%07000d',1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]}}", i, 1).data);
        accepted(quoted("chat/%d", i).data, "2");
        assert_in_range(memory_used(), 0, 2 * core->config->max_state);
    }
    assert_says(core_state(core, "all").data, "\"0\":[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,2]");
}

/* Floods some rooms with new members until one is refused, and then sends all that waits. */
static void fill_memory(const char *fold, const char *payload)
{
    start(quoted("max_memory 600K\nmax_state 10M\ncreate true\n"
                 "room in/+/+\nstate_topic all/{1}\nfield /{2}\nfold %s",
                 fold)
              .data);
    int count = 0;
    bool has_waited = false;
    while (core_publish(
        core, PUBLISH(quoted("in/%d/\1%x", count % 20, count).data, payload, .at_qos_0 = true))) {
        has_waited |= core->rooms->pending.capacity > 0;
        count++;
    }
    assert_true(has_waited);
    assert_says(core->cause.text, "max_memory");
    size_t max_memory = core->config->max_memory;
    assert_in_range(memory_used(), max_memory * 9 / 10, max_memory + PAGE_BYTES);
    run_until_ms(2000);
    assert_in_range(memory_used(), max_memory * 9 / 10, max_memory + PAGE_BYTES);
    for (int room = 0; room < 20; room++) {
        json_t *frame =
            model_load(bytes_of(core_last_frame(core, quoted("all/%d", room).data)->payload));
        count -= (int)json_object_size(frame);
        json_decref(frame);
    }
    assert_int_equal(count, 0);
}

TEST(max_memory_holds_for_every_fold_while_updates_wait)
{
    fill_memory("merge", "{'a':1,'b':{},'c':{'':1}}");
    fill_memory("last", "\1\1\1\1\1\1\1\1\1\1\1\1");
    fill_memory("count", "");
    fill_memory("sum", "0.5");
    fill_memory("recent", "\1\1\1\1");
    fill_memory("presence", "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(max_update_is_exact),
        core_test(max_state_is_exact),
        core_test(max_state_counts_escapes_as_they_are_sent),
        core_test(a_room_past_a_lowered_max_state_may_still_shrink),
        core_test(a_full_chat_never_blocks_the_host),
        core_test(the_oldest_items_of_all_lists_go_first),
        core_test(a_list_drops_no_more_than_it_must),
        core_test(a_count_goes_on_in_a_full_room),
        core_test(max_rooms_counts_the_rooms_that_exist),
        core_test(max_memory_stops_growth_but_not_shrinking),
        core_test(a_full_list_and_a_count_go_on_without_memory),
        core_test(memory_stays_flat_under_churn),
        core_test(more_busy_rooms_than_have_pending_logs_lose_nothing),
        core_test(max_state_is_exact_for_a_room_that_is_busy_between_frames),
        core_test(many_lists_together_hold_little_more_than_max_state),
        core_test(arrays_that_lists_go_on_from_hold_little_more_than_max_state),
        core_test(max_memory_holds_for_every_fold_while_updates_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
