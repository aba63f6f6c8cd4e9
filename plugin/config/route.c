#include "config/route.h"

#include "config/router.h"

#include <assert.h>
#include <strings.h>
#include <sys/param.h>

/* Removes and returns the first of `levels`. NULL data means no levels, which `a/#` captures from
 * `a`. That differs from one empty level, which it captures from `a/`. */
static struct bytes take_level(struct bytes *levels)
{
    struct bytes all = *levels;
    const char *slash = memchr(all.data, '/', all.size);
    *levels = slash ? bytes_between(slash + 1, all.data + all.size) : (struct bytes){NULL, 0};
    return slash ? bytes_between(all.data, slash) : all;
}

static bool has_pass_level(const struct block *block, struct bytes levels)
{
    while (levels.data) {
        struct bytes level = take_level(&levels);
        for (size_t i = 0; i < block->pass_levels.count; i++) {
            struct bytes name = block->pass_levels.items[i];
            if (name.size == level.size && strncasecmp(name.data, level.data, level.size) == 0) {
                return true;
            }
        }
    }
    return false;
}

/* The first `+` names a device or a room, which may well be called "status". With a state_topic,
 * every `+` names a part of the room or of its field. */
static bool pass_level_applies(const struct route *route)
{
    const struct block *block = route->block;
    size_t wildcards = block->pattern->capture_count;
    size_t pluses = wildcards - template_has_rest(block->pattern);
    size_t first = block->state_topic ? pluses : MIN(1, pluses);
    for (size_t i = first; block->pass_levels.count && i < wildcards; i++) {
        if (has_pass_level(block, route->captures[i])) {
            return true;
        }
    }
    return false;
}

/* Notes what each wildcard matched, in a topic that the block's filter matches. */
static void capture(const struct block *block, const char *topic, struct route *route)
{
    const struct template *filter = block->pattern;
    assert(filter->capture_count <= MAX_CAPTURES);
    // cppcheck-suppress ctuuninitvar ; it is only written to
    struct bytes *next = route->captures;
    const char *start = topic;
    const char *end = topic;
    for (size_t i = 0; i < filter->rest; i++, start = end + 1) {
        end = start + filter->levels[i].pieces[0].text.size;
        if (filter->levels[i].capture_count) {
            end = strchrnul(start, '/');
            *next++ = bytes_between(start, end);
        }
    }
    route->block = block;
    route->topic = bytes_between(topic, end);
    if (template_has_rest(filter)) {
        *next = *end ? bytes_of(start) : (struct bytes){NULL, 0};
        route->topic.size = *end ? (size_t)(start - topic) + next->size : route->topic.size;
    }
}

enum route_kind route_find(const struct config *config, const char *topic, struct route *route)
{
    struct matches matches;
    router_search(config->router, topic, &matches);
    if (matches.passed) {
        return ROUTE_OTHER;
    }
    route->is_state_topic = matches.state_topic_of != NULL;
    route->has_pass_level = false;
    if (matches.first_block) {
        capture(matches.first_block, topic, route);
        route->has_pass_level = pass_level_applies(route);
        if (!route->has_pass_level) {
            return ROUTE_UPDATE;
        }
    }
    return route->is_state_topic ? ROUTE_STATE_TOPIC : ROUTE_OTHER;
}

static size_t level_size(const struct level *level, const struct route *route)
{
    size_t size = level->pieces[level->capture_count].text.size;
    for (size_t i = 0; i < level->capture_count; i++) {
        size += level->pieces[i].text.size + route->captures[level->pieces[i].capture].size;
    }
    return size;
}

static void put_level(struct buffer *buffer, const struct level *level, const struct route *route)
{
    for (size_t i = 0; i < level->capture_count; i++) {
        buffer_put(buffer, level->pieces[i].text);
        buffer_put(buffer, route->captures[level->pieces[i].capture]);
    }
    buffer_put(buffer, level->pieces[level->capture_count].text);
}

static struct bytes captured_rest(const struct template *template, const struct route *route)
{
    return route->captures[template->levels[template->rest].pieces[0].capture];
}

struct bytes route_room(const struct route *route, struct buffer *scratch)
{
    const struct template *template = route->block->state_topic;
    if (!template) {
        return route->topic;
    }
    assert(template->rest > 0);
    put_level(scratch, &template->levels[0], route);
    for (size_t i = 1; i < template->count; i++) {
        if (i != template->rest || captured_rest(template, route).data) {
            buffer_put_byte(scratch, '/');
            put_level(scratch, &template->levels[i], route);
        }
    }
    return buffer_bytes(scratch);
}

size_t route_field(const struct route *route, struct buffer *keys)
{
    const struct template *field = route->block->field;
    size_t count = 0;
    for (size_t i = 0; field && i < field->count; i++) {
        if (i == field->rest) {
            for (struct bytes levels = captured_rest(field, route); levels.data; count++) {
                buffer_put_sized(keys, take_level(&levels));
            }
        } else {
            buffer_put_varint(keys, level_size(&field->levels[i], route));
            put_level(keys, &field->levels[i], route);
            count++;
        }
    }
    return count;
}

const struct room_rule *route_rule_of_room(const struct config *config, const char *room_topic)
{
    struct matches matches;
    router_search(config->router, room_topic, &matches);
    if (matches.state_topic_of) {
        return matches.state_topic_of->rule;
    }
    struct route route = {0};
    bool is_own_room =
        route_find(config, room_topic, &route) == ROUTE_UPDATE && !route.block->state_topic;
    return is_own_room ? route.block->rule : NULL;
}
