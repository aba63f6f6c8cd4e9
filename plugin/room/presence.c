#include "room/presence.h"

#include "fold/collect.h"
#include "room/flush.h"
#include "room/match.h"

struct correction {
    struct rooms *rooms;
    struct room *room;
    stamp now;
    struct buffer keys; /* of the member that is being visited */
    struct buffer change;
    bool stops_at_occupied; /* it only wants to know whether anyone is left */
};

/* What is at and under a member, once it is corrected. */
struct finding {
    bool is_changed;
    bool is_occupied; /* by someone present, or by anything that is no presence */
    stamp newest;
};

static uint64_t true_headcount(struct correction *correction, const struct node *node,
                               const struct entry *share, size_t depth)
{
    struct rooms *rooms = correction->rooms;
    struct author author = {share_id_of(share->key).run_id, 0};
    if (author.run_id != rooms->identity.author.run_id) {
        bool is_alive = rooms->is_alive && rooms->is_alive(rooms->is_alive_context, author.run_id);
        return is_alive ? share_number(share->value) : 0;
    }
    struct node own;
    node_find_share(node, SHARE_HEADCOUNT, author, &own);
    const struct presence_group *group = group_find(
        &rooms->clients, correction->room, (struct field){buffer_bytes(&correction->keys), depth});
    correction->change.failed |= rooms->clients.key.failed;
    return group && bytes_equal(own.entry.key, share->key) ? group->count : 0;
}

static void correct_shares(struct correction *correction, const struct node *node, size_t depth,
                           struct finding *finding)
{
    struct cursor cursor;
    cursor_open(&cursor, node->children);
    for (struct node share; cursor_next_share(&cursor, SHARE_HEADCOUNT, &share);) {
        uint64_t headcount = true_headcount(correction, node, &share.entry, depth);
        finding->is_occupied |= headcount > 0;
        finding->newest = later(finding->newest, share.entry.value_at);
        if (headcount != share_number(share.entry.value)) {
            char value[VARINT_MAX];
            share.entry.value = bytes_between(value, varint_write(value, headcount));
            share.entry.value_at = correction->now;
            change_put_entry(&correction->change, correction->now, &share.entry);
            finding->is_changed = true;
        }
    }
}

bool presence_is_in(const struct state *state)
{
    return state_summary(state)->kinds & 1U << SHARE_HEADCOUNT;
}

static bool is_more_than_tombstones(const struct summary *summary)
{
    return summary->nodes > summary->tombstones;
}

static struct finding correct(struct correction *correction, const struct node *node, size_t depth,
                              struct bytes only);

/* `only` has the keys of the one way down to take, or none for all. */
static void correct_members(struct correction *correction, const struct node *node, size_t depth,
                            struct bytes only, struct finding *finding)
{
    struct reader path = reader_of(only);
    bool is_one = path.left > 0;
    struct cursor cursor;
    cursor_open_at(&cursor, node->children, is_one ? read_sized(&path) : bytes_of(""));
    struct bytes rest = read_rest(&path);
    size_t keys_size = correction->keys.size;
    for (struct node member; cursor_next_in(&cursor, is_more_than_tombstones, &member);) {
        /* A topic's own value has the topic's field. */
        bool is_own_value = node_is_own_value(&member);
        if (!is_own_value) {
            buffer_put_sized(&correction->keys, member.entry.key);
        }
        correction->change.failed |= correction->keys.failed;
        if (correction->change.failed) {
            return;
        }
        struct finding below = correct(correction, &member, depth + !is_own_value, rest);
        correction->keys.size = keys_size;
        finding->is_changed |= below.is_changed;
        finding->is_occupied |= below.is_occupied;
        finding->newest = later(finding->newest, below.newest);
        if (is_one || (finding->is_occupied && correction->stops_at_occupied)) {
            return;
        }
    }
}

/* Appends an entry for the node, if anything at or under it is to change. */
static struct finding correct(struct correction *correction, const struct node *node, size_t depth,
                              struct bytes only)
{
    struct finding finding = {
        .is_occupied = node->kind ? node->kind != SHARE_HEADCOUNT : node->entry.value_at != 0,
        .newest = later(node->entry.value_at, node->entry.object_at),
    };
    if (finding.is_occupied || (!node->entry.has_children && !node->entry.object_at)) {
        return finding;
    }
    const struct room_rule *rule = correction->room->rule;
    struct field field = {buffer_bytes(&correction->keys), depth};
    bool is_captured = rule && match_is_captured(&rule->presence_fields, field);
    struct buffer *out = &correction->change;
    size_t start = out->size;
    struct entry entry = {.key = node->entry.key, .has_children = true};
    change_put_entry(out, correction->now, &entry);
    if (node->kind) {
        correct_shares(correction, node, depth, &finding);
    } else {
        correct_members(correction, node, depth, only, &finding);
        if (is_captured && only.size && !finding.is_occupied) {
            correction->stops_at_occupied = true;
            correct_members(correction, node, depth, bytes_of(""), &finding);
        }
    }
    change_put_end(out);
    /* Captured names come and go without end, so they must not stay as zeros. This clears only what
     * is known. */
    if (is_captured && !finding.is_occupied && finding.newest) {
        out->size = start;
        change_put_entry(out, correction->now,
                         &(struct entry){.key = entry.key, .cleared = finding.newest + 1});
        finding.is_changed = true;
    }
    out->size = finding.is_changed ? out->size : start;
    return finding;
}

static bool correct_state(struct rooms *rooms, struct room *room, struct bytes only, bool *changed)
{
    struct correction correction = {.rooms = rooms, .room = room, .now = hlc_next(&rooms->clock)};
    struct node top = state_top(&room->state);
    change_put_header(&correction.change, (struct change_header){.newest = correction.now});
    bool is_changed = correct(&correction, &top, 0, only).is_changed;
    bool done =
        !correction.change.failed &&
        (!is_changed || room_join(rooms, room, buffer_bytes(&correction.change), true, NULL));
    *changed |= is_changed;
    buffer_free(&correction.keys);
    buffer_free(&correction.change);
    return done;
}

/* Writes our shares again where another broker deleted the member without knowing of them. */
static bool restore_shares(struct rooms *rooms, struct room *room, bool *changed)
{
    struct author author = rooms->identity.author;
    const struct presence_group *group;
    LIST_FOREACH (group, &room->groups, of_room) {
        struct node holder = collect_find(&room->state, group_field(group));
        struct node own;
        if (node_find_share(&holder, SHARE_HEADCOUNT, (struct author){author.run_id, 0}, &own)) {
            continue;
        }
        char value[VARINT_MAX];
        struct pending_contribution item = {
            .contribution = {hlc_next(&rooms->clock),
                             bytes_between(value, varint_write(value, group->count))},
            .block = group->block,
            .field = group_field(group)};
        if (!room_append(rooms, room, PENDING_ALONE, bytes_of(""), &item)) {
            return false;
        }
        room_note_write(rooms, room, (struct change_header){.newest = item.contribution.at}, true);
        *changed = true;
    }
    return room_flush(rooms, room);
}

bool presence_correct(struct rooms *rooms, struct room *room, bool *changed)
{
    bool is_changed = false;
    bool has_fields = room->rule && room->rule->presence_fields.count;
    bool done = room_flush(rooms, room) &&
                (!rooms->has_peers || restore_shares(rooms, room, &is_changed)) &&
                ((!has_fields && !presence_is_in(&room->state)) ||
                 correct_state(rooms, room, bytes_of(""), &is_changed));
    room->has_stale_presence = !done;
    if (changed) {
        *changed = is_changed;
    }
    return done;
}

bool presence_correct_at(struct rooms *rooms, struct room *room, struct field field)
{
    bool changed = false;
    return room_flush(rooms, room) && correct_state(rooms, room, field.keys, &changed);
}
