#include "config/template.h"

#include "json/scan.h"

#include <ctype.h>
#include <stdlib.h>

#define MAX_TOPIC_SIZE 65535
#define MAX_TOPIC_LEVELS 200 /* as in the broker */

struct parser {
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
static const char *add_capture(struct parser *parser, size_t capture, bool is_rest, const char *end)
{
    struct template *template = parser->template;
    struct level *level = &template->levels[template->count];
    bool alone = !level->capture_count && !parser->piece->text.size && (!*end || *end == '/');
    if (parser->syntax == SYNTAX_FILTER && !alone) {
        return "+ and # must each be a whole level";
    }
    if (is_rest) {
        if (!alone || template->rest < template->count) {
            return "the capture of # must be a whole level, and may be used once";
        }
        template->rest = template->count;
    }
    level->capture_count++;
    template->capture_count++;
    parser->piece->capture = capture;
    (++parser->piece)->text.data = parser->text;
    parser->at = end;
    return NULL;
}

static const char *read_wildcard(struct parser *parser)
{
    bool is_rest = *parser->at == '#';
    if (is_rest && parser->at[1] == '/') {
        return "# must be the last level";
    }
    if (parser->template->capture_count == MAX_CAPTURES) {
        return "more than 16 wildcards";
    }
    return add_capture(parser, parser->template->capture_count, is_rest, parser->at + 1);
}

static const char *read_capture(struct parser *parser)
{
    char *end = NULL;
    size_t number = strtoul(parser->at + 1, &end, 10);
    if (!starts_capture(parser->at) || *end != '}' || number == 0) {
        return "a capture is written {1}, {2} and so on";
    }
    size_t wildcards = parser->filter->capture_count;
    if (number > wildcards) {
        return "uses a capture that the block's room filter has no wildcard for";
    }
    bool is_rest = number == wildcards && template_has_rest(parser->filter);
    return add_capture(parser, number - 1, is_rest, end + 1);
}

/* Reads a capture, or one byte of text. */
static const char *read_next(struct parser *parser)
{
    char byte = *parser->at;
    if ((byte == '+' || byte == '#') && parser->syntax != SYNTAX_POINTER) {
        return parser->syntax == SYNTAX_FILTER
                   ? read_wildcard(parser)
                   : "has a wildcard, where {1}, {2} and so on stand for those of the room filter";
    }
    if (parser->filter && (byte == '{' || byte == '}')) {
        return read_capture(parser);
    }
    if (starts_capture(parser->at)) {
        return "only state_topic and field take captures";
    }
    if (byte == '~' && parser->syntax == SYNTAX_POINTER) {
        char escape = *++parser->at;
        if (escape != '0' && escape != '1') {
            return "in a key, ~ is written ~0 and / is written ~1";
        }
        byte = escape == '0' ? '~' : '/';
    }
    *parser->text++ = byte;
    parser->piece->text.size++;
    parser->at++;
    return NULL;
}

static const char *read_levels(struct parser *parser)
{
    struct template *template = parser->template;
    template->rest = SIZE_MAX; /* until add_capture finds one */
    do {
        struct level *level = &template->levels[template->count];
        level->pieces = parser->piece;
        parser->piece->text.data = parser->text;
        while (*parser->at && *parser->at != '/') {
            const char *mistake = read_next(parser);
            if (mistake) {
                return mistake;
            }
        }
        if (parser->syntax == SYNTAX_POINTER && !level->capture_count &&
            !parser->piece->text.size) {
            return "has an empty key: a / stands before each key, and nowhere else";
        }
        parser->piece++;
        template->count++;
    } while (*parser->at++);
    if (template->rest > template->count) {
        template->rest = template->count;
    }
    return NULL;
}

static size_t count_of(const char *text, const char *wanted)
{
    size_t count = 0;
    for (; *text; text++) {
        count += strchr(wanted, *text) != NULL;
    }
    return count;
}

const char *template_parse(struct arena *arena, const char *written, enum template_syntax syntax,
                           const struct template *filter, struct template **parsed)
{
    if (syntax == SYNTAX_POINTER && *written++ != '/') {
        return "must start with /";
    }
    size_t size = strlen(written);
    size_t level_count = count_of(written, "/") + 1;
    if (size > MAX_TOPIC_SIZE) {
        return "longer than 65535 bytes";
    }
    if (level_count > (syntax == SYNTAX_POINTER ? MAX_NESTING : MAX_TOPIC_LEVELS)) {
        return syntax == SYNTAX_POINTER ? "more than 64 keys" : "more than 200 levels";
    }
    struct template *template = arena_alloc(arena, 1, sizeof *template);
    struct level *levels = arena_alloc(arena, level_count, sizeof *levels);
    struct piece *pieces = arena_alloc(arena, count_of(written, "/+#{") + 1, sizeof *pieces);
    char *text = arena_alloc(arena, size + 1, 1);
    if (!template || !levels || !pieces || !text) {
        return OUT_OF_MEMORY;
    }
    template->levels = levels;
    *parsed = template;
    return read_levels(&(struct parser){syntax, filter, template, written, text, pieces});
}
