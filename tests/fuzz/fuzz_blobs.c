/* Any blob from Redis is either called damaged, or holds changes that join in either order to the
 * same sound state.
 *
 * The input is a batch or a snapshot, whose checksum is put right. It is read as both. */
#include "base/checksum.h"
#include "base/memory.h"
#include "cluster/wire.h"
#include "fuzz/exercise.h"
#include "output/frame.h"
#include "room/flush.h"
#include "room/presence.h"

enum {
    MAX_CHANGES = 64
};

static size_t read_changes(struct bytes blob, struct bytes changes[MAX_CHANGES])
{
    size_t count = 0;
    struct snapshot snapshot;
    if (wire_read_snapshot(blob, &snapshot) == WIRE_OK) {
        changes[count++] = snapshot.state;
    }
    struct batch_header header;
    struct reader items;
    struct item item;
    bool is_batch = wire_read_batch(blob, &header, &items) == WIRE_OK;
    while (is_batch && count < MAX_CHANGES && items.left && wire_read_item(&items, &item)) {
        changes[count] = item.change;
        count += item.kind != ITEM_CLAIM;
    }
    return count;
}

static void join_both_ways(const struct bytes *changes, size_t count)
{
    struct core *core = core_new_peer(EXERCISED_OPTIONS, 1, CORE_EPOCH);
    struct rooms *rooms = core->rooms;
    struct room *room = rooms_obtain(rooms, bytes_of(EXERCISED_ROOM));
    struct state backwards = {0};
    for (size_t i = 0; i < count; i++) {
        hlc_observe(&rooms->clock, change_open(changes[i]).header.newest);
        bool is_joined =
            room_join(rooms, room, changes[i], false, NULL) &&
            state_join(&rooms->joiner, &backwards, changes[count - 1 - i], KEEP_TOMBSTONES);
        assert(is_joined);
    }
    assert_sound(&room->state);
    assert_same_frame(&room->state, &backwards);
    state_join(&rooms->joiner, &backwards, bytes_of(""), DROP_TOMBSTONES);
    assert_same_frame(&room->state, &backwards);
    state_clear(&backwards);

    frame_send_event(&core->engine->schedule.frames, room, changes[0]);
    presence_correct(rooms, room, NULL);
    exercise_room(core);
    core_free(core);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes changes[MAX_CHANGES];
    struct bytes sealed = {(const char *)data, size < 8 ? 0 : size - 8};
    read_changes((struct bytes){sealed.data, size}, changes);

    struct buffer blob = {0};
    buffer_put(&blob, sealed);
    buffer_put_u64(&blob, checksum(sealed, 0));
    size_t count = read_changes(buffer_bytes(&blob), changes);
    if (count) {
        join_both_ways(changes, count);
    }
    buffer_free(&blob);
    assert(memory_used() == 0);
    return 0;
}
