/* Pairs of blocks that contradict each other. */
#include "config/draft.h"

#include "config/match.h"
#include "folds/fold.h"

/* An option as it holds for this block, even if it came from the defaults. */
static struct setting in_block(const struct draft_block *block, enum option_id id)
{
    struct setting setting = *block->settled.of[id];
    setting.room = id == OPTION_ROOM ? NULL : block->settled.of[OPTION_ROOM];
    return setting;
}

/* Says: "`block`'s option: `relation` `other`'s option; `advice`". */
static bool conflict(struct problem *problem, const struct draft_block *block, enum option_id id,
                     const char *relation, const struct draft_block *other, enum option_id other_id,
                     const char *advice)
{
    struct setting setting = in_block(block, id);
    struct setting other_setting = in_block(other, other_id);
    struct text cited = setting_cite(&other_setting);
    return setting_reject(&setting, problem, "%s %s; %s", relation, cited.data, advice);
}

static enum option_id names_its_rooms(const struct draft_block *block)
{
    return block->state_topic ? OPTION_STATE_TOPIC : OPTION_ROOM;
}

/* Judged as at run time, where a presence field's key counts only up to its first capture. */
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
static bool upsets_collection(const struct draft_block *block, const struct draft_block *other)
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

/* What `block` does to `other`, which feeds the same room. */
static bool check_fields(const struct draft_block *block, const struct draft_block *other,
                         struct problem *problem)
{
    if (!other->field) {
        return true;
    }
    if (!block->field) {
        return block->fold->patches ||
               conflict(problem, block, OPTION_FOLD, "replaces the whole state, and so would wipe",
                        other, OPTION_FIELD, "give it a plugin_opt_field too");
    }
    bool shares_field = block->fold->collects == other->fold->collects &&
                        block->field->count == other->field->count;
    if (other->fold->follows_clients && !shares_field &&
        surely_within_presence(block->field, other->field)) {
        return conflict(problem, block, OPTION_FIELD, "is on or under the presence", other,
                        OPTION_FIELD, "no other block may write there, so choose another field");
    }
    return !upsets_collection(block, other) ||
           conflict(problem, block, OPTION_FIELD, "can overwrite what is collected in", other,
                    OPTION_FIELD, "give each its own member, neither inside the other");
}

static bool check_pair(const struct draft_block *earlier, const struct draft_block *block,
                       struct problem *problem)
{
    if (filter_covers(earlier->filter, block->filter)) {
        return conflict(problem, block, OPTION_ROOM, "gets no topic, as all match the earlier",
                        earlier, OPTION_ROOM, "put the narrower filter first, or remove one");
    }
    if (earlier->first_of_room == block->first_of_room) {
        return check_fields(block, earlier, problem) && check_fields(earlier, block, problem);
    }
    /* Without state topics, the first block that matches is the only one to feed a room. */
    if ((earlier->state_topic || block->state_topic) &&
        templates_overlap(draft_rooms(earlier), draft_rooms(block))) {
        return conflict(problem, block, names_its_rooms(block), "can name the same room as",
                        earlier, names_its_rooms(earlier),
                        "give both one state_topic, or ones that differ in a literal level");
    }
    return true;
}

bool conflicts_check(const struct draft *draft)
{
    for (size_t i = 0; i < draft->block_count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (!check_pair(&draft->blocks[earlier], &draft->blocks[i], draft->problem)) {
                return false;
            }
        }
    }
    return true;
}
