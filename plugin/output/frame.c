#include "output/frame.h"

#include "base/checksum.h"
#include "room/event.h"
#include "room/flush.h"
#include "room/presence.h"
#include "state/object.h"
#include "state/render.h"

void frames_fini(struct frames *frames)
{
    buffer_free(&frames->payload);
}

static bool retains(const struct room_rule *rule, struct change_header header)
{
    return rule->retain == RETAIN_TRUE || (rule->retain == RETAIN_FOLLOW && header.retained);
}

bool room_is_retained(const struct room *room)
{
    return room_exists(room) && retains(room->rule, room->state.header);
}

/* `event` is a change to lay over the state, or empty. False when out of memory. */
static bool render(struct frames *frames, const struct room *room, const struct state *state,
                   struct bytes event)
{
    struct joiner *joiner = &frames->rooms->joiner;
    struct buffer *out = &frames->payload;
    struct state shown = state_copy(state);
    bool is_ready = (!event.size || state_open_object(joiner, &shown)) &&
                    (!room->rule || !room->rule->events.count ||
                     event_hide(joiner, &room->rule->events, &shown));
    if (is_ready && event.size) {
        /* It gets a new stamp: an event from another broker may be older than the state. */
        struct change_reader reader = change_open(event);
        buffer_rewind(out, 0);
        change_put_header(out, (struct change_header){.newest = shown.header.newest + 1});
        buffer_put(out, read_rest(&reader.in));
        is_ready = !out->failed && state_join(joiner, &shown, buffer_bytes(out), KEEP_TOMBSTONES);
    }
    buffer_rewind(out, 0);
    state_render(&shown, frames->rooms->config->max_state, out);
    state_clear(&shown);
    return is_ready && !out->failed;
}

uint64_t frame_render(struct frames *frames, const struct room *room, const struct state *state)
{
    /* The same bytes are a new frame if they are now to be retained. */
    bool is_followed = room->rule && room->rule->retain == RETAIN_FOLLOW && state->header.retained;
    return render(frames, room, state, bytes_of(""))
               ? checksum(buffer_bytes(&frames->payload), is_followed) | 1
               : 0;
}

static bool publish(struct frames *frames, struct room *room, uint64_t seq, bool retain)
{
    struct frame frame = {room->topic, buffer_bytes(&frames->payload), seq, room->rule->qos,
                          retain};
    bool published = frames->publisher.publish(frames->publisher.context, &frame);
    if (published) {
        frames->sent++;
        activity_count(&frames->rooms->activity, room, ACTIVITY_FRAME, frames->rooms->clock.now);
    }
    return published;
}

bool frame_publish(struct frames *frames, struct room *room, const struct state *state,
                   uint64_t seq, uint64_t hash)
{
    /* Only an empty retained frame clears what is retained from before. Under `retain false` that
     * takes a publisher's asking, as it costs older brokers memory for each topic. */
    struct change_header header = state->header;
    bool is_empty = frames->payload.size == 0;
    bool clears =
        is_empty && (room->rule->retain != RETAIN_FALSE ||
                     (header.retained && header.updated >= state_top(state).entry.cleared));
    if (!publish(frames, room, seq, clears || retains(room->rule, header))) {
        return false;
    }
    struct output *output = &room->output;
    if (output->due) {
        lateness_note(&frames->lateness, frames->rooms->clock.now - output->due);
    }
    output->seq = is_empty ? 0 : seq;
    output->frame_hash = hash;
    output->restored = false;
    return true;
}

static bool bring_up_to_date(struct rooms *rooms, struct room *room)
{
    return room->has_stale_presence ? presence_correct(rooms, room, NULL) : room_flush(rooms, room);
}

bool frame_send(struct frames *frames, struct room *room)
{
    struct rooms *rooms = frames->rooms;
    struct output *output = &room->output;
    uint64_t hash = bring_up_to_date(rooms, room) ? frame_render(frames, room, &room->state) : 0;
    bool skip = room->rule->skip_unchanged && hash == output->frame_hash && !room_must_send(room);
    if (!hash || (!skip && !frame_publish(frames, room, &room->state, output->seq + 1, hash))) {
        room_set_due(rooms, room, rooms->clock.now + RETRY_DELAY);
        return false;
    }
    if (!skip) {
        output->last_frame = rooms->clock.now;
        room_clear_must_send(room);
    }
    output->unsent = false;
    room_set_due(rooms, room, 0);
    record_status(&rooms->recorder, room);
    return !skip;
}

void frame_send_event(struct frames *frames, struct room *room, struct bytes event)
{
    if (bring_up_to_date(frames->rooms, room) && render(frames, room, &room->state, event)) {
        publish(frames, room, 0, false);
    }
}
