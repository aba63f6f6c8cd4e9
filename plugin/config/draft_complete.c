/* What holds for each block: its own options, then its room's, then the defaults that suit it. */
#include "config/draft.h"

#include "config/match.h"
#include "folds/fold.h"

static const char *const built_in_pass_levels[] = {
    "set",          "get",       "cmnd",   "cmd",       "command", "rpc",    "request", "status",
    "availability", "available", "online", "connected", "lwt",     "$state", "bridge",  NULL,
};

static struct setting *own_or_default(const struct draft *draft, const struct scope *own,
                                      enum option_id id)
{
    return own->of[id]         ? own->of[id]
           : draft->top.of[id] ? draft->top.of[id]
                               : draft->built_in.of[id];
}

static bool fold_suits(const struct fold *fold, enum option_need need)
{
    return (need == NEEDS_WRITING_FOLD && !fold->collects) ||
           (need == NEEDS_KEEPING_FOLD && fold->uses_keep);
}

static bool suits(const struct draft_block *block, enum option_need need)
{
    bool has_passable_level = template_has_rest(block->filter) ||
                              (!block->state_topic && block->filter->capture_count > 1);
    return need == NEEDS_NOTHING || (need == NEEDS_PASSABLE_LEVEL && has_passable_level) ||
           (need == NEEDS_STATE_TOPIC && block->state_topic) || fold_suits(block->fold, need);
}

static bool reject_unsuited(const struct draft *draft, const struct draft_block *block,
                            const struct setting *setting)
{
    enum option_need need = setting->option->need;
    if (need == NEEDS_PASSABLE_LEVEL || need == NEEDS_STATE_TOPIC) {
        return setting_reject(setting, draft->problem, "needs %s",
                              need == NEEDS_PASSABLE_LEVEL
                                  ? "a room filter that ends in #, or one with a second + and no "
                                    "plugin_opt_state_topic"
                                  : "a plugin_opt_state_topic in its block");
    }
    struct text names = {0};
    for (const struct fold *const *fold = folds; *fold; fold++) {
        if (fold_suits(*fold, need)) {
            text_add(&names, "%s%s", names.size ? " or " : "", (*fold)->name);
        }
    }
    return setting_reject(setting, draft->problem, "is for fold %s, but this block's fold is %s",
                          names.data, block->fold->name);
}

static bool complete_globals(struct draft *draft)
{
    bool has_redis = draft->top.of[OPTION_REDIS] != NULL;
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        bool suited = options[id].need != NEEDS_REDIS || has_redis;
        if (!suited && draft->top.of[id]) {
            return setting_reject(draft->top.of[id], draft->problem, "needs plugin_opt_redis URL");
        }
        if (suited && options[id].owner == OWNER_PLUGIN) {
            draft->globals.of[id] = own_or_default(draft, &draft->top, id);
        }
    }
    return !has_redis || draft->globals.of[OPTION_STORE] ||
           draft_add(draft, &draft->globals, OPTION_STORE, "none");
}

/* A default is parsed anew for each block, since its captures are that block's wildcards. */
static bool parse_template(struct draft *draft, const struct draft_block *block, enum option_id id,
                           enum template_syntax syntax, struct template **template)
{
    if (!own_or_default(draft, &block->written, id)) {
        return true;
    }
    struct setting setting = *own_or_default(draft, &block->written, id);
    const char *mistake =
        template_parse(draft->arena, setting.text, syntax, block->filter, template);
    if (!mistake && syntax == SYNTAX_TOPIC) {
        mistake = (*template)->levels[0].capture_count     ? "has a capture in its first level"
                  : template_starts_with_dollar(*template) ? "starts with $"
                                                           : NULL;
    }
    setting.room = id == OPTION_ROOM ? NULL : block->written.of[OPTION_ROOM];
    return !mistake || setting_reject_value(&setting, draft->problem, mistake);
}

static bool parse_block(struct draft *draft, struct draft_block *block)
{
    const struct setting *fold = own_or_default(draft, &block->written, OPTION_FOLD);
    block->fold = folds[fold ? fold->number : 0];
    if (!parse_template(draft, block, OPTION_ROOM, SYNTAX_FILTER, &block->filter) ||
        !parse_template(draft, block, OPTION_STATE_TOPIC, SYNTAX_TOPIC, &block->state_topic) ||
        !parse_template(draft, block, OPTION_FIELD, SYNTAX_POINTER, &block->field)) {
        return false;
    }
    if (template_starts_with_dollar(draft_rooms(block))) {
        return setting_reject(block->written.of[OPTION_ROOM], draft->problem,
                              "a room's topic never starts with $; add a plugin_opt_state_topic");
    }
    if (fold && block->fold->collects && !block->field) {
        struct setting cited = *fold;
        cited.room = block->written.of[OPTION_ROOM];
        return setting_reject(&cited, draft->problem, "needs a plugin_opt_field, such as /%s",
                              block->fold->name);
    }
    return true;
}

/* `live/{1}` is one room whichever wildcard fills it; but the filters `a/+` and `a/#` differ. */
static bool same_room(const struct draft_block *a, const struct draft_block *b)
{
    return templates_alike(draft_rooms(a), draft_rooms(b)) &&
           ((a->state_topic && b->state_topic) || draft_rooms(a)->rest == draft_rooms(b)->rest);
}

static void find_room(const struct draft *draft, struct draft_block *block)
{
    const struct draft_block *other = draft->blocks;
    while (!same_room(other, block)) {
        other++;
    }
    block->first_of_room = other == block ? block : other->first_of_room;
}

/* Gathers the options that any block of the room has set for all of them. */
static bool gather_room(const struct draft *draft, const struct draft_block *block,
                        struct scope *room, bool *is_patched)
{
    for (const struct draft_block *other = block->first_of_room;
         other < draft->blocks + draft->block_count; other++) {
        if (other->first_of_room != block->first_of_room) {
            continue;
        }
        *is_patched |= other->fold->patches;
        for (enum option_id id = 0; id < OPTION_COUNT; id++) {
            struct setting *setting = other->written.of[id];
            if (!setting || options[id].owner != OWNER_ROOM) {
                continue;
            }
            if (room->of[id] && room->of[id]->number != setting->number) {
                struct text earlier = setting_cite(room->of[id]);
                return setting_reject(setting, draft->problem,
                                      "disagrees with %s, which feeds the same room; set it once",
                                      earlier.data);
            }
            room->of[id] = setting;
        }
    }
    return true;
}

/* Gives an option the value of another. */
static bool settle_as(struct draft *draft, struct scope *scope, enum option_id id,
                      const struct setting *model)
{
    scope->of[id] = arena_alloc(draft->arena, 1, sizeof *model);
    if (scope->of[id]) {
        *scope->of[id] = *model;
        scope->of[id]->option = &options[id];
    }
    return scope->of[id] != NULL;
}

static bool settle_delay(struct draft *draft, struct scope *settled, const struct scope *room)
{
    const struct setting *delay = settled->of[OPTION_DELAY];
    const struct setting *interval = settled->of[OPTION_INTERVAL];
    if (delay && delay->number <= interval->number) {
        return true;
    }
    /* A default delay gives way to a room's own, shorter interval. */
    if (!delay || (!room->of[OPTION_DELAY] && room->of[OPTION_INTERVAL])) {
        return settle_as(draft, settled, OPTION_DELAY, interval);
    }
    struct text limit = {0};
    setting_write(&limit, interval);
    return setting_reject(delay, draft->problem, "longer than the interval; allowed: 0 to %s",
                          limit.data);
}

/* The defaults that depend on other options. */
static bool settle_the_rest(struct draft *draft, struct draft_block *block, bool room_is_patched)
{
    struct scope *settled = &block->settled;
    bool collects = block->fold->collects != NULL;
    bool ok = settled->of[OPTION_FOLD] || draft_add(draft, settled, OPTION_FOLD, block->fold->name);
    if (ok && !settled->of[OPTION_CREATE]) {
        ok = draft_add(draft, settled, OPTION_CREATE,
                       collects && room_is_patched ? "false" : "true");
    }
    if (ok && !settled->of[OPTION_MAX_UPDATE]) {
        ok = collects ? draft_add(draft, settled, OPTION_MAX_UPDATE, "1K")
                      : settle_as(draft, settled, OPTION_MAX_UPDATE,
                                  draft->globals.of[OPTION_MAX_STATE]);
    }
    if (ok && !settled->of[OPTION_WORDS] && !collects) {
        bool is_broad = template_has_rest(block->filter) && !block->state_topic && !block->field;
        ok = draft_add(draft, settled, OPTION_WORDS, is_broad ? "pass" : "fold");
    }
    return ok;
}

static bool draft_append_copy(struct draft *draft, struct setting **list,
                              const struct setting *model)
{
    while (*list) {
        list = &(*list)->next;
    }
    *list = arena_alloc(draft->arena, 1, sizeof *model);
    if (*list) {
        **list = *model;
        (*list)->next = NULL;
    }
    return *list != NULL;
}

/* The built-in names, then the defaults', then the block's own. `none` drops the earlier ones. */
static bool gather_pass_levels(struct draft *draft, struct draft_block *block)
{
    struct setting **all = &block->settled.of[OPTION_PASS_LEVEL];
    bool ok = true;
    *all = NULL;
    for (const char *const *name = built_in_pass_levels; ok && *name && !block->state_topic;
         name++) {
        ok = draft_add(draft, &block->settled, OPTION_PASS_LEVEL, *name);
    }
    const struct scope *scopes[] = {&draft->top, &block->written};
    for (size_t i = 0; i < 2; i++) {
        for (const struct setting *name = scopes[i]->of[OPTION_PASS_LEVEL]; ok && name;
             name = name->next) {
            if (name->off) {
                *all = NULL;
            } else {
                ok = draft_append_copy(draft, all, name);
            }
        }
    }
    return ok;
}

static bool settle_block(struct draft *draft, struct draft_block *block)
{
    struct scope room = {0};
    bool room_is_patched = false;
    if (!gather_room(draft, block, &room, &room_is_patched)) {
        return false;
    }
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct scope *own = options[id].owner == OWNER_ROOM ? &room : &block->written;
        if (options[id].owner == OWNER_PLUGIN) {
            continue;
        }
        if (suits(block, options[id].need)) {
            block->settled.of[id] = own_or_default(draft, own, id);
        } else if (scope_values(own, id)) {
            return reject_unsuited(draft, block, scope_values(own, id));
        }
    }
    return settle_delay(draft, &block->settled, &room) &&
           settle_the_rest(draft, block, room_is_patched) &&
           (!suits(block, NEEDS_PASSABLE_LEVEL) || gather_pass_levels(draft, block));
}

bool draft_complete(struct draft *draft)
{
    bool ok = complete_globals(draft);
    for (size_t i = 0; ok && i < draft->block_count; i++) {
        ok = parse_block(draft, &draft->blocks[i]);
        if (ok) {
            find_room(draft, &draft->blocks[i]);
        }
    }
    for (size_t i = 0; ok && i < draft->block_count; i++) {
        ok = settle_block(draft, &draft->blocks[i]);
    }
    return ok;
}
