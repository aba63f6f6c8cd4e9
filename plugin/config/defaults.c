#include "config/defaults.h"

#include "fold/fold.h"

static const char *const built_in_pass_levels[] = {
    "set",          "get",       "cmnd",   "cmd",       "command", "rpc",    "request", "status",
    "availability", "available", "online", "connected", "lwt",     "$state", "bridge",  NULL,
};

static bool fold_suits(const struct fold *fold, enum option_need need)
{
    return (need == NEEDS_WRITING_FOLD && !fold->collects) ||
           (need == NEEDS_KEEPING_FOLD && fold->uses_keep);
}

static bool suits(const struct parsed_block *block, enum option_need need)
{
    bool has_passable_level = template_has_rest(block->filter) ||
                              (!block->state_topic && block->filter->capture_count > 1);
    return need == NEEDS_NOTHING || (need == NEEDS_PASSABLE_LEVEL && has_passable_level) ||
           (need == NEEDS_STATE_TOPIC && block->state_topic) || fold_suits(block->fold, need);
}

static bool reject_unsuited(const struct parsed_options *parsed, const struct parsed_block *block,
                            const struct setting *setting)
{
    enum option_need need = setting->option->need;
    if (need == NEEDS_PASSABLE_LEVEL || need == NEEDS_STATE_TOPIC) {
        return setting_reject(setting, parsed->problem, "needs %s",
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
    return setting_reject(setting, parsed->problem, "is for fold %s, but this block's fold is %s",
                          names.data, block->fold->name);
}

static bool apply_to_globals(struct parsed_options *parsed)
{
    bool has_redis = parsed->top.of[OPTION_REDIS] != NULL;
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        bool suited = options[id].need != NEEDS_REDIS || has_redis;
        if (!suited && parsed->top.of[id]) {
            return setting_reject(parsed->top.of[id], parsed->problem,
                                  "needs plugin_opt_redis URL");
        }
        if (suited && options[id].owner == OWNER_PLUGIN) {
            parsed->globals.of[id] = parsed_options_find(parsed, &parsed->top, id);
        }
    }
    return !has_redis || parsed->globals.of[OPTION_STORE] ||
           parsed_options_add(parsed, &parsed->globals, OPTION_STORE, "none");
}

/* Collects the room options that any of the room's blocks sets, and whether one is a `merge`. */
static bool gather_room(const struct parsed_options *parsed, const struct parsed_block *block,
                        struct scope *room, bool *has_merge)
{
    for (const struct parsed_block *other = block->first_of_room;
         other < parsed->blocks + parsed->block_count; other++) {
        if (other->first_of_room != block->first_of_room) {
            continue;
        }
        *has_merge |= other->fold->patches;
        for (enum option_id id = 0; id < OPTION_COUNT; id++) {
            struct setting *setting = other->written.of[id];
            if (!setting || options[id].owner != OWNER_ROOM) {
                continue;
            }
            if (room->of[id] && room->of[id]->number != setting->number) {
                struct text earlier = setting_cite(room->of[id]);
                return setting_reject(setting, parsed->problem,
                                      "disagrees with %s, which feeds the same room; set it once",
                                      earlier.data);
            }
            room->of[id] = setting;
        }
    }
    return true;
}

/* Appends a copy of `original` to the values of option `id`, which need not be the original's. */
static bool add_copy(struct parsed_options *parsed, struct scope *scope, enum option_id id,
                     const struct setting *original)
{
    struct setting **end = &scope->of[id];
    while (*end) {
        end = &(*end)->next;
    }
    *end = arena_alloc(parsed->arena, 1, sizeof *original);
    if (*end) {
        **end = *original;
        (*end)->option = &options[id];
        (*end)->next = NULL;
    }
    return *end != NULL;
}

static bool set_if_unset(struct parsed_options *parsed, struct scope *scope, enum option_id id,
                         const char *value)
{
    return scope->of[id] || parsed_options_add(parsed, scope, id, value);
}

static bool apply_delay(struct parsed_options *parsed, struct scope *effective,
                        const struct scope *room)
{
    const struct setting *delay = effective->of[OPTION_DELAY];
    const struct setting *interval = effective->of[OPTION_INTERVAL];
    if (delay && delay->number <= interval->number) {
        return true;
    }
    /* The delay defaults to the interval. An inherited one is cut to the room's own interval. */
    if (!delay || (!room->of[OPTION_DELAY] && room->of[OPTION_INTERVAL])) {
        effective->of[OPTION_DELAY] = NULL;
        return add_copy(parsed, effective, OPTION_DELAY, interval);
    }
    struct text limit = {0};
    setting_write(&limit, interval);
    return setting_reject(delay, parsed->problem, "longer than the interval; allowed: 0 to %s",
                          limit.data);
}

static bool apply_dependent_defaults(struct parsed_options *parsed, struct parsed_block *block,
                                     bool room_has_merge)
{
    struct scope *effective = &block->effective;
    if (!set_if_unset(parsed, effective, OPTION_FOLD, block->fold->name)) {
        return false;
    }
    if (block->fold->collects) {
        /* These take a crowd's input, so they get little space and leave creating rooms to the
         * host. */
        return set_if_unset(parsed, effective, OPTION_CREATE, room_has_merge ? "false" : "true") &&
               set_if_unset(parsed, effective, OPTION_MAX_UPDATE, "1K");
    }
    bool is_broad = template_has_rest(block->filter) && !block->state_topic && !block->field;
    return set_if_unset(parsed, effective, OPTION_CREATE, "true") &&
           set_if_unset(parsed, effective, OPTION_WORDS, is_broad ? "pass" : "fold") &&
           (effective->of[OPTION_MAX_UPDATE] ||
            add_copy(parsed, effective, OPTION_MAX_UPDATE, parsed->globals.of[OPTION_MAX_STATE]));
}

/* Adds the pass levels in `from`. A `none` among them first drops those that were inherited. */
static bool add_pass_levels(struct parsed_options *parsed, struct scope *effective,
                            const struct scope *from)
{
    const struct setting *first = from->of[OPTION_PASS_LEVEL];
    for (const struct setting *name = first; name; name = name->next) {
        if (name->off) {
            effective->of[OPTION_PASS_LEVEL] = NULL;
        }
    }
    bool ok = true;
    for (const struct setting *name = first; ok && name; name = name->next) {
        ok = name->off || add_copy(parsed, effective, OPTION_PASS_LEVEL, name);
    }
    return ok;
}

static bool apply_pass_levels(struct parsed_options *parsed, struct parsed_block *block)
{
    bool ok = true;
    for (const char *const *name = built_in_pass_levels; ok && *name && !block->state_topic;
         name++) {
        ok = parsed_options_add(parsed, &block->effective, OPTION_PASS_LEVEL, *name);
    }
    return ok && add_pass_levels(parsed, &block->effective, &parsed->top) &&
           add_pass_levels(parsed, &block->effective, &block->written);
}

static bool apply_to_block(struct parsed_options *parsed, struct parsed_block *block)
{
    struct scope room = {0};
    bool room_has_merge = false;
    if (!gather_room(parsed, block, &room, &room_has_merge)) {
        return false;
    }
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct scope *own = options[id].owner == OWNER_ROOM ? &room : &block->written;
        if (options[id].owner == OWNER_PLUGIN) {
            continue;
        }
        bool suited = suits(block, options[id].need);
        if (!suited && scope_values(own, id)) {
            return reject_unsuited(parsed, block, scope_values(own, id));
        }
        if (suited && !options[id].adds) {
            block->effective.of[id] = parsed_options_find(parsed, own, id);
        }
    }
    return apply_delay(parsed, &block->effective, &room) &&
           apply_dependent_defaults(parsed, block, room_has_merge) &&
           (!suits(block, NEEDS_PASSABLE_LEVEL) || apply_pass_levels(parsed, block));
}

bool defaults_apply(struct parsed_options *parsed)
{
    bool ok = apply_to_globals(parsed);
    for (size_t i = 0; ok && i < parsed->block_count; i++) {
        ok = apply_to_block(parsed, &parsed->blocks[i]);
    }
    return ok;
}
