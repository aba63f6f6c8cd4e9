/* Whatever filters, templates and pointers are accepted, the trie routes as trying each block in
 * turn does, and a room has one rule.
 *
 * The input's first line is a topic. The others are, in turn, the room, state_topic, field and
 * event of one block after another; an empty line leaves the option out. */
#include "config/match.h"
#include "config/route.h"
#include "unit/config_text.h"

#include <assert.h>
#include <stdlib.h>

static void check_update(const struct config *config, const struct route *route)
{
    const struct block *block = route->block;
    struct buffer scratch = {0};
    struct buffer room = {0};
    buffer_put(&room, route_room(route, &scratch));
    buffer_put_byte(&room, '\0');
    const struct template *rooms = block->state_topic ? block->state_topic : block->pattern;
    assert(room.data[0] != '$');
    assert(template_matches(rooms, bytes_of(room.data)));
    assert(route_rule_of_room(config, room.data) == block->rule);

    buffer_rewind(&scratch, 0);
    size_t count = route_field(route, &scratch);
    assert(block->field ? count >= block->field->count - template_has_rest(block->field) : !count);
    struct reader keys = reader_of(buffer_bytes(&scratch));
    while (count--) {
        read_sized(&keys);
    }
    assert(!keys.failed && !keys.left);
    buffer_free(&scratch);
    buffer_free(&room);
}

static void check_topic(const struct config *config, const char *topic)
{
    const struct block *taker = NULL;
    bool is_state_topic = false;
    for (const struct block *block = config->blocks + config->block_count;
         block-- > config->blocks;) {
        if (template_matches(block->pattern, bytes_of(topic)) &&
            template_starts_with_dollar(block->pattern) == (*topic == '$')) {
            assert(!taker || templates_overlap(taker->pattern, block->pattern));
            taker = block;
        }
        is_state_topic |=
            block->state_topic && template_matches(block->state_topic, bytes_of(topic));
    }
    struct route route;
    enum route_kind kind = route_find(config, topic, &route);
    assert(kind == (taker ? ROUTE_UPDATE : is_state_topic ? ROUTE_STATE_TOPIC : ROUTE_OTHER));
    if (taker) {
        assert(route.block == taker && bytes_equal(route.topic, bytes_of(topic)));
        check_update(config, &route);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"room", "state_topic", "field", "event"};
    char *input = strndup((const char *)data, size);
    char *rest = input;
    const char *topic = strsep(&rest, "\n");
    struct buffer text = {0};
    buffer_printf(&text, "store none\npass_level none\n");
    for (size_t i = 0; rest; i++) {
        const char *value = strsep(&rest, "\n");
        if (*value) {
            buffer_printf(&text, "%s %s\n", names[i % 4], value);
        }
    }
    struct problem problem;
    struct config *config = config_of_bytes(buffer_bytes(&text), &problem);
    if (config && *topic) {
        check_topic(config, topic);
    }
    config_free(config);
    buffer_free(&text);
    free(input);
    return 0;
}
