#include "config/template.h"

#include "config/setting.h"
#include "json/scan.h"

#include <ctype.h>
#include <stdlib.h>

#define MAX_TOPIC_SIZE 65535
#define MAX_TOPIC_LEVELS 200 /* as in the broker */

struct parser {
    const struct setting *setting;
    enum template_syntax syntax;
    const struct template *filter;
    struct template *template;
    const char *at;
    char *text;          /* where the next byte of literal text goes */
    struct piece *piece; /* the one being written */
};

static bool starts_capture(const char *at)
{
    return at[0] == '{' && isdigit((unsigned char)at[1]);
}

/* Ends the current piece with a capture, and continues reading at `end`. */
static void add_capture(struct parser *parser, size_t capture, bool is_rest, const char *end)
{
    struct template *template = parser->template;
    struct level *level = &template->levels[template->count];
    bool alone = !level->capture_count && !parser->piece->text.size && (!*end || *end == '/');
    if (parser->syntax == SYNTAX_FILTER && !alone) {
        setting_reject_value(parser->setting, "+ and # must each be a whole level");
    }
    if (is_rest) {
        if (!alone || template->rest < template->count) {
            setting_reject_value(parser->setting,
                                 "the capture of # must be a whole level, and may be used once");
        }
        template->rest = template->count;
    }
    level->capture_count++;
    template->capture_count++;
    parser->piece->capture = capture;
    (++parser->piece)->text.data = parser->text;
    parser->at = end;
}

static void read_wildcard(struct parser *parser)
{
    bool is_rest = *parser->at == '#';
    if (is_rest && parser->at[1] == '/') {
        setting_reject_value(parser->setting, "# must be the last level");
    }
    if (parser->template->capture_count == MAX_CAPTURES) {
        setting_reject_value(parser->setting, "more than 16 wildcards");
    }
    add_capture(parser, parser->template->capture_count, is_rest, parser->at + 1);
}

static void read_capture(struct parser *parser)
{
    char *end = NULL;
    size_t number = strtoul(parser->at + 1, &end, 10);
    if (!starts_capture(parser->at) || *end != '}' || number == 0) {
        setting_reject_value(parser->setting, "a capture is written {1}, {2} and so on");
    }
    size_t wildcards = parser->filter->capture_count;
    if (number > wildcards) {
        setting_reject_value(parser->setting,
                             "uses a capture that the block's room filter has no wildcard for");
    }
    bool is_rest = number == wildcards && template_has_rest(parser->filter);
    add_capture(parser, number - 1, is_rest, end + 1);
}

static void read_byte_of_text(struct parser *parser)
{
    char byte = *parser->at++;
    if (byte == '~' && parser->syntax == SYNTAX_POINTER) {
        char escape = *parser->at++;
        if (escape != '0' && escape != '1') {
            setting_reject_value(parser->setting, "in a key, ~ is written ~0 and / is written ~1");
        }
        byte = escape == '0' ? '~' : '/';
    }
    *parser->text++ = byte;
    parser->piece->text.size++;
}

static void read_next(struct parser *parser)
{
    bool is_wildcard = *parser->at == '+' || *parser->at == '#';
    if (is_wildcard && parser->syntax == SYNTAX_FILTER) {
        read_wildcard(parser);
    } else if (is_wildcard && parser->syntax == SYNTAX_TOPIC) {
        setting_reject_value(parser->setting, "has a wildcard, where {1}, {2} and so on stand for "
                                              "those of the room filter");
    } else if (parser->filter && (*parser->at == '{' || *parser->at == '}')) {
        read_capture(parser);
    } else if (starts_capture(parser->at)) {
        setting_reject_value(parser->setting, "only state_topic and field take captures");
    } else {
        read_byte_of_text(parser);
    }
}

static void read_levels(struct parser *parser)
{
    struct template *template = parser->template;
    template->rest = SIZE_MAX; /* until add_capture finds one */
    do {
        struct level *level = &template->levels[template->count];
        level->pieces = parser->piece;
        parser->piece->text.data = parser->text;
        while (*parser->at && *parser->at != '/') {
            read_next(parser);
        }
        if (parser->syntax == SYNTAX_POINTER && !level->capture_count &&
            !parser->piece->text.size) {
            setting_reject_value(parser->setting,
                                 "has an empty key: a / stands before each key, and nowhere else");
        }
        parser->piece++;
        template->count++;
    } while (*parser->at++);
    if (template->rest > template->count) {
        template->rest = template->count;
    }
}

static size_t count_of(const char *text, const char *wanted)
{
    size_t count = 0;
    for (; *text; text++) {
        count += strchr(wanted, *text) != NULL;
    }
    return count;
}

struct template *template_parse(const struct setting *setting, enum template_syntax syntax,
                                const struct template *filter)
{
    const char *written = setting->text;
    if (syntax == SYNTAX_POINTER && *written++ != '/') {
        setting_reject_value(setting, "must start with /");
    }
    size_t size = strlen(written);
    size_t level_count = count_of(written, "/") + 1;
    if (size > MAX_TOPIC_SIZE) {
        setting_reject_value(setting, "longer than 65535 bytes");
    }
    if (level_count > (syntax == SYNTAX_POINTER ? MAX_NESTING : MAX_TOPIC_LEVELS)) {
        setting_reject_value(setting, syntax == SYNTAX_POINTER ? "more than 64 keys"
                                                               : "more than 200 levels");
    }
    struct arena *arena = setting->arena;
    struct template *template = arena_alloc(arena, 1, sizeof *template);
    template->levels = arena_alloc(arena, level_count, sizeof *template->levels);
    struct piece *pieces = arena_alloc(arena, count_of(written, "/+#{") + 1, sizeof *pieces);
    char *text = arena_alloc(arena, size + 1, 1);
    read_levels(&(struct parser){setting, syntax, filter, template, written, text, pieces});
    if (syntax == SYNTAX_TOPIC && template->levels[0].capture_count) {
        setting_reject_value(setting, "has a capture in its first level");
    }
    if (syntax == SYNTAX_TOPIC && template_starts_with_dollar(template)) {
        setting_reject_value(setting, "starts with $");
    }
    return template;
}
