/* What must hold of a room, whatever valid bytes its state was made from. */
#pragma once

#include "room/flush.h"
#include "state/encode.h"
#include "state/render.h"
#include "state/validate.h"
#include "support/model.h"
#include "unit/core.h"

#include <assert.h>

#define EXERCISED_ROOM "live/a"
#define EXERCISED_OPTIONS "max_state 600\nexpire 1h\nevent /press\nurgent /likes\n" LIVE_BLOCKS

static inline void assert_same_frame(const struct state *a, const struct state *b)
{
    struct buffer frames[2] = {0};
    state_render(a, SIZE_MAX, &frames[0]);
    state_render(b, SIZE_MAX, &frames[1]);
    assert(bytes_equal(buffer_bytes(&frames[0]), buffer_bytes(&frames[1])));
    assert(state_size(a) == state_size(b));
    buffer_free(&frames[0]);
    buffer_free(&frames[1]);
}

/* It is JSON however far its lists must give way, and can be stored and read again. */
static inline void assert_sound(const struct state *state)
{
    struct buffer out = {0};
    for (size_t limit = 16; limit <= 1 << 20 && state_top(state).entry.object_at; limit *= 256) {
        state_render(state, limit, &out);
        assert(model_is_json(buffer_bytes(&out)));
        buffer_rewind(&out, 0);
    }
    state_encode(state, &(struct encoding){0}, &out);
    assert(change_is_valid(buffer_bytes(&out)));
    struct joiner joiner = {0};
    struct state copy = {0};
    state_join(&joiner, &copy, buffer_bytes(&out), KEEP_TOMBSTONES);
    assert_same_frame(state, &copy);
    assert(!state_exceeds(state, &copy) && !state_exceeds(&copy, state));
    state_clear(&copy);
    joiner_fini(&joiner);
    buffer_free(&out);
}

/* Every fold can go on from it. */
static inline void exercise_room(struct core *core)
{
    static const char *const UPDATES[][2] = {
        {"live/a/like", ""},
        {"live/a/tip", "0.5"},
        {"live/a/chat", "hello"},
        {"live/a/here", "1"},
        {"live/a/info", "{\"press\":1,\"title\":null,\"likes\":{\"a\":1}}"},
        {"live/a/song", "{}"},
    };
    /* Repeats wait in the pending log, and a takeover falls among them. */
    for (size_t i = 0; i < 4 * (sizeof UPDATES / sizeof *UPDATES); i++) {
        const char *const *update = UPDATES[i / 4];
        core->rooms->identity.author.took_over =
            i == 2 ? hlc_next(&core->rooms->clock) : core->rooms->identity.author.took_over;
        core_publish(
            core,
            (struct publish){.topic = update[0], .payload = bytes_of(update[1]), .at_qos_0 = true});
    }
    core_disconnect(core, 0);
    core_run_for(core, 2 * SECOND);
    struct room *room = rooms_find(core->rooms, bytes_of(EXERCISED_ROOM));
    if (room) {
        room_flush(core->rooms, room);
        assert_sound(&room->state);
    }
}
