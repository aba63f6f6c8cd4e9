/* Any lines give a config that keeps its promises, or one harmless line that says why not.
 *
 * The input is lines of "NAME VALUE". A line that starts with a byte from 0x80 names an option by
 * its number instead, so that the fuzzer need not find the names. */
#include "base/buffer.h"
#include "config/options.h"
#include "fold/fold.h"
#include "unit/config_text.h"

#include <assert.h>

#define PASSWORD "Zq7-only-in-the-url"

static void check_line(void *unused, const char *line)
{
    (void)unused;
    assert(*line);
    for (const char *at = line; *at; at++) {
        assert((unsigned char)*at >= ' ' && *at != 0x7f);
    }
    assert(!strstr(line, PASSWORD));
}

static void check_block(const struct block *block)
{
    const struct room_rule *rule = block->rule;
    assert(rule->interval >= MILLISECOND && rule->interval <= 24 * HOUR);
    assert(rule->delay >= 0 && rule->delay <= rule->interval && rule->expire >= 0);
    assert(rule->qos >= 0 && rule->qos <= 2);
    assert(block->max_update > 0);
    assert(!block->fold->collects || block->field);
    assert(!block->fold->uses_keep || block->keep > 0);
    assert(!block->fold->follows_clients || rule->presence_fields.count > 0);
    assert(!block->fold->collects || (!block->urgent.count && !block->events.count));
    assert(!block->forward_raw || block->state_topic);
}

static void check_redis(const struct redis_settings *redis)
{
    assert(redis->unix_path || redis->sentinel_count ||
           (*redis->server.host && redis->server.port > 0 && redis->server.port <= 65535));
    assert(!redis->sentinel_count == !redis->master && !redis->certfile == !redis->keyfile);
    assert(!redis->password || !redis->password_file);
    assert(*redis->prefix && redis->database >= 0);
}

/* Byte 1 stands for the start of a URL with the password, wherever it lands in a value. */
static void expand(const uint8_t *data, size_t size, struct buffer *text)
{
    buffer_put_byte(text, '\n');
    for (size_t i = 0; i < size; i++) {
        if (data[i] >= 0x80 && text->data[text->size - 1] == '\n') {
            buffer_printf(text, "%s ", options[data[i] % OPTION_COUNT].name);
        } else if (data[i] == 1) {
            buffer_printf(text, "redis://:" PASSWORD "@");
        } else {
            buffer_put_byte(text, data[i]);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* The fuzzer learns strings from comparisons, and may write the password anywhere itself. */
    if (memmem(data, size, PASSWORD, 3)) {
        return -1;
    }
    struct buffer text = {0};
    expand(data, size, &text);
    struct problem problem = {""};
    struct config *config = config_of_bytes(buffer_bytes(&text), &problem);
    buffer_free(&text);
    if (!config) {
        check_line(NULL, problem.text);
        assert(strncmp(problem.text, "plugin_opt_", strlen("plugin_opt_")) == 0);
        assert(strlen(problem.text) < sizeof problem.text - 1);
        return 0;
    }
    assert(config->block_count > 0);
    for (size_t i = 0; i < config->block_count; i++) {
        check_block(&config->blocks[i]);
    }
    if (config->redis.enabled) {
        check_redis(&config->redis);
    }
    config_describe(config, check_line, NULL);
    config_free(config);
    return 0;
}
