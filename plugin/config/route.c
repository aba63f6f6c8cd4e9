#include "config/route.h"

#include "config/router.h"
#include "config/template.h"

/* A run of levels with NULL data has no levels, while an empty run is one empty level: `a/#`
 * captures the first from `a`, and the second from `a/`. */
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
        for (size_t i = 0; i < block->pass_level_count; i++) {
            const char *name = block->pass_levels[i];
            if (level.size && *name == *level.data && bytes_equal(bytes_of(name), level)) {
                return true;
            }
        }
    }
    return false;
}

/* For a topic that the block's filter matches. False if a pass_level leaves it alone. */
static bool take(const struct block *block, const char *topic, struct route *route)
{
    const struct template *filter = block->pattern;
    // cppcheck-suppress ctuuninitvar ; it is only written to
    struct bytes *capture = route->captures;
    const char *start = topic;
    const char *end = topic;
    for (size_t i = 0; i < filter->rest; i++, start = end + 1) {
        end = start + filter->levels[i].pieces[0].text.size;
        if (filter->levels[i].capture_count) {
            end = strchrnul(start, '/');
            *capture++ = bytes_between(start, end);
        }
    }
    route->block = block;
    route->topic = bytes_between(topic, end);
    if (!template_has_rest(filter)) {
        return true;
    }
    *capture = *end ? bytes_of(start) : (struct bytes){NULL, 0};
    route->topic.size = *end ? (size_t)(start - topic) + capture->size : route->topic.size;
    return !has_pass_level(block, *capture);
}

enum route_kind route_find(const struct config *config, const char *topic, struct route *route)
{
    struct matches matches;
    router_search(config->router, topic, &matches);
    if (matches.passed) {
        return ROUTE_OTHER;
    }
    if (matches.taker) {
        return take(matches.taker, topic, route) ? ROUTE_UPDATE : ROUTE_OTHER;
    }
    return matches.state_owner ? ROUTE_STATE_TOPIC : ROUTE_OTHER;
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
    if (matches.state_owner) {
        return matches.state_owner->rule;
    }
    struct route route = {0};
    bool is_own_room = !matches.passed && matches.taker && !matches.taker->state_topic &&
                       take(matches.taker, room_topic, &route);
    return is_own_room ? matches.taker->rule : NULL;
}
