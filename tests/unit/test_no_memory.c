/* Each allocation of a scenario fails once. Nothing is left half done, and nothing leaks. */
#include "base/memory.h"
#include "room/restore.h"
#include "unit/failing_malloc.h"
#include "unit/story.h"

static char *states_after(size_t count)
{
    story_start(count);
    return story_states();
}

TEST(a_step_happens_whole_or_is_refused_whole)
{
    char *at_end = states_after(STORY_STEPS);
    int refusals = 0;
    for (size_t step = 0; step < STORY_STEPS; step++) {
        char *before = states_after(step);
        bool failed = true;
        for (long successes = 0; failed; successes++) {
            story_start(step);
            failing_malloc_arm(successes);
            bool happened = story_take(step);
            failed = failing_malloc_disarm();
            if (!happened) {
                refusals++;
                assert_string_equal(core->cause.text, "out of memory");
                assert_story_states(before);
            }
            story_take_steps(step + happened, STORY_STEPS);
            assert_story_states(at_end);
            assert_story_is_sent();
            assert_int_equal(script_end(NULL), 0);
        }
        free(before);
    }
    assert_in_range(refusals, 50, 1000);
    free(at_end);
}

TEST(a_room_that_cannot_be_deleted_expires_later)
{
    bool failed = true;
    for (long successes = 0; failed; successes++) {
        start("expire 1m");
        accepted("room/a", "{'a':{'b':1}}");
        run_until_ms(1000);
        failing_malloc_arm(successes);
        core_run_for(core, 2 * MINUTE);
        failed = failing_malloc_disarm();
        assert_frames(
            quoted("1000 room/a #1 {'a':{'b':1}}\n%d room/a #2 \n", failed ? 60100 : 60000).data);
    }
}

TEST(rooms_are_made_whole_or_not_at_all)
{
    start("");
    size_t used = memory_used();
    bool failed = true;
    for (long successes = 0; failed; successes++) {
        failing_malloc_arm(successes);
        struct rooms *rooms =
            rooms_create(core->config, core->rooms->log, 1, 1, core->rooms->clock);
        failed = failing_malloc_disarm();
        assert_int_equal(rooms == NULL, failed);
        rooms_destroy(rooms);
        assert_int_equal(memory_used(), used);
    }
}

TEST(a_room_that_could_not_be_saved_is_saved_next_time)
{
    story_start(STORY_STEPS);
    struct buffer expected = story_save();
    bool failed = true;
    for (long successes = 0; failed; successes++) {
        story_start(STORY_STEPS);
        failing_malloc_arm(successes);
        struct buffer saved = story_save();
        failed = failing_malloc_disarm();
        assert_true(bytes_equal(buffer_bytes(&saved), buffer_bytes(&expected)));
        buffer_free(&saved);
    }
    buffer_free(&expected);
}

TEST(a_replay_without_memory_says_so_and_not_damaged)
{
    char *expected = states_after(STORY_STEPS);
    struct buffer records = {0};
    buffer_put(&records, buffer_bytes(core_journal(core)));
    bool failed = true;
    for (long successes = 0; failed; successes++) {
        start(STORY_OPTIONS);
        failing_malloc_arm(successes);
        enum restore_result result = rooms_replay(core->rooms, buffer_bytes(&records));
        failed = failing_malloc_disarm();
        if (!failed || result != RESTORE_NO_MEMORY) {
            assert_int_equal(result, RESTORE_OK);
            assert_story_states(expected);
        }
    }
    buffer_free(&records);
    free(expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(a_step_happens_whole_or_is_refused_whole),
        core_test(a_room_that_cannot_be_deleted_expires_later),
        core_test(rooms_are_made_whole_or_not_at_all),
        core_test(a_room_that_could_not_be_saved_is_saved_next_time),
        core_test(a_replay_without_memory_says_so_and_not_damaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
