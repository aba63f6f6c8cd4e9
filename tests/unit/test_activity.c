/* The busiest rooms, against counting everything. */
#include "base/memory.h"
#include "unit/config_assert.h"
#include "unit/core.h"
#include "unit/dice.h"

#include <stdio.h>

enum {
    MOST_ROOMS = 400,
    SECONDS = 90
};

static struct core *core;
static struct activity *activity;
static unsigned updates[MOST_ROOMS][SECONDS];

static void start(const char *options)
{
    memset(updates, 0, sizeof updates);
    core = core_new(options);
    activity = &core->rooms->activity;
    assert_true(activity_start(activity, 1));
}

static void finish(void)
{
    core_free(core);
    assert_int_equal(memory_used(), 0);
}

static bool publish(size_t room, const char *payload)
{
    char topic[32];
    snprintf(topic, sizeof topic, "room/%zu", room);
    return core_publish(core, (struct publish){.topic = topic, .payload = bytes_of(payload)});
}

static void update(size_t room, int second)
{
    assert_true(publish(room, "1"));
    updates[room][second]++;
}

static bool rank(size_t buckets)
{
    return activity_rank(activity, core->rooms->clock.now, buckets);
}

static unsigned updates_before(size_t room, int second)
{
    unsigned sum = 0;
    for (int i = second > ACTIVITY_SECONDS ? second - ACTIVITY_SECONDS : 0; i < second; i++) {
        sum += updates[room][i];
    }
    return sum;
}

static unsigned frames_before(const char *topic, int second)
{
    unsigned sum = 0;
    for (size_t i = core->frame_count;
         i-- > 0 && core->frames[i].at >= (second - ACTIVITY_SECONDS) * SECOND;) {
        sum += core->frames[i].at < second * SECOND && strcmp(core->frames[i].topic, topic) == 0;
    }
    return sum;
}

/* Of rooms that tie for the last place, any will do. */
static void assert_ranking_is_true(int second)
{
    bool is_listed[MOST_ROOMS] = {false};
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < activity->busiest_count; i++) {
        const struct busy_room *listed = &activity->busiest[i];
        size_t room = strtoul(listed->topic.data + strlen("room/"), NULL, 10);
        assert_false(is_listed[room]);
        assert_in_range(listed->updates, 1, least);
        assert_int_equal(listed->updates, updates_before(room, second));
        assert_int_equal(listed->frames, frames_before(listed->topic.data, second));
        is_listed[room] = true;
        least = listed->updates;
    }
    for (size_t room = 0; room < MOST_ROOMS; room++) {
        assert_true(is_listed[room] || updates_before(room, second) <=
                                           (activity->busiest_count == BUSIEST_COUNT ? least : 0));
    }
}

static void the_ranking_is_exact_whatever_the_traffic(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= 150; seed++) {
        dice_seed(seed);
        start(PICK("interval 100ms", "interval 1s", "interval 4s"));
        size_t rooms = 1;
        size_t rate = 0;
        for (int second = 0; second < SECONDS; second++) {
            if (roll(8) == 0) {
                rooms = 1 + roll(roll(3) ? MOST_ROOMS : 20);
                rate = roll(4) ? roll(roll(4) ? rooms : 3 * rooms) : 0;
            }
            core_run_until(core, second * SECOND);
            /* Updates go on between its slices. */
            bool is_ranked = rank(1 + roll(64));
            for (size_t i = 0; i < rate || !is_ranked; i++) {
                if (i < rate) {
                    core_run_until(core, second * SECOND + SECOND * (nanos)i / (nanos)rate);
                    update(roll(rooms), second);
                }
                is_ranked = is_ranked || rank(1 + roll(64));
            }
            assert_ranking_is_true(second);
        }
        finish();
    }
}

static void few_of_many_quiet_rooms_have_a_tally_even_after_a_burst(void **state)
{
    (void)state;
    start("");
    for (int second = 0; second < 60; second++) {
        core_run_until(core, second * SECOND);
        assert_true(rank(SIZE_MAX));
        for (size_t i = 0; i < (second == 20 ? 25000 : 2000); i++) {
            assert_true(publish(roll(5000), "1"));
        }
        if (second == 20) {
            assert_true(activity->tallies.count > 3000);
        } else if (second < 20 || second > 45) {
            assert_in_range(activity->tallies.count, BUSIEST_COUNT, 1500);
        }
    }
    core_run_for(core, 20 * SECOND);
    assert_true(rank(SIZE_MAX));
    assert_int_equal(activity->tallies.count + activity->busiest_count, 0);
    finish();
}

static void a_room_that_is_deleted_and_made_again_is_listed_once(void **state)
{
    (void)state;
    start("interval 10ms");
    for (int second = 0; second < 40; second++) {
        core_run_until(core, second * SECOND);
        assert_true(rank(SIZE_MAX));
        assert_ranking_is_true(second);
        for (size_t other = 10; other < 40 && second < 15; other++) {
            update(other, second);
        }
        if (second < 15) {
            update(7, second);
            assert_true(publish(7, ""));
            updates[7][second]++;
        }
    }
    assert_int_equal(core->rooms->table.count, 30);
    assert_int_equal(activity->tallies.count, 0);
    finish();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ranking_is_exact_whatever_the_traffic),
        cmocka_unit_test(few_of_many_quiet_rooms_have_a_tally_even_after_a_burst),
        cmocka_unit_test(a_room_that_is_deleted_and_made_again_is_listed_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
