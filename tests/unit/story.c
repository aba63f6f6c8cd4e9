#include "unit/story.h"

#include "room/restore.h"

#define LONG "a value that is long enough for a few of them to outgrow a small buffer or log"

const char STORY_OPTIONS[] =
    "unchanged skip\n" LIVE_BLOCKS "room live/+/button\nevent /press\nurgent /alarm\n"
    "room live/+/dev/#\nfield /dev/{2}\n"
    "room bytes/set\nstate_topic bytes\nfold last\n"
    "room bytes/patch\nstate_topic bytes\n";

static const char *const ROOMS[] = {"live/a", "live/b", "bytes"};

static const struct step {
    enum action {
        UPDATE,
        DISCONNECT,
        WAIT,
    } action;
    unsigned client;
    const char *topic, *payload;
} STEPS[] = {
    {UPDATE, 1, "live/a/info", "{'title':'x','deep':{'er':{'a':1,'b':[1,2]}},'\\u00e9':1}"},
    {UPDATE, 1, "live/a/info", "{'title':'" LONG "','deep':{'er':null,'n':1,'n':'" LONG "'}}"},
    {UPDATE, 2, "live/a/like", ""},
    {UPDATE, 2, "live/a/tip", "0.1"},
    {UPDATE, 2, "live/a/here", "1"},
    {UPDATE, 3, "live/a/here", "1"},
    {UPDATE, 3, "live/a/chat", LONG},
    {.action = WAIT},
    {UPDATE, 2, "live/a/tip", "999999999999999999"},
    {UPDATE, 2, "live/a/like", ""},
    {UPDATE, 3, "live/a/chat", "2"},
    {UPDATE, 3, "live/a/chat", "3"},
    {UPDATE, 3, "live/a/chat", "4"},
    {UPDATE, 1, "live/a/song", "{'by':'" LONG "'}"},
    {UPDATE, 4, "live/a/button", "{'press':1,'battery':9}"},
    {UPDATE, 4, "live/a/button", "{'alarm':'" LONG LONG "'}"},
    {UPDATE, 4, "live/b/dev/x/y", "text"},
    {UPDATE, 4, "live/b/here", "1"},
    {UPDATE, 5, "bytes/set", "{'kept':'" LONG "','n':1}"},
    {UPDATE, 5, "bytes/patch", "{'n':2}"},
    {.action = WAIT},
    {.action = DISCONNECT, .client = 4},
    {UPDATE, 3, "live/a/here", ""},
    {UPDATE, 1, "live/a/info", "{'title':'short','likes':7}"},
    {UPDATE, 1, "live/b/dev/x/y", ""},
    {.action = WAIT},
    {UPDATE, 1, "bytes/patch", ""},
    {.action = WAIT},
};

const size_t STORY_STEPS = COUNT_OF(STEPS);

bool story_take(size_t index)
{
    const struct step *step = &STEPS[index];
    switch (step->action) {
    case UPDATE:
        return core_publish(
            core, PUBLISH(step->topic, step->payload, .retained = true, .client = step->client));
    case DISCONNECT:
        core_disconnect(core, step->client);
        break;
    case WAIT:
        core_run_for(core, 2 * SECOND);
        break;
    }
    return true;
}

void story_take_steps(size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        assert_true(story_take(i));
    }
}

void story_start(size_t steps)
{
    start(STORY_OPTIONS);
    rooms_resume(core->rooms);
    story_take_steps(0, steps);
}

char *story_states(void)
{
    struct buffer all = {0};
    for (size_t i = 0; i < COUNT_OF(ROOMS); i++) {
        buffer_printf(&all, "%s\n", core_state(core, ROOMS[i]).data);
    }
    return all.data;
}

void assert_story_states(const char *expected)
{
    char *states = story_states();
    assert_string_equal(states, expected);
    free(states);
}

void assert_story_is_sent(void)
{
    for (size_t i = 0; i < COUNT_OF(ROOMS); i++) {
        assert_string_equal(core_last_frame(core, ROOMS[i])->payload,
                            core_state(core, ROOMS[i]).data);
    }
}

struct buffer story_save(void)
{
    struct buffer saved = {0};
    while (core->rooms->recorder.unsaved_count) {
        rooms_save_next(core->rooms, &saved);
    }
    return saved;
}
