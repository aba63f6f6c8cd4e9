/* Any rules file gives a config with a block, or one harmless line that names the file. It gives
 * the same with a byte order mark and CRLF. */
#include "base/buffer.h"
#include "unit/config_text.h"

#include <assert.h>
#include <stdlib.h>

#define FILE_NAME "rules.conf"

static void check_mistake(const char *line, size_t size)
{
    assert(strncmp(line, FILE_NAME ":", strlen(FILE_NAME ":")) == 0);
    unsigned long number = strtoul(line + strlen(FILE_NAME ":"), NULL, 10);
    assert(number <= size + 1 && (number > 0 || strstr(line, "has no block")));
    for (const char *at = line; *at; at++) {
        assert((unsigned char)*at >= ' ' && *at != 0x7f);
    }
}

static void put_as_on_windows(struct buffer *out, struct bytes text)
{
    buffer_put(out, bytes_of(text.size && text.data[0] == '\xef' ? "" : "\xef\xbb\xbf"));
    for (size_t i = 0; i < text.size; i++) {
        buffer_put(out, bytes_of(text.data[i] == '\n' ? "\r" : ""));
        buffer_put_byte(out, (unsigned char)text.data[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes text = {(const char *)data, size};
    struct buffer other_text = {0};
    put_as_on_windows(&other_text, text);
    struct problem problem;
    struct problem other_problem;
    struct config *base = config_of_bytes(bytes_of("store none\nrules " FILE_NAME), &problem);
    struct config *config = config_with_rules(base, FILE_NAME, text, &problem);
    struct config *other =
        config_with_rules(base, FILE_NAME, buffer_bytes(&other_text), &other_problem);
    if (config) {
        assert(config->block_count > 0 && !config->store_path && !config->redis.enabled);
        assert(other && other->rules_hash == config->rules_hash);
    } else {
        assert(!other);
        check_mistake(problem.text, size);
    }
    config_free(other);
    config_free(config);
    config_free(base);
    buffer_free(&other_text);
    return 0;
}
