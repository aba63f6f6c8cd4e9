#include "config/match.h"

#include <sys/param.h>

/* Whether one is a prefix of the other. */
static bool starts_agree(struct bytes a, struct bytes b)
{
    return memcmp(a.data, b.data, MIN(a.size, b.size)) == 0;
}

/* Whether one is a suffix of the other. */
static bool ends_agree(struct bytes a, struct bytes b)
{
    size_t size = MIN(a.size, b.size);
    return memcmp(a.data + a.size - size, b.data + b.size - size, size) == 0;
}

static struct bytes first_text(const struct level *level)
{
    return level->pieces[0].text;
}

static struct bytes last_text(const struct level *level)
{
    return level->pieces[level->capture_count].text;
}

bool level_matches(const struct level *level, struct bytes text)
{
    struct bytes first = first_text(level);
    struct bytes last = last_text(level);
    if (!level->capture_count) {
        return bytes_equal(first, text);
    }
    if (first.size + last.size > text.size || !starts_agree(first, text) ||
        !ends_agree(last, text)) {
        return false;
    }
    const char *at = text.data + first.size;
    const char *end = text.data + text.size - last.size;
    for (size_t i = 1; i < level->capture_count; i++) {
        struct bytes between = level->pieces[i].text;
        at = memmem(at, (size_t)(end - at), between.data, between.size);
        if (!at) {
            return false;
        }
        at += between.size;
    }
    return true;
}

/* The levels before the rest are matched from the topic's start, those after it from its end. */
bool template_matches(const struct template *template, struct bytes topic)
{
    bool levels_left = true;
    for (size_t i = 0; i < template->rest; i++) {
        const char *slash = memchr(topic.data, '/', topic.size);
        struct bytes text = slash ? bytes_between(topic.data, slash) : topic;
        if (!levels_left || !level_matches(&template->levels[i], text)) {
            return false;
        }
        levels_left = slash != NULL;
        topic = slash ? bytes_between(slash + 1, topic.data + topic.size) : topic;
    }
    for (size_t i = template->count - 1; i > template->rest; i--) {
        const char *slash = memrchr(topic.data, '/', topic.size);
        struct bytes text = slash ? bytes_between(slash + 1, topic.data + topic.size) : topic;
        if (!levels_left || !level_matches(&template->levels[i], text)) {
            return false;
        }
        levels_left = slash != NULL;
        topic = slash ? bytes_between(topic.data, slash) : topic;
    }
    return !levels_left || template_has_rest(template);
}

/* When both have captures, only their starts and ends must agree: a capture can match any text
 * that the other level has in between. */
bool levels_overlap(const struct level *a, const struct level *b)
{
    if (!a->capture_count) {
        return level_matches(b, first_text(a));
    }
    if (!b->capture_count) {
        return level_matches(a, first_text(b));
    }
    return starts_agree(first_text(a), first_text(b)) && ends_agree(last_text(a), last_text(b));
}

/* How many levels are at a fixed distance from the topic's end. */
static size_t fixed_at_end(const struct template *template)
{
    return template->count - (template_has_rest(template) ? template->rest + 1 : 0);
}

static bool always_has_fewer_levels(const struct template *a, const struct template *b)
{
    return !template_has_rest(a) && a->count < b->count - template_has_rest(b);
}

bool templates_overlap(const struct template *a, const struct template *b)
{
    if (always_has_fewer_levels(a, b) || always_has_fewer_levels(b, a)) {
        return false;
    }
    for (size_t i = 0; i < MIN(a->rest, b->rest); i++) {
        if (!levels_overlap(&a->levels[i], &b->levels[i])) {
            return false;
        }
    }
    for (size_t i = 1; i <= MIN(fixed_at_end(a), fixed_at_end(b)); i++) {
        if (!levels_overlap(&a->levels[a->count - i], &b->levels[b->count - i])) {
            return false;
        }
    }
    return true;
}

static bool levels_alike(const struct level *a, const struct level *b)
{
    bool alike = a->capture_count == b->capture_count;
    for (size_t i = 0; alike && i <= a->capture_count; i++) {
        alike = bytes_equal(a->pieces[i].text, b->pieces[i].text);
    }
    return alike;
}

bool templates_alike(const struct template *a, const struct template *b)
{
    bool alike = a->count == b->count;
    for (size_t i = 0; alike && i < a->count; i++) {
        alike = levels_alike(&a->levels[i], &b->levels[i]);
    }
    return alike;
}

bool filter_covers(const struct template *wide, const struct template *narrow)
{
    bool covers =
        template_starts_with_dollar(wide) == template_starts_with_dollar(narrow) &&
        (template_has_rest(wide) ? wide->rest <= narrow->rest
                                 : !template_has_rest(narrow) && wide->count == narrow->count);
    for (size_t i = 0; covers && i < wide->rest; i++) {
        covers =
            wide->levels[i].capture_count || levels_alike(&wide->levels[i], &narrow->levels[i]);
    }
    return covers;
}
