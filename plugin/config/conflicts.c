#include "config/conflicts.h"

#include "config/match.h"
#include "fold/fold.h"

/* The setting in effect for this block, which a message then cites with this block's filter. */
static struct setting in_block(const struct parsed_block *block, enum option_id id)
{
    struct setting setting = *block->effective.of[id];
    setting.room = id == OPTION_ROOM ? NULL : block->effective.of[OPTION_ROOM];
    return setting;
}

/* Says: "`block`'s option: `relation` `other`'s option; `advice`". */
static _Noreturn void conflict(const struct parsed_block *block, enum option_id id,
                               const char *relation, const struct parsed_block *other,
                               enum option_id other_id, const char *advice)
{
    struct setting setting = in_block(block, id);
    struct setting other_setting = in_block(other, other_id);
    setting_reject(&setting, "%s %s; %s", relation, setting_cite(&other_setting).data, advice);
}

/* The option that gives the topics of the block's rooms. */
static enum option_id rooms_option(const struct parsed_block *block)
{
    return block->state_topic ? OPTION_STATE_TOPIC : OPTION_ROOM;
}

/* Whether every member that `field` can name is the presence field or lies inside it. As at run
 * time, a presence key such as `in-{1}` stands for every key that starts with `in-`. */
static bool surely_within_presence(const struct template *field, const struct template *presence)
{
    for (size_t i = 0; i < presence->count && i <= presence->rest; i++) {
        if (i >= field->rest) {
            return false;
        }
        struct bytes key = field->levels[i].pieces[0].text;
        struct bytes wanted = presence->levels[i].pieces[0].text;
        if (presence->levels[i].capture_count) {
            key.size = key.size < wanted.size ? key.size : wanted.size;
        } else if (field->levels[i].capture_count) {
            return false;
        }
        if (!bytes_equal(key, wanted)) {
            return false;
        }
    }
    return true;
}

/* Whether the two can be one member, or one can lie inside the other. */
static bool paths_can_meet(const struct template *a, const struct template *b)
{
    for (size_t i = 0; i < a->rest && i < b->rest; i++) {
        if (!levels_overlap(&a->levels[i], &b->levels[i])) {
            return false;
        }
    }
    return true;
}

/* Whether `block` would destroy what `other` collects, where no run-time check would stop it. */
static bool overwrites_collection(const struct parsed_block *block,
                                  const struct parsed_block *other)
{
    if (!block->fold->collects || !other->fold->collects ||
        !paths_can_meet(block->field, other->field)) {
        return false;
    }
    if (block->field->count == other->field->count) {
        return block->fold->collects != other->fold->collects && !block->fold->follows_clients &&
               !other->fold->follows_clients;
    }
    return block->field->count < other->field->count && !block->fold->follows_clients;
}

/* Checks that `block` cannot destroy the field of `other`, which feeds the same room. */
static void check_fields(const struct parsed_block *block, const struct parsed_block *other)
{
    if (!block->field && other->field && !block->fold->patches) {
        conflict(block, OPTION_FOLD, "replaces the whole state, and so would wipe", other,
                 OPTION_FIELD, "give it a plugin_opt_field too");
    }
    if (!block->field || !other->field) {
        return;
    }
    bool shares_field = block->fold->collects == other->fold->collects &&
                        block->field->count == other->field->count;
    if (other->fold->follows_clients && !shares_field &&
        surely_within_presence(block->field, other->field)) {
        conflict(block, OPTION_FIELD, "is on or under the presence", other, OPTION_FIELD,
                 "no other block may write there, so choose another field");
    }
    if (overwrites_collection(block, other)) {
        conflict(block, OPTION_FIELD, "can overwrite what is collected in", other, OPTION_FIELD,
                 "give each its own member, neither inside the other");
    }
}

static void check_pair(const struct parsed_block *earlier, const struct parsed_block *block)
{
    if (filter_covers(earlier->filter, block->filter)) {
        conflict(block, OPTION_ROOM, "gets no topic, as all match the earlier", earlier,
                 OPTION_ROOM, "put the narrower filter first, or remove one");
    }
    if (earlier->first_of_room == block->first_of_room) {
        check_fields(block, earlier);
        check_fields(earlier, block);
        return;
    }
    /* Without state topics, the first block that matches is the only one to feed a room. */
    if ((earlier->state_topic || block->state_topic) &&
        templates_overlap(parsed_block_rooms(earlier), parsed_block_rooms(block))) {
        conflict(block, rooms_option(block), "can name the same room as", earlier,
                 rooms_option(earlier),
                 "give both one state_topic, or ones that differ in a literal level");
    }
}

void conflicts_check(const struct parsed_options *parsed)
{
    for (size_t i = 0; i < parsed->block_count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++) {
            check_pair(&parsed->blocks[earlier], &parsed->blocks[i]);
        }
    }
}
