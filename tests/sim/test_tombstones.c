/* A room remembers its deleted members for an hour, or only its newest KEPT_TOMBSTONES. */
#include "sim/story.h"

#include "base/memory.h"
#include "cluster/replica.h"

enum {
    PER_SECOND = 1000
};

static size_t tombstones(int node)
{
    return state_summary(&rooms_find(world->nodes[node].rooms, bytes_of("r/1"))->state)->tombstones;
}

static void set_member(int node, int member, const char *value)
{
    char payload[64];
    snprintf(payload, sizeof payload, "{\"m%07d\":%s}", member, value);
    assert_true(world_update(world, node, 0, "r/1", payload, true));
}

/* Brokers 0 and 1 take turns to add members with new names and delete them, for a second each. */
static void churn(int from_second, int to_second)
{
    for (int second = from_second; second < to_second; second++) {
        for (int member = second * PER_SECOND; member < (second + 1) * PER_SECOND; member++) {
            set_member(second % 2, member, "1");
            set_member(second % 2, member, "null");
        }
        world_run_for(world, SECOND);
    }
}

static void memory_is_bounded_under_churn_and_brokers_agree(void **state)
{
    (void)state;
    publish(2, "r/1", "{\"stays\":1}", 3 * SECOND);
    size_t peaks[2] = {0};
    for (int second = 0; second < 100; second++) {
        churn(second, second + 1);
        for (int node = 0; node < NODES; node++) {
            assert_in_range(tombstones(node), second > 12 ? KEPT_TOMBSTONES : 0,
                            2 * KEPT_TOMBSTONES + 3 * PER_SECOND);
        }
        size_t *peak = &peaks[second / 50];
        *peak = memory_used() > *peak ? memory_used() : *peak;
    }
    assert_in_range(peaks[1], 1, peaks[0] + peaks[0] / 10);
    world_run_for(world, 3 * SECOND);
    assert_all_sent(1, "{\"stays\":1}");
    for (int node = 1; node < NODES; node++) {
        assert_int_equal(tombstones(node), tombstones(0));
        assert_int_equal(sent[node][1].count, sent[0][1].count);
    }
}

static void a_quiet_room_drops_its_tombstones_after_an_hour_without_a_frame(void **state)
{
    (void)state;
    publish(2, "r/1", "{\"stays\":1}", 3 * SECOND);
    churn(0, 2);
    world_run_for(world, 59 * MINUTE);
    int frames = sent[0][1].count;
    size_t in_redis = model_memory_used(&world->redis);
    for (int node = 0; node < NODES; node++) {
        assert_int_equal(tombstones(node), 2 * PER_SECOND);
    }
    world_run_for(world, 5 * MINUTE);
    for (int node = 0; node < NODES; node++) {
        assert_int_equal(tombstones(node), 0);
    }
    assert_in_range(model_memory_used(&world->redis), 1, in_redis / 4);
    assert_int_equal(sent[0][1].count, frames);
    assert_all_sent(1, "{\"stays\":1}");
}

/* Broker 2 is cut off while `gone` is deleted, and until that tombstone has been dropped. */
static int miss_a_deletion(void)
{
    publish(2, "r/1", "{\"gone\":1,\"stays\":1}", 0);
    publish(2, "r/1/like", "", 3 * SECOND);
    world_cut(world, 2, true);
    publish(0, "r/1", "{\"gone\":null}", SECOND);
    publish(2, "r/1", "{\"unshared\":1}", 0);
    publish(2, "r/1/like", "", 0);
    int second = 0;
    for (size_t before = 0; tombstones(0) >= before; second++) {
        assert_in_range(second, 0, 30);
        before = tombstones(0);
        churn(second, second + 1);
        world_run_for(world, 2 * SECOND);
    }
    return second * PER_SECOND;
}

static void let_back_in(void)
{
    world_run_for(world, 20 * SECOND);
    world_cut(world, 2, false);
    world_run_for(world, 10 * SECOND);
    assert_all_sent(1, "{\"likes\":2,\"stays\":1,\"unshared\":1}");
}

static void a_cut_off_broker_revives_nothing_and_loses_nothing_unshared(void **state)
{
    (void)state;
    miss_a_deletion();
    let_back_in();
}

static void the_same_holds_if_it_restarts_meanwhile(void **state)
{
    (void)state;
    miss_a_deletion();
    world_kill_node(world, 2);
    world_start_node(world, 2);
    let_back_in();
}

/* Each member that is set again takes a tombstone's place, so the room has fewer than it kept. */
static void the_same_holds_if_deleted_members_come_back(void **state)
{
    (void)state;
    int end = miss_a_deletion();
    for (int member = end - PER_SECOND; member < end; member++) {
        set_member(0, member, "1");
    }
    world_run_for(world, 20 * SECOND);
    assert_in_range(tombstones(0), 1, KEPT_TOMBSTONES - 1);
    world_cut(world, 2, false);
    world_run_for(world, 10 * SECOND);
    for (int member = end - PER_SECOND; member < end; member++) {
        set_member(0, member, "null");
    }
    let_back_in();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(memory_is_bounded_under_churn_and_brokers_agree),
        STORY(a_quiet_room_drops_its_tombstones_after_an_hour_without_a_frame),
        STORY(a_cut_off_broker_revives_nothing_and_loses_nothing_unshared),
        STORY(the_same_holds_if_it_restarts_meanwhile),
        STORY(the_same_holds_if_deleted_members_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
