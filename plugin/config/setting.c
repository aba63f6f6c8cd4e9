#include "config/setting.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#define HIDDEN "(value not shown)"

static void add_value(struct text *text, const struct setting *setting)
{
    if (option_hides(setting->option, setting->text)) {
        text_add(text, HIDDEN);
    } else {
        text_add(text, "\"");
        text_add_escaped(text, bytes_of(setting->text));
        text_add(text, "\"");
    }
}

struct text setting_cite(const struct setting *setting)
{
    struct text text = {0};
    text_add(&text, "plugin_opt_%s ", setting->option->name);
    add_value(&text, setting);
    if (setting->room) {
        text_add(&text, " (room ");
        add_value(&text, setting->room);
        text_add(&text, ")");
    }
    return text;
}

void setting_reject(const struct setting *setting, const char *format, ...)
{
    struct text why;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why.data, sizeof why.data, format, arguments);
    va_end(arguments);
    struct text message = setting_cite(setting);
    text_add(&message, ": %s", why.data);
    arena_abort(setting->arena,
                setting->line || !setting->room ? setting->line : setting->room->line,
                message.data);
}

static void add_allowed(struct text *text, const struct option *option)
{
    if (option_word(option, 0)) {
        for (size_t i = 0; option_word(option, i); i++) {
            text_add(text, "%s%s",
                     !i                           ? ""
                     : option_word(option, i + 1) ? ", "
                                                  : " or ",
                     option_word(option, i));
        }
        return;
    }
    if (option->units) {
        text_add(text, "%s from ",
                 option->units == duration_units ? "a duration in ms, s, m, h or d (as in 1.5s)"
                 : option->units == size_units   ? "a size in bytes, K, M or G (as in 64K)"
                                                 : "a whole number");
        quantity_write(text, option->min, option->units);
        text_add(text, " to ");
        quantity_write(text, option->max, option->units);
    } else {
        text_add(text, "%s", option->form);
    }
    if (option->off) {
        text_add(text, ", or %s", option->off);
    }
}

void setting_reject_value(const struct setting *setting, const char *why)
{
    struct text allowed = {0};
    add_allowed(&allowed, setting->option);
    setting_reject(setting, "%s; allowed: %s", why, allowed.data);
}

void setting_check(const struct setting *setting, const char *mistake)
{
    if (mistake) {
        setting_reject_value(setting, mistake);
    }
}

static int64_t parse_keyword(const struct setting *setting)
{
    struct text why = {0};
    text_add(&why, "unknown keyword");
    const char *nearest = NULL;
    size_t best = strlen(setting->text) / 2;
    for (size_t i = 0; option_word(setting->option, i); i++) {
        size_t distance =
            text_distance(bytes_of(setting->text), bytes_of(option_word(setting->option, i)));
        if (distance == 0) {
            return (int64_t)i;
        }
        if (distance < best) {
            best = distance;
            nearest = option_word(setting->option, i);
        }
    }
    if (nearest) {
        text_add(&why, " (did you mean %s?)", nearest);
    }
    setting_reject_value(setting, why.data);
}

static bool starts_with_quote(const char *text)
{
    return *text == '"' || *text == '\'' || strncmp(text, "\u201c", 3) == 0 ||
           strncmp(text, "\u2018", 3) == 0;
}

/* Takes off quotes. In an unquoted value, a trailing `# comment` or a leading `=` is a mistake:
 * Mosquitto hands over the rest of the line, so it would silently become part of a topic or a path.
 */
static const char *unquote(struct setting *setting)
{
    char *text = setting->text;
    size_t size = strlen(text);
    if (size > 1 && (*text == '"' || *text == '\'') && strchr(text + 1, *text) == text + size - 1) {
        text[size - 1] = '\0';
        setting->text++;
    } else if (strstr(text, " #") || strstr(text, "\t#")) {
        return "a # comment needs a line of its own (put the value in quotes if this is none)";
    } else if (starts_with_quote(text)) {
        return "quotes must be straight ones, around the whole value";
    } else if (setting->option->joiner && strstr(text, setting->option->joiner)) {
        return "looks like several values (put it in quotes if it is one)";
    } else if (*text == '=') {
        return "only a space stands between an option and its value, no =";
    }
    if (!text_is_printable(bytes_of(setting->text))) {
        return "has a control character, or is not UTF-8";
    }
    return *setting->text ? NULL : "empty";
}

void setting_parse(struct setting *setting)
{
    const struct option *option = setting->option;
    setting_check(setting, unquote(setting));
    if (option->off && strcasecmp(setting->text, option->off) == 0) {
        setting->off = true;
    } else if (option_word(option, 0)) {
        setting->number = parse_keyword(setting);
    } else if (option->units) {
        setting_check(setting, quantity_parse(setting->text, option->units, &setting->number));
        if (setting->number < option->min || setting->number > option->max) {
            setting_reject_value(setting, "out of range");
        }
    }
}

void setting_write(struct text *text, const struct setting *setting)
{
    const struct option *option = setting->option;
    if (setting->off || (option->off && option->units && !setting->number)) {
        text_add(text, "%s", option->off);
    } else if (option_word(option, 0)) {
        text_add(text, "%s", option_word(option, (size_t)setting->number));
    } else if (option->units) {
        quantity_write(text, setting->number, option->units);
    } else {
        text_add(text, "%s", option_hides(option, setting->text) ? HIDDEN : setting->text);
    }
}
