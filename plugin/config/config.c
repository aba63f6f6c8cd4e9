#include "config/config.h"

#include "config/conflicts.h"
#include "config/defaults.h"
#include "config/router.h"

static bool build_router(const struct parsed_options *parsed, struct config *config)
{
    /* An estimate, which only sizes a hash table. */
    size_t level_count = 2 * scope_count(&parsed->globals, OPTION_PASS);
    for (size_t i = 0; i < parsed->block_count; i++) {
        level_count +=
            parsed->blocks[i].filter->count + parsed_block_rooms(&parsed->blocks[i])->count;
    }
    config->router = router_create(parsed->arena, level_count);
    bool ok = config->router != NULL;
    for (const struct setting *pass = parsed->globals.of[OPTION_PASS]; ok && pass;
         pass = pass->next) {
        struct template *filter = NULL;
        const char *mistake =
            template_parse(parsed->arena, pass->text, SYNTAX_FILTER, NULL, &filter);
        ok = mistake ? setting_reject_value(pass, parsed->problem, mistake)
                     : router_add_pass(config->router, filter);
    }
    for (size_t i = 0; ok && i < config->block_count; i++) {
        ok = router_add_block(config->router, &config->blocks[i]);
    }
    return ok;
}

static bool build_globals(const struct parsed_options *parsed, struct config *config)
{
    const struct scope *globals = &parsed->globals;
    if (!globals->of[OPTION_STORE]) {
        return problem_set(parsed->problem,
                           "plugin_opt_store is missing; allowed: the path of the file that keeps "
                           "rooms across restarts, or none (or set plugin_opt_redis)");
    }
    config->store_path = scope_text(globals, OPTION_STORE);
    if (config->store_path && strstr(config->store_path, "://")) {
        return setting_reject_value(globals->of[OPTION_STORE], parsed->problem,
                                    "a URL belongs in plugin_opt_redis");
    }
    config->max_rooms = (size_t)scope_number(globals, OPTION_MAX_ROOMS);
    config->max_state = (size_t)scope_number(globals, OPTION_MAX_STATE);
    config->max_memory = (size_t)scope_number(globals, OPTION_MAX_MEMORY);
    config->pass_users = arena_alloc(parsed->arena, scope_count(globals, OPTION_PASS_USER),
                                     sizeof *config->pass_users);
    for (const struct setting *user = globals->of[OPTION_PASS_USER]; user && config->pass_users;
         user = user->next) {
        config->pass_users[config->pass_user_count++] = user->text;
    }
    return config->pass_users && redis_settings_build(parsed, &config->redis);
}

static bool build(const struct parsed_options *parsed, struct config *config)
{
    config->blocks = blocks_build(parsed);
    config->block_count = parsed->block_count;
    return config->blocks && build_router(parsed, config) && build_globals(parsed, config);
}

struct config *config_parse(const struct config_line *lines, size_t count, struct problem *problem)
{
    /* The arena lives in its own first allocation, so that freeing it frees everything. */
    struct arena first = {0};
    struct {
        struct config config;
        struct parsed_options parsed;
        struct arena arena;
    } *all = arena_alloc(&first, 1, sizeof *all);
    if (!all) {
        problem_set(problem, OUT_OF_MEMORY);
        return NULL;
    }
    all->arena = first;
    all->parsed = (struct parsed_options){.arena = &all->arena, .problem = problem};
    all->config = (struct config){.parsed = &all->parsed, .arena = &all->arena};
    if (parsed_options_read(&all->parsed, lines, count) && defaults_apply(&all->parsed) &&
        conflicts_check(&all->parsed) && build(&all->parsed, &all->config)) {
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
