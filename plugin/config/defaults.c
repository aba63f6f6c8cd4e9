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

static _Noreturn void reject_unsuited(const struct parsed_block *block,
                                      const struct setting *setting)
{
    enum option_need need = setting->option->need;
    if (need == NEEDS_PASSABLE_LEVEL) {
        setting_reject(setting, "needs a room filter that ends in #, or one with a second + and no "
                                "plugin_opt_state_topic");
    }
    if (need == NEEDS_STATE_TOPIC) {
        setting_reject(setting, "needs a plugin_opt_state_topic in its block");
    }
    struct text names = {0};
    for (const struct fold *const *fold = folds; *fold; fold++) {
        if (fold_suits(*fold, need)) {
            text_add(&names, "%s%s", names.size ? " or " : "", (*fold)->name);
        }
    }
    setting_reject(setting, "is for fold %s, but this block's fold is %s", names.data,
                   block->fold->name);
}

static void set_if_unset(struct parsed_options *parsed, struct scope *scope, enum option_id id,
                         const char *value)
{
    if (!scope->of[id]) {
        parsed_options_add(parsed, scope, id, value);
    }
}

static void apply_to_globals(struct parsed_options *parsed)
{
    bool has_redis = parsed->top.of[OPTION_REDIS] != NULL;
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        bool suited = options[id].need != NEEDS_REDIS || has_redis;
        if (!suited && parsed->top.of[id]) {
            setting_reject(parsed->top.of[id], "needs plugin_opt_redis URL");
        }
        if (suited && options[id].owner == OWNER_PLUGIN) {
            parsed->globals.of[id] = parsed_options_find(parsed, &parsed->top, id);
        }
    }
    if (has_redis) {
        set_if_unset(parsed, &parsed->globals, OPTION_STORE, "none");
    }
}

/* Collects the room options that any of the room's blocks sets. Returns whether one is a `merge`.
 */
static bool gather_room(const struct parsed_options *parsed, const struct parsed_block *block,
                        struct scope *room)
{
    bool has_merge = false;
    for (const struct parsed_block *other = block->first_of_room;
         other < parsed->blocks + parsed->block_count; other++) {
        if (other->first_of_room != block->first_of_room) {
            continue;
        }
        has_merge |= other->fold->patches;
        for (enum option_id id = 0; id < OPTION_COUNT; id++) {
            struct setting *setting = other->written.of[id];
            if (!setting || options[id].owner != OWNER_ROOM) {
                continue;
            }
            if (room->of[id] && room->of[id]->number != setting->number) {
                setting_reject(setting, "disagrees with %s, which feeds the same room; set it once",
                               setting_cite(room->of[id]).data);
            }
            room->of[id] = setting;
        }
    }
    return has_merge;
}

/* Copies `original` to `*place`, as a value of option `id`. Returns the place for the next value.
 */
static struct setting **copy_to(struct setting **place, enum option_id id,
                                const struct setting *original)
{
    *place = arena_alloc(original->arena, 1, sizeof *original);
    **place = *original;
    (*place)->option = &options[id];
    (*place)->next = NULL;
    return &(*place)->next;
}

static void apply_delay(struct scope *effective, const struct scope *room)
{
    const struct setting *delay = effective->of[OPTION_DELAY];
    const struct setting *interval = effective->of[OPTION_INTERVAL];
    if (delay && delay->number <= interval->number) {
        return;
    }
    /* The delay defaults to the interval. An inherited one is cut to the room's own interval. */
    if (delay && (room->of[OPTION_DELAY] || !room->of[OPTION_INTERVAL])) {
        struct text limit = {0};
        setting_write(&limit, interval);
        setting_reject(delay, "longer than the interval; allowed: 0 to %s", limit.data);
    }
    copy_to(&effective->of[OPTION_DELAY], OPTION_DELAY, interval);
}

static void apply_dependent_defaults(struct parsed_options *parsed, struct parsed_block *block,
                                     bool room_has_merge)
{
    struct scope *effective = &block->effective;
    bool collects = block->fold->collects;
    bool is_broad = template_has_rest(block->filter) && !block->state_topic && !block->field;
    set_if_unset(parsed, effective, OPTION_FOLD, block->fold->name);
    /* Folds that collect take input from an audience, so they get little space, and leave creating
     * rooms to the `merge` block that the host writes to. */
    set_if_unset(parsed, effective, OPTION_CREATE, collects && room_has_merge ? "false" : "true");
    if (collects) {
        set_if_unset(parsed, effective, OPTION_MAX_UPDATE, "1K");
    } else {
        set_if_unset(parsed, effective, OPTION_WORDS, is_broad ? "pass" : "fold");
    }
    if (!effective->of[OPTION_MAX_UPDATE]) {
        copy_to(&effective->of[OPTION_MAX_UPDATE], OPTION_MAX_UPDATE,
                parsed->globals.of[OPTION_MAX_STATE]);
    }
}

/* Adds `lines` to the inherited pass levels. A `none` among them first drops those. */
static void add_pass_levels(struct setting **levels, const struct setting *lines)
{
    for (const struct setting *name = lines; name; name = name->next) {
        *levels = name->off ? NULL : *levels;
    }
    while (*levels) {
        levels = &(*levels)->next;
    }
    for (const struct setting *name = lines; name; name = name->next) {
        levels = name->off ? levels : copy_to(levels, OPTION_PASS_LEVEL, name);
    }
}

static void apply_pass_levels(struct parsed_options *parsed, struct parsed_block *block)
{
    for (const char *const *name = built_in_pass_levels; *name && !block->state_topic; name++) {
        parsed_options_add(parsed, &block->effective, OPTION_PASS_LEVEL, *name);
    }
    add_pass_levels(&block->effective.of[OPTION_PASS_LEVEL], parsed->top.of[OPTION_PASS_LEVEL]);
    add_pass_levels(&block->effective.of[OPTION_PASS_LEVEL], block->written.of[OPTION_PASS_LEVEL]);
}

static void apply_to_block(struct parsed_options *parsed, struct parsed_block *block)
{
    struct scope room = {0};
    bool room_has_merge = gather_room(parsed, block, &room);
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct scope *own = options[id].owner == OWNER_ROOM ? &room : &block->written;
        if (options[id].owner == OWNER_PLUGIN) {
            continue;
        }
        bool suited = suits(block, options[id].need);
        /* Turning an option off suits every block. */
        for (const struct setting *setting = own->of[id]; setting; setting = setting->next) {
            if (!suited && !setting->off) {
                reject_unsuited(block, setting);
            }
        }
        if (suited && !options[id].adds) {
            block->effective.of[id] = parsed_options_find(parsed, own, id);
        }
    }
    apply_delay(&block->effective, &room);
    apply_dependent_defaults(parsed, block, room_has_merge);
    if (suits(block, NEEDS_PASSABLE_LEVEL)) {
        apply_pass_levels(parsed, block);
    }
}

void defaults_apply(struct parsed_options *parsed)
{
    apply_to_globals(parsed);
    for (size_t i = 0; i < parsed->block_count; i++) {
        apply_to_block(parsed, &parsed->blocks[i]);
    }
}
