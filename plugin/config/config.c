/* From a completed draft to the config that the rest of the plugin reads. */
#include "config/config.h"

#include "config/draft.h"
#include "config/redis_settings.h"
#include "config/router.h"
#include "config/template.h"
#include "folds/fold.h"

#include <strings.h>

static int64_t number_of(const struct scope *scope, enum option_id id)
{
    return scope->of[id] ? scope->of[id]->number : 0;
}

static bool build_texts(const struct draft *draft, const struct scope *scope, enum option_id id,
                        char ***texts, size_t *count)
{
    *texts = arena_alloc(draft->arena, scope_count(scope, id), sizeof **texts);
    for (const struct setting *value = scope_values(scope, id); value && *texts;
         value = value->next) {
        (*texts)[(*count)++] = value->text;
    }
    return *texts != NULL;
}

static bool build_pass_levels(const struct draft *draft, const struct scope *scope,
                              struct block *block)
{
    block->pass_levels = arena_alloc(draft->arena, scope_count(scope, OPTION_PASS_LEVEL),
                                     sizeof *block->pass_levels);
    for (const struct setting *name = scope_values(scope, OPTION_PASS_LEVEL);
         name && block->pass_levels; name = name->next) {
        if (strpbrk(name->text, "/+#,")) {
            return setting_reject_value(name, draft->problem, "has a /, +, # or comma");
        }
        block->pass_levels[block->pass_level_count++] = bytes_of(name->text);
    }
    return block->pass_levels != NULL;
}

/* A key counts up to its first capture, as a prefix. The pointer ends with the rest. */
static bool build_pointer(const struct draft *draft, const struct template *template,
                          struct pointer *pointer)
{
    pointer->count = template->rest + template_has_rest(template);
    pointer->steps = arena_alloc(draft->arena, pointer->count, sizeof *pointer->steps);
    for (size_t i = 0; pointer->steps && i < pointer->count; i++) {
        const struct level *level = &template->levels[i];
        pointer->steps[i] = (struct pointer_step){level->pieces[0].text, level->capture_count > 0};
    }
    return pointer->steps != NULL;
}

static const char *parse_member(const struct draft *draft, const struct setting *setting,
                                struct pointer *pointer)
{
    struct template *template = NULL;
    const char *mistake =
        template_parse(draft->arena, setting->text, SYNTAX_POINTER, NULL, &template);
    if (mistake || !build_pointer(draft, template, pointer)) {
        return mistake ? mistake : OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < pointer->count; i++) {
        struct pointer_step *step = &pointer->steps[i];
        if (step->key.data[step->key.size - 1] == '*') {
            step->key.size--;
            step->is_prefix = true;
        }
    }
    return NULL;
}

/* Appends to a list that has room. */
static bool add_members(const struct draft *draft, const struct setting *value,
                        struct pointer_list *list, bool *words)
{
    for (; value; value = value->next) {
        if (words && strcasecmp(value->text, "words") == 0) {
            *words = true;
            continue;
        }
        const char *mistake = parse_member(draft, value, &list->items[list->count++]);
        if (mistake) {
            return setting_reject_value(value, draft->problem, mistake);
        }
    }
    return true;
}

static bool build_members(const struct draft *draft, const struct scope *scope, enum option_id id,
                          struct pointer_list *list, bool *words)
{
    list->items = arena_alloc(draft->arena, scope_count(scope, id), sizeof *list->items);
    return list->items && add_members(draft, scope_values(scope, id), list, words);
}

static bool counts_presence_in(const struct draft_block *block, const struct draft_block *first)
{
    return block->first_of_room == first && block->fold->follows_clients;
}

static struct room_rule *build_rule(const struct draft *draft, const struct draft_block *first)
{
    size_t presence_count = 0;
    size_t event_count = 0;
    for (size_t i = 0; i < draft->block_count; i++) {
        if (draft->blocks[i].first_of_room == first) {
            event_count += scope_count(&draft->blocks[i].settled, OPTION_EVENT);
        }
        presence_count += counts_presence_in(&draft->blocks[i], first);
    }
    struct room_rule *rule = arena_alloc(draft->arena, 1, sizeof *rule);
    struct pointer *presence = arena_alloc(draft->arena, presence_count, sizeof *presence);
    struct pointer *events = arena_alloc(draft->arena, event_count, sizeof *events);
    if (!rule || !presence || !events) {
        return NULL;
    }
    const struct scope *scope = &first->settled;
    *rule = (struct room_rule){
        .interval = number_of(scope, OPTION_INTERVAL),
        .delay = number_of(scope, OPTION_DELAY),
        .expire = number_of(scope, OPTION_EXPIRE),
        .qos = (int)number_of(scope, OPTION_QOS),
        .retain = (enum retain_mode)number_of(scope, OPTION_RETAIN),
        .skip_unchanged = number_of(scope, OPTION_UNCHANGED),
        .presence_fields = {presence, presence_count},
        .events = {events, 0},
    };
    for (size_t i = 0; i < draft->block_count; i++) {
        const struct setting *event = scope_values(&draft->blocks[i].settled, OPTION_EVENT);
        if (draft->blocks[i].first_of_room == first &&
            !add_members(draft, event, &rule->events, NULL)) {
            return NULL;
        }
        if (counts_presence_in(&draft->blocks[i], first) &&
            !build_pointer(draft, draft->blocks[i].field, presence++)) {
            return NULL;
        }
    }
    return rule;
}

static bool build_block(const struct draft *draft, struct block *blocks, size_t index)
{
    const struct draft_block *from = &draft->blocks[index];
    const struct scope *scope = &from->settled;
    struct block *block = &blocks[index];
    *block = (struct block){
        .filter = scope_text(scope, OPTION_ROOM),
        .pattern = from->filter,
        .state_topic = from->state_topic,
        .field = from->field,
        .fold = from->fold,
        .rule = from->first_of_room == from ? build_rule(draft, from)
                                            : blocks[from->first_of_room - draft->blocks].rule,
        .keep_nulls = number_of(scope, OPTION_NULLS),
        .create = number_of(scope, OPTION_CREATE),
        .forward_raw = number_of(scope, OPTION_RAW),
        .pass_words = number_of(scope, OPTION_WORDS),
        .keep = (size_t)number_of(scope, OPTION_KEEP),
        .max_update = (size_t)number_of(scope, OPTION_MAX_UPDATE),
    };
    return block->rule &&
           build_members(draft, scope, OPTION_URGENT, &block->urgent, &block->urgent_words) &&
           build_members(draft, scope, OPTION_EVENT, &block->events, NULL) &&
           build_pass_levels(draft, scope, block);
}

static bool build_router(const struct draft *draft, struct config *config)
{
    size_t level_count = 2 * scope_count(&draft->globals, OPTION_PASS);
    for (size_t i = 0; i < draft->block_count; i++) {
        level_count += draft->blocks[i].filter->count + draft_rooms(&draft->blocks[i])->count;
    }
    config->router = router_create(draft->arena, level_count);
    bool ok = config->router != NULL;
    for (const struct setting *pass = draft->globals.of[OPTION_PASS]; ok && pass;
         pass = pass->next) {
        struct template *filter = NULL;
        const char *mistake =
            template_parse(draft->arena, pass->text, SYNTAX_FILTER, NULL, &filter);
        ok = mistake ? setting_reject_value(pass, draft->problem, mistake)
                     : router_add_pass(config->router, filter);
    }
    for (size_t i = 0; ok && i < config->block_count; i++) {
        ok = router_add_block(config->router, &config->blocks[i]);
    }
    return ok;
}

static bool build_globals(const struct draft *draft, struct config *config)
{
    const struct scope *globals = &draft->globals;
    if (!globals->of[OPTION_STORE]) {
        return problem_set(draft->problem,
                           "plugin_opt_store is missing; allowed: the path of the file that keeps "
                           "rooms across restarts, or none (or set plugin_opt_redis)");
    }
    config->store_path = scope_text(globals, OPTION_STORE);
    if (config->store_path && strstr(config->store_path, "://")) {
        return setting_reject_value(globals->of[OPTION_STORE], draft->problem,
                                    "a URL belongs in plugin_opt_redis");
    }
    config->max_rooms = (size_t)number_of(globals, OPTION_MAX_ROOMS);
    config->max_state = (size_t)number_of(globals, OPTION_MAX_STATE);
    config->max_memory = (size_t)number_of(globals, OPTION_MAX_MEMORY);
    return build_texts(draft, globals, OPTION_PASS_USER, &config->pass_users,
                       &config->pass_user_count) &&
           redis_settings_build(draft, &config->redis);
}

static bool build(const struct draft *draft, struct config *config)
{
    config->blocks = arena_alloc(draft->arena, draft->block_count, sizeof *config->blocks);
    config->block_count = draft->block_count;
    bool ok = config->blocks != NULL;
    for (size_t i = 0; ok && i < config->block_count; i++) {
        ok = build_block(draft, config->blocks, i);
    }
    return ok && build_router(draft, config) && build_globals(draft, config);
}

struct config *config_parse(const struct config_line *lines, size_t count, struct problem *problem)
{
    struct arena first = {0};
    struct {
        struct config config;
        struct draft draft;
        struct arena arena;
    } *all = arena_alloc(&first, 1, sizeof *all);
    if (!all) {
        problem_set(problem, OUT_OF_MEMORY);
        return NULL;
    }
    all->arena = first;
    all->draft = (struct draft){.arena = &all->arena, .problem = problem};
    all->config = (struct config){.draft = &all->draft, .arena = &all->arena};
    if (draft_read(&all->draft, lines, count) && draft_complete(&all->draft) &&
        conflicts_check(&all->draft) && build(&all->draft, &all->config)) {
        return &all->config;
    }
    if (all->arena.failed) {
        problem_set(problem, OUT_OF_MEMORY);
    }
    config_free(&all->config);
    return NULL;
}

void config_free(struct config *config)
{
    if (config) {
        arena_free(config->arena);
    }
}

bool config_passes_user(const struct config *config, const char *username)
{
    for (size_t i = 0; username && i < config->pass_user_count; i++) {
        if (strcmp(config->pass_users[i], username) == 0) {
            return true;
        }
    }
    return false;
}
