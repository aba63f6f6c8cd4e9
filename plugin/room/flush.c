#include "room/flush.h"

#include "fold/collect.h"
#include "room/limits.h"
#include "room/lists.h"
#include "state/encode.h"

#include <stdlib.h>

static bool begin_log(struct rooms *rooms, struct room *room, enum pending_kind kind)
{
    size_t limit = kind == PENDING_ALONE ? 0 : limits_pending_size(rooms, room);
    if (!pending_begin(&rooms->pending, room, kind)) {
        return false;
    }
    room->pending->limit = (uint32_t)limit;
    room->pending->author = rooms->identity.author;
    return true;
}

bool room_append(struct rooms *rooms, struct room *room, enum pending_kind kind,
                 struct bytes changes, const struct pending_contribution *contribution)
{
    bool is_first = !room->pending;
    bool done = (!is_first || begin_log(rooms, room, kind)) &&
                (!changes.size || pending_add_changes(&rooms->pending, room, changes)) &&
                (!contribution || pending_add_contribution(&rooms->pending, room, contribution));
    if (!done && is_first) {
        pending_end(&rooms->pending, room);
    }
    return done;
}

/* Only where an older write can still arrive does a deletion need remembering. */
static bool join(struct rooms *rooms, struct state *state, struct bytes changes)
{
    return state_join(&rooms->joiner, state, changes,
                      rooms->has_peers ? KEEP_TOMBSTONES : DROP_TOMBSTONES);
}

static int by_field_then_age(const void *left, const void *right)
{
    const struct pending_contribution *a = left;
    const struct pending_contribution *b = right;
    int order = bytes_compare(a->field.keys, b->field.keys);
    return order ? order
                 : (a->contribution.at > b->contribution.at) -
                       (a->contribution.at < b->contribution.at);
}

/* The log's contributions from that place on, grouped by field. Returns how many. */
static size_t read_contributions(const struct pending_log *log, size_t from, struct buffer *list)
{
    size_t most = (log->room->pending_size - from) / sizeof(stamp) / 2;
    buffer_rewind(list, 0);
    if (!buffer_reserve(list, most * sizeof(struct pending_contribution))) {
        return 0;
    }
    struct pending_contribution *items = (void *)list->data;
    size_t count = 0;
    bool has_one_field = true;
    for (size_t at = from; pending_read(log, &at, &items[count]); count++) {
        has_one_field = has_one_field && bytes_equal(items[count].field.keys, items->field.keys);
    }
    if (!has_one_field) {
        qsort(items, count, sizeof *items, by_field_then_age);
    }
    return count;
}

/* Appends one change for each field that the log has contributions to, from that place on. */
static void put_contributions(struct rooms *rooms, const struct pending_log *log, size_t from,
                              const struct state *state, bool is_for_journal, struct buffer *out)
{
    struct flush_scratch *scratch = &rooms->scratch;
    size_t count = read_contributions(log, from, &scratch->list);
    const struct pending_contribution *next = (void *)scratch->list.data;
    out->failed |= count == 0;
    for (size_t taken; count > 0 && !out->failed; count -= taken, next += taken) {
        struct collect_input input = {.fold = next->block->fold,
                                      .state = state,
                                      .field = next->field,
                                      .nests = next->block->nests && !rooms->has_older_peer};
        buffer_rewind(&scratch->group, 0);
        for (taken = 0; taken < count && bytes_equal(next[taken].field.keys, input.field.keys);
             taken++) {
            const struct pending_contribution *item = &next[taken];
            stamp at = item->contribution.at;
            buffer_put(&scratch->group, (struct bytes){(const char *)&item->contribution,
                                                       sizeof item->contribution});
            change_header_join(&input.header,
                               (struct change_header){at, item->is_update ? at : 0,
                                                      item->is_update && item->retained});
        }
        /* Without peers no set can arrive late, so a total needs only one span. */
        struct collection collection = {.items = (void *)scratch->group.data,
                                        .count = taken,
                                        .author = log->author,
                                        .is_for_journal = is_for_journal,
                                        .span =
                                            rooms->has_peers ? log->room->rule->interval : NEVER,
                                        .out = &scratch->shares,
                                        .scratch = &scratch->value};
        out->failed |= scratch->group.failed;
        if (!out->failed) {
            collect_put_change(&input, &collection, out);
        }
    }
}

/* Joins the log into `next`. */
static bool join_log(struct rooms *rooms, const struct pending_log *log, struct state *next)
{
    struct bytes changes = pending_changes(log, 0);
    if (changes.size == log->room->pending_size) {
        return join(rooms, next, changes);
    }
    if (changes.size && !join(rooms, next, changes)) {
        return false;
    }
    /* The changes are joined once more, so that the journal gets all as one. */
    struct buffer *all = &rooms->scratch.changes;
    buffer_rewind(all, 0);
    buffer_put(all, changes);
    put_contributions(rooms, log, log->changes_size, next, false, all);
    return !all->failed && join(rooms, next, buffer_bytes(all));
}

/* Takes over `next`, which the last join made. If trimming fails, the next flush tries again. */
static void commit_log(struct rooms *rooms, struct room *room, struct state next)
{
    bool is_recorded = room->pending->recorded == room->pending_size;
    pending_end(&rooms->pending, room);
    room_set_state(rooms, room, next);
    if (!is_recorded) {
        record_change(&rooms->recorder, room, joiner_change(&rooms->joiner), true);
    }

    struct buffer *trim = &rooms->scratch.changes;
    buffer_rewind(trim, 0);
    lists_put_trim(&room->state, rooms->config->max_state, trim);
    if (trim->size && !trim->failed) {
        room_join(rooms, room, buffer_bytes(trim), true, NULL);
    }
}

bool room_flush(struct rooms *rooms, struct room *room)
{
    if (!room->pending) {
        return true;
    }
    struct state next = state_copy(&room->state);
    if (!join_log(rooms, room->pending, &next)) {
        state_clear(&next);
        return false;
    }
    commit_log(rooms, room, next);
    return true;
}

bool room_flush_if_allowed(struct rooms *rooms, struct room *room, struct change_header header,
                           size_t item_size, struct problem *cause)
{
    struct state next = state_copy(&room->state);
    if (!(join_log(rooms, room->pending, &next) || problem_no_memory(cause)) ||
        !limits_allow_growth(rooms, &room->state, &next, item_size, cause)) {
        state_clear(&next);
        pending_end(&rooms->pending, room);
        return false;
    }
    room_note_write(rooms, room, header, true);
    commit_log(rooms, room, next);
    return true;
}

/* A running total or a headcount replaces the share before it, so it is written from a joined
 * state. All else can be recorded alone, which spares the state's memory until the frame. */
static bool needs_joining(const struct pending_log *log)
{
    struct pending_contribution item;
    for (size_t at = log->recorded; !log->changes_size && pending_read(log, &at, &item);) {
        if (item.block->fold->collects != SHARE_ITEM) {
            return true;
        }
    }
    return false;
}

static bool record_log(struct rooms *rooms, struct pending_log *log)
{
    struct buffer *items = &rooms->scratch.changes;
    buffer_rewind(items, 0);
    if (!log->changes_size) {
        put_contributions(rooms, log, log->recorded, &log->room->state, true, items);
    }
    struct bytes changes =
        log->changes_size ? pending_changes(log, log->recorded) : buffer_bytes(items);
    changes = items->failed ? bytes_of("") : changes_combine(&rooms->joiner.combiner, changes);
    if (changes.size) {
        record_change(&rooms->recorder, log->room, changes, true);
    }
    return changes.size;
}

void room_record(struct rooms *rooms, struct room *room)
{
    struct pending_log *log = room->pending;
    if (!(needs_joining(log) ? room_flush(rooms, room) : record_log(rooms, log))) {
        record_failure(&rooms->recorder, room);
    }
    if (room->pending) {
        pending_note_recorded(&rooms->pending, room->pending);
    }
}

bool room_join(struct rooms *rooms, struct room *room, struct bytes changes, bool is_own,
               bool *gained)
{
    if (!room_flush(rooms, room)) {
        return false;
    }
    struct state next = state_copy(&room->state);
    bool is_joined = join(rooms, &next, changes);
    bool is_new = is_joined && (is_own || state_exceeds(&next, &room->state));
    if (is_new) {
        room_note_write(rooms, room, change_open(changes).header, is_own);
        room_set_state(rooms, room, next);
        record_change(&rooms->recorder, room, joiner_change(&rooms->joiner), is_own);
    } else {
        room->state.header = next.header;
        state_clear(&next);
    }
    if (gained) {
        *gained = is_new;
    }
    return is_joined;
}

bool room_replace(struct rooms *rooms, struct room *room, struct bytes state)
{
    struct state next = {0};
    if (state.size && !state_join(&rooms->joiner, &next, state, KEEP_TOMBSTONES)) {
        return false;
    }
    pending_end(&rooms->pending, room);
    room_set_state(rooms, room, next);
    record_state(&rooms->recorder, room, state);
    return true;
}
