/* Any journal and any saved room are either called damaged, or give rooms that work.
 *
 * The input is a journal file, whose header and checksums are put right. What follows its last
 * whole block is a saved room. */
#include "base/checksum.h"
#include "base/memory.h"
#include "fuzz/exercise.h"
#include "room/restore.h"
#include "store/journal.h"

enum {
    STORE_ID = 5,
    GENERATION = 1,
};

/* Returns what is left over. */
static struct bytes repair(struct bytes input, struct buffer *file)
{
    buffer_put(file, bytes_of("RSJ1"));
    buffer_put_u64(file, STORE_ID);
    buffer_put_u64(file, GENERATION);
    buffer_put_u64(file, checksum(buffer_bytes(file), 0));
    struct reader in = reader_of(input);
    read_bytes(&in, file->size);
    for (;;) {
        struct reader rest = in;
        uint64_t size = read_u64(&in);
        read_u64(&in);
        struct bytes records = read_bytes(&in, size);
        if (in.failed) {
            return read_rest(&rest);
        }
        buffer_put_u64(file, size);
        buffer_put_u64(file, checksum(records, STORE_ID + GENERATION));
        buffer_put(file, records);
    }
}

static bool replay(void *rooms, struct bytes records)
{
    enum restore_result result = rooms_replay(rooms, records);
    assert(result != RESTORE_NO_MEMORY);
    return result == RESTORE_OK;
}

/* What was read without complaint must not be saved as something that the next start refuses. */
static void assert_restarts(struct core *core)
{
    struct core *next = core_new(EXERCISED_OPTIONS);
    struct buffer rows = {0};
    while (core->rooms->recorder.unsaved_count) {
        rooms_save_next(core->rooms, &rows);
    }
    for (struct reader in = reader_of(buffer_bytes(&rows)); in.left;) {
        struct bytes topic = read_sized(&in);
        struct bytes saved = read_sized(&in);
        enum restore_result result =
            saved.size ? rooms_restore(next->rooms, topic, saved) : RESTORE_OK;
        assert(result == RESTORE_OK);
    }
    bool is_replayed = replay(next->rooms, buffer_bytes(core_journal(core)));
    assert(is_replayed);
    buffer_free(&rows);
    core_free(next);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct core *core = core_new(EXERCISED_OPTIONS);
    struct buffer file = {0};
    struct bytes rest = repair((struct bytes){(const char *)data, size}, &file);
    size_t whole = file.size;
    buffer_put(&file, rest);

    bool stopped =
        rest.size && rooms_restore(core->rooms, bytes_of(EXERCISED_ROOM), rest) != RESTORE_OK;
    struct journal journal = {.store_id = STORE_ID};
    struct problem problem;
    if (!stopped &&
        journal_scan(&journal, buffer_bytes(&file), GENERATION, replay, core->rooms, &problem)) {
        assert((size_t)journal.size <= whole);
        rooms_resume(core->rooms);
        core_run_for(core, SECOND);
        /* A forged stamp can put the clock where time itself runs out. */
        if (hlc_read(&core->rooms->clock) < STAMP_LIMIT - HOUR) {
            exercise_room(core);
            assert_restarts(core);
        }
        core_run_for(core, 2 * HOUR);
    }
    buffer_free(&file);
    core_free(core);
    assert(memory_used() == 0);
    return 0;
}
