#include "room/urgency.h"

#include "base/word.h"
#include "room/match.h"
#include "state/object.h"
#include "json/string.h"

static bool is_boolean_or_word(struct bytes value)
{
    char text[LONGEST_WORD * sizeof "\\u0041"];
    if (value.size < 2 || value.size > sizeof text || value.data[0] != '"') {
        return bytes_equal(value, bytes_of("true")) || bytes_equal(value, bytes_of("false"));
    }
    struct bytes inside = {value.data + 1, value.size - 2};
    return is_word(bytes_between(text, json_unescape(text, inside)));
}

/* Whether the entries that come next give a member of `parent` a new boolean or word. */
static bool change_a_word(struct change_reader *reader, const struct node *parent)
{
    for (struct entry entry; change_read_entry(reader, &entry);) {
        if (!entry.has_children && !is_boolean_or_word(entry.value)) {
            continue;
        }
        struct node old = {0};
        if (node_is_object(parent)) {
            node_find(parent, entry.key, &old);
        }
        if (entry.has_children ? change_a_word(reader, &old)
                               : old.kind || !bytes_equal(old.entry.value, entry.value)) {
            return true;
        }
    }
    return false;
}

static bool changes_a_word(struct bytes change, const struct state *state)
{
    struct change_reader reader = change_open(change);
    struct node old = state_top(state);
    struct entry top = {0};
    change_read_entry(&reader, &top);
    if (top.has_children) {
        return change_a_word(&reader, &old);
    }
    struct buffer members = {0};
    bool changes = object_open(top.value, reader.header, &members)
                       ? changes_a_word(buffer_bytes(&members), state)
                       : members.failed;
    buffer_free(&members);
    return changes;
}

bool urgency_is_possible(const struct block *block, struct bytes change)
{
    if (!block->urgent_words && !block->urgent.count) {
        return false;
    }
    struct change_reader reader = change_open(change);
    struct entry top = {0};
    change_read_entry(&reader, &top);
    return !top.has_children || match_change(&block->urgent, change) ||
           (block->urgent_words && changes_a_word(change, &(struct state){0}));
}

bool urgency_is_real(struct joiner *joiner, const struct block *block, struct bytes change,
                     const struct state *before, const struct state *after)
{
    struct state states[] = {state_copy(before), state_copy(after)};
    struct buffer shown[2] = {0};
    bool is_urgent = !state_open_object(joiner, &states[0]) ||
                     (block->urgent_words && changes_a_word(change, &states[0]));
    if (!is_urgent && block->urgent.count) {
        is_urgent = !state_open_object(joiner, &states[1]);
        match_put_shown(&block->urgent, &states[0], &shown[0]);
        match_put_shown(&block->urgent, &states[1], &shown[1]);
        is_urgent |= shown[0].failed || shown[1].failed ||
                     !bytes_equal(buffer_bytes(&shown[0]), buffer_bytes(&shown[1]));
    }
    for (size_t i = 0; i < 2; i++) {
        state_clear(&states[i]);
        buffer_free(&shown[i]);
    }
    return is_urgent;
}
