/* An update's way, from the last function of this file upwards:
 *
 *   locate     the rules give its room and field
 *   parse      its fold makes a change or a contribution of the payload; events are split off
 *   write      that goes into the room's pending log, which is flushed at once unless it may wait
 *   announce   the event is sent, and the next frame is scheduled
 *
 * Until `write` has succeeded nothing is changed, so a refusal needs no undoing.
 */
#include "engine/update.h"

#include "fold/payload.h"
#include "output/expiry.h"
#include "room/event.h"
#include "room/flush.h"
#include "room/limits.h"
#include "room/match.h"
#include "room/nesting.h"
#include "room/presence.h"
#include "room/urgency.h"
#include "state/object.h"
#include "json/scan.h"

/* One update, on its way. */
struct job {
    const struct update *update;
    const struct block *block;
    struct problem *cause;
    struct room *room;
    struct field field;
    struct change_header header;
    enum pending_kind kind;
    size_t headcount;
    bool is_urgent;
    bool has_written; /* an update that is only an event has not */
};

void updater_fini(struct updater *updater)
{
    buffer_free(&updater->topic);
    buffer_free(&updater->keys);
    buffer_free(&updater->changes);
    buffer_free(&updater->parsed);
    buffer_free(&updater->event);
    buffer_free(&updater->scratch);
}

static bool locate(struct updater *updater, struct job *job, struct bytes *topic)
{
    const struct update *update = job->update;
    const struct block *block = job->block;
    if (update->payload.size > block->max_update) {
        return problem_set(job->cause, "the update has %zu bytes, and max_update is %zu",
                           update->payload.size, block->max_update);
    }
    struct field *field = &job->field;
    buffer_rewind(&updater->topic, 0);
    buffer_rewind(&updater->keys, 0);
    *topic = route_room(update->route, &updater->topic);
    field->depth = block->field ? route_field(update->route, &updater->keys) : 0;
    field->keys = buffer_bytes(&updater->keys);
    if (updater->topic.failed || updater->keys.failed) {
        return problem_no_memory(job->cause);
    }
    if (block->field && (field->depth == 0 || field->depth > MAX_NESTING)) {
        return problem_set(job->cause, "the topic gives a field of %zu levels; 1 to %d are allowed",
                           field->depth, MAX_NESTING);
    }
    if (block->nests && nesting_captures_own_value(block, *field)) {
        return problem_set(job->cause, "a topic level may not be named _value");
    }
    job->room = rooms_find(updater->rooms, *topic);
    return !job->room || schedule_rebind(updater->schedule, job->room) ||
           problem_no_memory(job->cause);
}

static bool may_create(const struct rooms *rooms, const struct block *block, struct bytes topic,
                       struct problem *cause)
{
    if (!block->create) {
        return problem_set(cause, "the room does not exist, and this block may not create it");
    }
    if (!rooms_topic_is_valid(topic)) {
        return problem_set(cause, "the room's topic would be empty, too long or start with $");
    }
    return limits_allow_room(rooms, cause);
}

/* Deleting what is not there still clears an old retained message, and in a cluster may overtake
 * a write that is on its way. But that is not worth a refusal, or going past a limit. */
static bool deletes_nothing(const struct rooms *rooms, const struct block *block,
                            struct bytes topic)
{
    struct problem unused;
    return (block->field && !rooms->has_peers) || rooms->table.count >= rooms->config->max_rooms ||
           !may_create(rooms, block, topic, &unused);
}

/* `last` without a field, whose change holds the payload's bytes. */
static bool replaces_state(const struct block *block)
{
    return !block->fold->patches && !block->field;
}

/* An update may wait only if it leaves the room's content of the same kind. */
static enum pending_kind kind_of(const struct job *job)
{
    const struct block *block = job->block;
    struct bytes payload = job->update->payload;
    enum content content = job->room->content;
    if (block->fold->collects) {
        return content == CONTENT_MEMBERS ? PENDING_CONTRIBUTIONS : PENDING_ALONE;
    }
    if (!block->field &&
        (payload.size == 0 || replaces_state(block) || !json_starts_object(payload))) {
        enum content next = json_starts_object(payload) ? CONTENT_OBJECT_BYTES : CONTENT_BYTES;
        return payload.size && content == next ? PENDING_BYTES : PENDING_ALONE;
    }
    if (content != CONTENT_MEMBERS || (block->nests && payload_reads_state(payload))) {
        return PENDING_ALONE;
    }
    return block->nests ? PENDING_OWN_VALUES : PENDING_PATCHES;
}

/* Has the fold write `updater->parsed`. Where the state must take another shape first, the changes
 * for that go to `updater->changes`. */
static bool parse_payload(struct updater *updater, struct job *job, const struct state *state)
{
    const struct block *block = job->block;
    const struct pending_log *log = job->room->pending;
    struct fold_input input = {
        .payload = job->update->payload,
        .header = job->header,
        .field = job->field,
        .state = log && job->room->pending_kind == PENDING_CONTRIBUTIONS &&
                         pending_ends_at(log, job->field)
                     ? NULL
                     : state,
        .is_object = job->room->content == CONTENT_MEMBERS || updater->changes.size,
        .keeps_nulls = block->keep_nulls,
        .nests = block->nests && !updater->rooms->has_older_peer,
        .keep = block->keep,
        .headcount = job->headcount,
        .out = &updater->parsed,
        .scratch = &updater->scratch,
        .cause = job->cause,
    };
    if (input.nests && (input.payload.size || block->fold->collects)) {
        nesting_put_move(block, job->field, state, &updater->changes);
    }
    return block->fold->parse(&input);
}

static bool spares_presence(const struct updater *updater, const struct job *job)
{
    const struct fold *fold = job->block->fold;
    const struct pointer_list *fields = &job->block->rule->presence_fields;
    bool overwrites = fields->count && !fold->follows_clients &&
                      (fold->collects ? match_field(fields, job->field) != MATCH_NONE
                                      : match_change(fields, buffer_bytes(&updater->parsed)));
    return !overwrites || problem_set(job->cause, "the update would overwrite a presence field");
}

static bool parse(struct updater *updater, struct job *job)
{
    struct rooms *rooms = updater->rooms;
    const struct block *block = job->block;
    const struct room *room = job->room;
    buffer_rewind(&updater->changes, 0);
    buffer_rewind(&updater->parsed, 0);
    buffer_rewind(&updater->scratch, 0);

    /* An object that `last` stored as bytes keeps the members that this update does not name. */
    struct state opened = {0};
    bool is_opened = room->content == CONTENT_OBJECT_BYTES && !replaces_state(block) &&
                     object_open_stored(&room->state, &updater->changes);
    updater->changes.failed |=
        is_opened &&
        !state_join(&rooms->joiner, &opened, buffer_bytes(&updater->changes), KEEP_TOMBSTONES);
    bool is_parsed = parse_payload(updater, job, is_opened ? &opened : &room->state);
    state_clear(&opened);

    if (is_parsed && block->events.count && !updater->parsed.failed) {
        event_split(&rooms->joiner, &block->events, &updater->parsed, &updater->event);
    }
    if (updater->changes.failed || updater->parsed.failed || updater->scratch.failed ||
        updater->event.failed) {
        return problem_no_memory(job->cause);
    }
    return is_parsed && spares_presence(updater, job);
}

/* Whether an update can stay in the log. A frame must be coming that will flush it, and the limits
 * must be so far that nothing in the log could be refused. */
static bool may_wait(struct rooms *rooms, struct room *room, enum pending_kind kind, size_t size)
{
    if (kind == PENDING_ALONE || !room->output.due || !limits_allow_waiting(rooms)) {
        return false;
    }
    const struct pending_log *log = room->pending;
    return (log && room->pending_size + size <= log->limit) ||
           (room_flush(rooms, room) && size <= limits_pending_size(rooms, room));
}

static void note_unrecorded(struct rooms *rooms, struct room *room, const void *connection)
{
    if (rooms->recorder.is_on) {
        pending_note_unrecorded(&rooms->pending, room->pending, connection, rooms->clock.now);
    }
}

/* One that does not wait gets a log to itself. False when out of memory. */
static bool append(struct updater *updater, const struct job *job, bool waits)
{
    struct bytes parsed = buffer_bytes(&updater->parsed);
    struct pending_contribution contribution = {{job->header.newest, parsed},
                                                job->block,
                                                job->field,
                                                job->header.updated != 0,
                                                job->header.retained};
    bool collects = job->block->fold->collects;
    if (!collects && updater->changes.size) {
        buffer_put(&updater->changes, parsed);
    }
    struct bytes changes =
        collects || updater->changes.size ? buffer_bytes(&updater->changes) : parsed;
    return !updater->changes.failed && (waits || room_flush(updater->rooms, job->room)) &&
           room_append(updater->rooms, job->room, waits ? job->kind : PENDING_ALONE, changes,
                       collects ? &contribution : NULL);
}

static bool write_parsed(struct updater *updater, struct job *job)
{
    struct rooms *rooms = updater->rooms;
    struct room *room = job->room;
    const struct block *block = job->block;
    struct bytes parsed = buffer_bytes(&updater->parsed);
    bool may_be_urgent = !block->fold->collects && urgency_is_possible(block, parsed);
    size_t size =
        parsed.size + (block->fold->collects ? CONTRIBUTION_OVERHEAD + job->field.keys.size : 0);
    bool waits = !may_be_urgent && !updater->changes.size && may_wait(rooms, room, job->kind, size);
    if (!append(updater, job, waits)) {
        return problem_no_memory(job->cause);
    }
    if (waits) {
        room_note_write(rooms, room, job->header, true);
        if (job->update->is_unacknowledged) {
            note_unrecorded(rooms, room, job->update->connection);
        } else if (rooms->recorder.is_on) {
            room_record(rooms, room);
        }
        return true;
    }
    /* What gives the state another shape has older stamps, and is just as unshared. */
    struct change_header first = job->header;
    first.newest = updater->changes.size
                       ? change_open(buffer_bytes(&updater->changes)).header.newest
                       : first.newest;
    struct state before = may_be_urgent ? state_copy(&room->state) : (struct state){0};
    size_t item_size = block->fold->uses_keep ? item_of(parsed).size : 0;
    bool accepted = room_flush_if_allowed(rooms, room, first, item_size, job->cause);
    job->is_urgent = accepted && may_be_urgent &&
                     urgency_is_real(&rooms->joiner, block, parsed, &before, &room->state);
    state_clear(&before);
    return accepted;
}

static bool parse_and_write(struct updater *updater, struct job *job)
{
    struct room *room = job->room;
    pending_prefetch(room);
    activity_prefetch(room);
    job->kind = kind_of(job);
    if (room->pending && (room->pending_kind != job->kind || job->kind == PENDING_ALONE) &&
        !room_flush(updater->rooms, room)) {
        return problem_no_memory(job->cause);
    }
    if (!parse(updater, job)) {
        return false;
    }
    if (updater->changes.size && room->pending) {
        /* A move to `_value` copies from the state, which must first have all that waits. */
        return room_flush(updater->rooms, room) ? parse_and_write(updater, job)
                                                : problem_no_memory(job->cause);
    }
    job->has_written = updater->parsed.size > 0;
    return !job->has_written || write_parsed(updater, job);
}

/* Around the update itself, this notes its client as present, and as the room's last writer. */
static bool apply_as_client(struct updater *updater, struct job *job)
{
    struct rooms *rooms = updater->rooms;
    struct clients *clients = &rooms->clients;
    struct room *room = job->room;
    bool follows_clients = job->block->fold->follows_clients;
    struct client *client = NULL;
    if ((follows_clients || room->rule->skip_unchanged) &&
        !(client = client_find(clients, job->update->connection, true))) {
        return problem_no_memory(job->cause);
    }
    struct membership *membership = NULL;
    bool is_new = false;
    if (follows_clients) {
        membership = membership_find(clients, client, group_find(clients, room, job->field));
        is_new = !membership;
        if (is_new && !limits_allow_memory(rooms, job->cause)) {
            return false;
        }
        membership =
            is_new ? membership_add(clients, client, room, job->block, job->field) : membership;
        if (!membership) {
            return problem_no_memory(job->cause);
        }
        membership_renew(membership, job->block, rooms->clock.now);
        job->headcount = membership->key.group->count;
    }
    if (!parse_and_write(updater, job)) {
        if (is_new) {
            membership_remove(clients, membership);
        }
        return false;
    }
    if (room->rule->skip_unchanged) {
        room_set_last_writer(room, client);
    }
    return true;
}

static void count_update(struct rooms *rooms, struct room *room)
{
    activity_count(&rooms->activity, room, ACTIVITY_UPDATE, rooms->clock.now);
}

static void announce(struct updater *updater, const struct job *job, bool accepted)
{
    struct schedule *schedule = updater->schedule;
    struct room *room = job->room;
    struct bytes event = buffer_bytes(&updater->event);
    if (accepted) {
        count_update(updater->rooms, room);
    }
    if (accepted && event.size) {
        frame_send_event(&schedule->frames, room, event);
        room_put_off_expiry(updater->rooms, room, job->header.updated);
        if (schedule->cluster) {
            cluster_share_event(schedule->cluster, room, event);
        }
    }
    if (accepted && job->has_written) {
        schedule_changed(schedule, room, job->is_urgent);
    } else if (!room_exists(room) && !room->output.timer) {
        /* It was made for nothing, and is forgotten when it is served. */
        room_wake_at(updater->rooms, room, updater->rooms->clock.now);
    }
}

/* A departure is a contribution too, but no update: it cannot be refused, and puts off no expiry.
 */
static void leave(struct updater *updater, struct membership *membership)
{
    struct rooms *rooms = updater->rooms;
    const struct presence_group *group = membership->key.group;
    struct room *room = group->room;
    const void *connection = membership->key.client->key;
    struct job job = {.block = group->block, .room = room, .kind = PENDING_CONTRIBUTIONS};
    buffer_rewind(&updater->changes, 0);
    buffer_rewind(&updater->parsed, 0);
    buffer_rewind(&updater->scratch, 0);
    buffer_put_varint(&updater->parsed, group->count - 1);
    buffer_put(&updater->scratch, group_field(group).keys);
    job.field = (struct field){buffer_bytes(&updater->scratch), group->depth};
    bool may_vanish = group->count == 1 && !updater->scratch.failed &&
                      match_is_captured(&room->rule->presence_fields, job.field);
    membership_remove(&rooms->clients, membership);

    bool done = room_is_bound(rooms, room) && !updater->parsed.failed && !updater->scratch.failed &&
                schedule_prepare(updater->schedule, room);
    if (done && may_vanish) {
        done = presence_correct_at(rooms, room, job.field);
    } else if (done) {
        job.header.newest = hlc_next(&rooms->clock);
        size_t size = CONTRIBUTION_OVERHEAD + VARINT_MAX + job.field.keys.size;
        bool waits = (!room->pending || room->pending_kind == job.kind) &&
                     may_wait(rooms, room, job.kind, size);
        room_note_write(rooms, room, job.header, true);
        done = append(updater, &job, waits) && (waits || room_flush(rooms, room));
        if (done && waits) {
            note_unrecorded(rooms, room, connection);
        }
    }
    room->has_stale_presence |= !done;
    schedule_changed(updater->schedule, room, false);
}

void update_disconnect(struct updater *updater, const void *connection)
{
    struct client *client = client_find(&updater->rooms->clients, connection, false);
    if (client) {
        while (!LIST_EMPTY(&client->memberships)) {
            struct membership *membership = LIST_FIRST(&client->memberships);
            struct room *room = membership->key.group->room;
            /* Rebinding may end the membership. Without memory for it, the count is put right
             * later. */
            if (room_is_bound(updater->rooms, room) || !schedule_rebind(updater->schedule, room)) {
                leave(updater, membership);
            }
        }
        client_end(&updater->rooms->clients, client);
    }
}

static void leave_field(struct updater *updater, const struct job *job)
{
    struct clients *clients = &updater->rooms->clients;
    struct membership *membership =
        membership_find(clients, client_find(clients, job->update->connection, false),
                        job->room ? group_find(clients, job->room, job->field) : NULL);
    if (job->room) {
        count_update(updater->rooms, job->room);
    }
    if (membership) {
        leave(updater, membership);
    }
}

bool update_apply(struct updater *updater, const struct update *update, struct problem *cause)
{
    struct rooms *rooms = updater->rooms;
    const struct block *block = update->route->block;
    struct job job = {.update = update, .block = block, .cause = cause};
    struct bytes topic = {0};
    if (!locate(updater, &job, &topic)) {
        return false;
    }
    bool is_empty = update->payload.size == 0;
    if (is_empty && block->fold->follows_clients) {
        leave_field(updater, &job);
        return true;
    }
    if (!job.room || !room_exists(job.room)) {
        if (is_empty && !block->fold->collects && deletes_nothing(rooms, block, topic)) {
            return true;
        }
        if (!may_create(rooms, block, topic, cause)) {
            return false;
        }
        if (!job.room && !(job.room = rooms_add(rooms, topic, block->rule))) {
            return problem_no_memory(cause);
        }
    }
    buffer_rewind(&updater->event, 0);
    bool is_prepared = schedule_prepare(updater->schedule, job.room);
    stamp now = hlc_next(&rooms->clock);
    job.header = (struct change_header){now, now, update->retained};
    bool accepted = is_prepared ? apply_as_client(updater, &job) : problem_no_memory(cause);
    announce(updater, &job, accepted);
    return accepted;
}
