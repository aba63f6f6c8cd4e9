#include "config/describe.h"

#include "config/parsed_options.h"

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
