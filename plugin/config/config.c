#include "config/config.h"

#include "config/build.h"
#include "config/conflicts.h"
#include "config/defaults.h"

#include <stdlib.h>

/* `rules` may be NULL. */
static struct config *parse(const struct config_line *lines, size_t count,
                            const struct config_lines *rules, struct problem *problem)
{
    struct arena *volatile arena = calloc(1, sizeof *arena);
    if (!arena) {
        problem_no_memory(problem);
        return NULL;
    }
    if (setjmp(arena->on_abort)) {
        *problem = arena->problem;
        arena_free(arena);
        return NULL;
    }
    struct parsed_options *parsed = arena_alloc(arena, 1, sizeof *parsed);
    parsed->arena = arena;
    parsed_options_read(parsed, lines, count, rules);
    defaults_apply(parsed);
    conflicts_check(parsed);
    return config_build(parsed);
}

struct config *config_parse(const struct config_line *lines, size_t count, struct problem *problem)
{
    return parse(lines, count, NULL, problem);
}

struct config *config_with_rules(const struct config *config, const char *file, struct bytes text,
                                 struct problem *problem)
{
    struct config_lines rules;
    if (!config_lines_split(&rules, file, text, problem)) {
        return NULL;
    }
    struct config *built =
        parse(config->parsed->lines, config->parsed->line_count, &rules, problem);
    config_lines_free(&rules);
    if (built && !built->block_count) {
        problem_set(problem, "%s: has no block; one starts with a line such as: room live/+", file);
        config_free(built);
        return NULL;
    }
    return built;
}

void config_free(struct config *config)
{
    if (config) {
        arena_free(config->arena);
    }
}

const struct block *config_find_block(const struct config *config, uint64_t id)
{
    for (size_t i = 0; i < config->block_count; i++) {
        if (config->blocks[i].id == id) {
            return &config->blocks[i];
        }
    }
    return NULL;
}

bool config_passes_user(const struct config *config, const char *username)
{
    for (size_t i = 0; username && i < config->pass_users.count; i++) {
        if (bytes_equal(config->pass_users.items[i], bytes_of(username))) {
            return true;
        }
    }
    return false;
}

static void add_scope(struct text *line, const struct scope *scope)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        for (const struct setting *setting = scope->of[id]; setting && id != OPTION_REDIS;
             setting = setting->next) {
            if (setting == scope->of[id]) {
                text_add(line, "%s%s", line->size ? ", " : "", options[id].name);
            }
            text_add(line, " ");
            setting_write(line, setting);
        }
    }
}

static void add_redis(struct text *line, const struct redis_settings *redis)
{
    text_add(line, ", redis ");
    if (redis->unix_path) {
        text_add(line, "at ");
        text_add_escaped(line, bytes_of(redis->unix_path));
    } else if (redis->sentinel_count) {
        text_add(line, "through Sentinel");
    } else {
        text_add(line, "at %s port %d", redis->server.host, redis->server.port);
    }
    text_add(line, " db %d%s%s", redis->database, redis->tls ? " over TLS" : "",
             redis->password ? " with a password" : "");
}

void config_describe(const struct config *config, void (*say)(void *context, const char *line),
                     void *context)
{
    struct text line = {0};
    add_scope(&line, &config->parsed->globals);
    if (config->redis.enabled) {
        add_redis(&line, &config->redis);
    }
    say(context, line.data);
    for (size_t i = 0; i < config->block_count; i++) {
        line = (struct text){0};
        add_scope(&line, &config->parsed->blocks[i].effective);
        say(context, line.data);
    }
}
