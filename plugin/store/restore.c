#include "store/restore.h"

#include "room/restore.h"

struct restoring {
    struct rooms *rooms;
    struct problem *problem;
};

static bool check(const struct restoring *restoring, enum restore_result result)
{
    return result == RESTORE_OK ||
           problem_set(restoring->problem, result == RESTORE_DAMAGED
                                               ? "is damaged: a room is malformed"
                                               : "does not fit in memory");
}

static bool restore_room(void *context, struct bytes topic, struct bytes saved)
{
    struct restoring *restoring = context;
    return check(restoring, rooms_restore(restoring->rooms, topic, saved));
}

static bool replay_records(void *context, struct bytes records)
{
    struct restoring *restoring = context;
    return check(restoring, rooms_replay(restoring->rooms, records));
}

static bool adopt_meta(struct rooms *rooms, const struct store_meta *meta,
                       struct clock_reading present, struct problem *problem)
{
    if (meta->clock_ahead <= -STAMP_LIMIT / 2 || meta->clock_ahead >= STAMP_LIMIT / 2 ||
        meta->last_in_cluster < 0 || meta->last_in_cluster >= STAMP_LIMIT) {
        return problem_set(problem, "is damaged: its clock is out of range");
    }
    rooms->clock.offset = later(rooms->clock.offset + meta->clock_ahead, 0);
    /* Format 1 has no clock. Like a new store's, it starts at the monotonic time. */
    rooms_set_store_clock(rooms, meta->clock.time
                                     ? store_clock_resume(meta->clock, present.boot, present.uptime)
                                     : present.time);
    rooms->identity.last_in_cluster = meta->last_in_cluster;
    rooms_restore_identity(rooms, meta->identity);
    return true;
}

struct database *store_restore(const char *path, struct rooms *rooms, struct store_meta *meta,
                               struct journal *journal, struct problem *problem)
{
    struct restoring restoring = {rooms, problem};
    struct clock_reading present = meta->clock;
    struct database *database = database_open(path, meta, problem);
    journal->store_id = meta->store_id;
    if (database && adopt_meta(rooms, meta, present, problem) &&
        database_load(database, restore_room, &restoring, problem) &&
        (journal_open(journal, path) || problem_set(problem, "cannot write its journal: %m")) &&
        journal_replay(journal, meta->saved_generation, replay_records, &restoring, problem)) {
        return database;
    }
    database_close(database);
    return NULL;
}

void store_resume(const char *path, struct rooms *rooms, const struct journal *journal)
{
    size_t unserved = rooms_resume(rooms);
    log_printf(rooms->log, SEVERITY_NOTICE, "store %s holds %zu rooms", path,
               rooms->served_count + unserved);
    if (journal->dropped) {
        log_printf(
            rooms->log, SEVERITY_WARNING,
            "store %s: dropped the last %zu bytes of its journal, a write that was never finished",
            path, journal->dropped);
    }
    if (unserved) {
        log_printf(rooms->log, SEVERITY_WARNING,
                   "%zu of the stored rooms are now passed, or no block produces them; they are "
                   "kept but not served",
                   unserved);
    }
}

static bool has_new_checkpoint(const char *path, const struct store_meta *known)
{
    struct store_meta meta;
    struct problem unused;
    struct database *database = database_open_snapshot(path, &meta, &unused);
    bool is_same = database && meta.saved_generation == known->saved_generation;
    database_close(database);
    return !is_same;
}

enum read_result store_read(const char *path, struct rooms *rooms, struct problem *problem)
{
    struct store_meta meta;
    struct database *database = database_open_snapshot(path, &meta, problem);
    if (!database) {
        return READ_FAILED;
    }
    /* The journal is copied after the snapshot, so that it is not behind it, and the newer file
     * first, so that no gap opens between the two. Only a checkpoint's end empties one. */
    uint64_t saved = meta.saved_generation;
    struct buffer older = {0};
    struct buffer newer = {0};
    bool is_copied =
        (journal_copy(path, saved + 2, &newer) && journal_copy(path, saved + 1, &older)) ||
        problem_set(problem, "cannot read its journal: %m");
    enum read_result result = is_copied ? READ_DONE : READ_FAILED;
    if (is_copied && has_new_checkpoint(path, &meta)) {
        problem_set(problem, "changes too fast to be read");
        result = READ_OVERTAKEN;
    }

    /* In a cluster's journal an old write can follow its deletion, so tombstones must stay. */
    rooms->has_peers = true;
    struct restoring restoring = {rooms, problem};
    struct journal journal = {.store_id = meta.store_id};
    if (result == READ_DONE && !(database_load(database, restore_room, &restoring, problem) &&
                                 journal_scan(&journal, buffer_bytes(&older), saved + 1,
                                              replay_records, &restoring, problem) &&
                                 journal_scan(&journal, buffer_bytes(&newer), saved + 2,
                                              replay_records, &restoring, problem))) {
        /* A broker that has started since does not know of the snapshot, and may write over it. */
        result = has_new_checkpoint(path, &meta) ? READ_OVERTAKEN : READ_FAILED;
    }
    database_close(database);
    buffer_free(&older);
    buffer_free(&newer);
    return result;
}
