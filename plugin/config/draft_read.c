/* From lines, as people write them, to settings in their scopes. */
#include "config/draft.h"

#include <ctype.h>

#define NO_BREAK_SPACE "\u00a0"

static size_t space_at(const char *at)
{
    return strncmp(at, NO_BREAK_SPACE, 2) == 0 ? 2 : isspace((unsigned char)*at) != 0;
}

/* No-break spaces come along when a line is copied from a web page. */
static struct bytes trim(const char *text)
{
    while (space_at(text)) {
        text += space_at(text);
    }
    const char *end = text;
    for (const char *at = text; *at;) {
        size_t space = space_at(at);
        at += space ? space : 1;
        end = space ? end : at;
    }
    return bytes_between(text, end);
}

static bool starts_with_quote(const char *text)
{
    return *text == '"' || *text == '\'' || strncmp(text, "\u201c", 3) == 0 ||
           strncmp(text, "\u2018", 3) == 0;
}

/* Takes off quotes. Without them, what looks like the syntax of another kind of file is a mistake,
 * since it would silently become part of a topic or a path. */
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

static bool append(struct draft *draft, struct setting **first, struct setting *setting)
{
    if (*first && !setting->option->repeatable) {
        struct text earlier = setting_cite(*first);
        return setting_reject(setting, draft->problem, "given twice, first as %s; keep one",
                              earlier.data);
    }
    if (*first && setting->option == &options[OPTION_PASS_LEVEL]) {
        /* Its `none` only drops inherited names, so it may stand beside others. It goes first. */
        if (setting->off) {
            setting->next = (*first)->off ? (*first)->next : *first;
            *first = setting;
            return true;
        }
    } else if (*first && ((*first)->off || setting->off)) {
        return setting_reject(setting, draft->problem, "%s cannot stand beside other values",
                              setting->option->off);
    }
    while (*first) {
        first = &(*first)->next;
    }
    *first = setting;
    return true;
}

bool draft_add(struct draft *draft, struct scope *scope, enum option_id id, const char *value)
{
    struct setting *setting = arena_alloc(draft->arena, 1, sizeof *setting);
    char *text = arena_text(draft->arena, trim(value));
    if (!setting || !text) {
        return false;
    }
    *setting = (struct setting){.option = &options[id], .text = text};
    if (scope != &draft->built_in) {
        setting->room = scope->of[OPTION_ROOM];
    }
    const char *mistake = unquote(setting);
    if (mistake) {
        return setting_reject_value(setting, draft->problem, mistake);
    }
    return setting_parse(setting, draft->problem) && append(draft, &scope->of[id], setting);
}

/* Any unknown option may be a guess at how to give the password, so its value is shown only when
 * the name is near one that has nothing to do with passwords or Redis. */
static bool reject_unknown(struct draft *draft, struct bytes name, const char *value)
{
    const struct option *nearest = option_nearest(name);
    struct text text = {0};
    text_add(&text, "plugin_opt_");
    text_add_harmless(&text, name);
    if (nearest && nearest->need != NEEDS_REDIS && strncmp(nearest->name, "pass", 4) != 0 &&
        !option_hides(nearest, value)) {
        text_add(&text, " \"");
        text_add_harmless(&text, trim(value));
        text_add(&text, "\"");
    }
    text_add(&text, ": unknown option");
    if (nearest) {
        text_add(&text, "; did you mean plugin_opt_%s?", nearest->name);
    }
    for (size_t id = 0; !nearest && id < OPTION_COUNT; id++) {
        text_add(&text, "%s%s", id ? ", " : "; allowed: ", options[id].name);
    }
    return problem_set(draft->problem, "%s", text.data);
}

static bool read_line(struct draft *draft, const struct config_line *line)
{
    /* The broker ends a name only at a space, so after a tab or = it holds the value. */
    struct bytes name = {line->name, strcspn(line->name, "\t=:")};
    const struct option *option = option_named(name);
    if (!option) {
        return reject_unknown(draft, name, line->value);
    }
    if (line->name[name.size] && strcmp(line->name + name.size, "\t") != 0) {
        return problem_set(
            draft->problem,
            "plugin_opt_%s: a space must follow the name, not a tab, = or :", option->name);
    }
    enum option_id id = (enum option_id)(option - options);
    draft->block_count += id == OPTION_ROOM;
    struct scope *scope = option->owner == OWNER_PLUGIN || !draft->block_count
                              ? &draft->top
                              : &draft->blocks[draft->block_count - 1].written;
    return draft_add(draft, scope, id, line->value);
}

bool draft_read(struct draft *draft, const struct config_line *lines, size_t count)
{
    draft->blocks = arena_alloc(draft->arena, count + 1, sizeof *draft->blocks);
    bool ok = draft->blocks != NULL;
    for (enum option_id id = 0; ok && id < OPTION_COUNT; id++) {
        ok = !options[id].built_in || draft_add(draft, &draft->built_in, id, options[id].built_in);
    }
    for (size_t i = 0; ok && i < count; i++) {
        ok = read_line(draft, &lines[i]);
    }
    if (ok && !draft->block_count) {
        /* The options can be meant for no other block, so they are judged as its own. */
        draft->blocks[draft->block_count++].written = draft->top;
        draft->blocks[0].written.of[OPTION_ROOM] = draft->built_in.of[OPTION_ROOM];
    }
    return ok;
}
