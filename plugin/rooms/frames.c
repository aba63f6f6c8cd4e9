#include "rooms/frames.h"

#include "base/checksum.h"
#include "rooms/clients.h"
#include "rooms/contents.h"
#include "rooms/expiry.h"
#include "rooms/presence.h"
#include "rooms/records.h"
#include "rooms/watch.h"
#include "state/encode.h"
#include "state/object.h"
#include "state/render.h"

static bool retains(const struct room_rule *rule, struct change_header header)
{
    return rule->retain == RETAIN_TRUE || (rule->retain == RETAIN_FOLLOW && header.retained);
}

bool room_is_retained(const struct room *room)
{
    return room->exists && retains(room->rule, state_header(&room->state));
}

/* A copy of the state with members, but none that is an event. NULL when out of memory. */
static struct tree *copy_without_events(struct rooms *rooms, const struct room *room,
                                        const struct tree *tree)
{
    struct buffer whole = {0};
    struct buffer shown = {0};
    if (!object_open_stored(tree, &whole)) {
        tree_encode(tree, &(struct encoding){0}, &whole);
    }
    shown.failed = whole.failed;
    if (!whole.failed) {
        watch_put_state(&room->rule->events, buffer_bytes(&whole), &shown);
    }
    struct tree *copy = tree_of_change(&rooms->join, &shown);
    buffer_free(&whole);
    buffer_free(&shown);
    return copy;
}

/* A state holds event members if it was written under other rules, or by a block without the
 * `event` line. False, having rendered nothing, if it holds none. */
static bool render_without_events(struct rooms *rooms, const struct room *room,
                                  const struct tree *tree)
{
    const struct pointer_list *events = &room->rule->events;
    struct buffer whole = {0};
    struct buffer shown = {0};
    bool has_events;
    if (object_open_stored(tree, &whole)) {
        has_events = watch_put_state(events, buffer_bytes(&whole), &shown);
        if (has_events && !shown.failed) {
            object_close(buffer_bytes(&shown), &rooms->payload);
        }
    } else if ((has_events = watch_hash(events, tree, &shown))) {
        struct tree *copy = copy_without_events(rooms, room, tree);
        if (copy) {
            tree_render(copy, rooms->config->max_state, &rooms->payload);
        }
        rooms->payload.failed |= !copy;
        tree_free(copy);
    }
    rooms->payload.failed |= whole.failed || shown.failed;
    buffer_free(&whole);
    buffer_free(&shown);
    return has_events;
}

uint64_t frame_render(struct rooms *rooms, const struct room *room, const struct tree *tree)
{
    buffer_rewind(&rooms->payload, 0);
    if (!room->rule || !room->rule->events.count || !render_without_events(rooms, room, tree)) {
        tree_render(tree, rooms->config->max_state, &rooms->payload);
    }
    /* The same bytes are a new frame if they are now to be retained. */
    bool is_followed = room->rule && room->rule->retain == RETAIN_FOLLOW && tree->header.retained;
    return rooms->payload.failed ? 0 : checksum(buffer_bytes(&rooms->payload), is_followed) | 1;
}

static bool publish(struct rooms *rooms, const struct room *room, uint64_t seq, bool retain)
{
    struct frame frame = {room->topic, buffer_bytes(&rooms->payload), seq, room->rule->qos, retain};
    bool published = rooms->outlet.publish(rooms->outlet.context, &frame);
    rooms->stats.frames += published;
    return published;
}

bool frame_publish(struct rooms *rooms, struct room *room, const struct tree *tree, uint64_t seq,
                   uint64_t hash)
{
    /* Only an empty retained frame clears what is retained from before. Under `retain false` that
     * takes a publisher's asking, as it costs older brokers memory for each topic. */
    bool is_empty = rooms->payload.size == 0;
    bool was_asked = tree->header.retained && tree->header.updated >= tree->top.cleared;
    bool clears = is_empty && (room->rule->retain != RETAIN_FALSE || was_asked);
    if (!publish(rooms, room, seq, clears || retains(room->rule, tree->header))) {
        return false;
    }
    if (room->due) {
        stats_note_lateness(&rooms->stats, rooms->now - room->due);
    }
    room->seq = is_empty ? 0 : seq;
    room->frame_hash = hash;
    room->restored = false;
    return true;
}

static struct tree *open_to_show(struct rooms *rooms, struct room *room)
{
    bool settled = !room->unsettled || presence_settle(rooms, room, NULL);
    return settled ? room_open(rooms, room, false) : NULL;
}

bool room_send_frame(struct rooms *rooms, struct room *room)
{
    const struct tree *tree = open_to_show(rooms, room);
    uint64_t hash = tree ? frame_render(rooms, room, tree) : 0;
    bool skip = room->rule->skip_unchanged && hash == room->frame_hash && !room_must_send(room);
    if (!hash || (!skip && !frame_publish(rooms, room, tree, room->seq + 1, hash))) {
        room_set_due(rooms, room, rooms->now + RETRY_DELAY);
        return false;
    }
    if (!skip) {
        room->last_frame = rooms->now;
        room_clear_must_send(room);
    }
    room->unsent = false;
    room_set_due(rooms, room, 0);
    record_status(rooms, room);
    return !skip;
}

void room_send_event(struct rooms *rooms, struct room *room, struct bytes event)
{
    struct tree *tree = open_to_show(rooms, room);
    struct tree *copy = tree ? copy_without_events(rooms, room, tree) : NULL;
    if (!copy) {
        return;
    }
    /* An event from another broker may be older than the state that it goes over. */
    struct change_reader reader = change_open(event);
    buffer_rewind(&rooms->scratch, 0);
    change_put_header(&rooms->scratch, (struct change_header){.newest = tree->header.newest + 1});
    buffer_put(&rooms->scratch, read_rest(&reader.in));

    if (!rooms->scratch.failed &&
        join_apply(&rooms->join, copy, buffer_bytes(&rooms->scratch), false, NULL)) {
        buffer_rewind(&rooms->payload, 0);
        tree_render(copy, rooms->config->max_state, &rooms->payload);
        if (!rooms->payload.failed) {
            publish(rooms, room, 0, false);
        }
    }
    tree_free(copy);
    room_put_off_expiry(rooms, room, reader.header.updated);
}
