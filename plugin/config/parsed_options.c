#include "config/parsed_options.h"

#include "config/match.h"
#include "fold/fold.h"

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

static bool append(struct parsed_options *parsed, struct setting **first, struct setting *setting)
{
    if (*first && !setting->option->repeatable) {
        struct text earlier = setting_cite(*first);
        return setting_reject(setting, parsed->problem, "given twice, first as %s; keep one",
                              earlier.data);
    }
    if (*first && !setting->option->adds && ((*first)->off || setting->off)) {
        return setting_reject(setting, parsed->problem, "%s cannot stand beside other values",
                              setting->option->off);
    }
    while (*first) {
        first = &(*first)->next;
    }
    *first = setting;
    return true;
}

bool parsed_options_add(struct parsed_options *parsed, struct scope *scope, enum option_id id,
                        const char *value)
{
    struct setting *setting = arena_alloc(parsed->arena, 1, sizeof *setting);
    char *text = arena_text(parsed->arena, trim(value));
    if (!setting || !text) {
        return false;
    }
    *setting = (struct setting){.option = &options[id], .text = text};
    if (scope != &parsed->built_in) {
        setting->room = scope->of[OPTION_ROOM];
    }
    return setting_parse(setting, parsed->problem) && append(parsed, &scope->of[id], setting);
}

struct setting *parsed_options_find(const struct parsed_options *parsed, const struct scope *own,
                                    enum option_id id)
{
    return own->of[id]          ? own->of[id]
           : parsed->top.of[id] ? parsed->top.of[id]
                                : parsed->built_in.of[id];
}

/* An unknown option such as `redis_pass` may hold a password. So the value is shown only if the
 * name looks like a typo of an option that has nothing to do with passwords or Redis. */
static bool reject_unknown(struct parsed_options *parsed, struct bytes name, const char *value)
{
    const struct option *nearest = option_nearest(name);
    struct text text = {0};
    text_add(&text, "plugin_opt_");
    text_add_escaped(&text, name);
    if (nearest && nearest->need != NEEDS_REDIS && strncmp(nearest->name, "pass", 4) != 0 &&
        !option_hides(nearest, value)) {
        text_add(&text, " \"");
        text_add_escaped(&text, trim(value));
        text_add(&text, "\"");
    }
    text_add(&text, ": unknown option");
    if (nearest) {
        text_add(&text, "; did you mean plugin_opt_%s?", nearest->name);
    }
    for (size_t id = 0; !nearest && id < OPTION_COUNT; id++) {
        text_add(&text, "%s%s", id ? ", " : "; allowed: ", options[id].name);
    }
    return problem_set(parsed->problem, "%s", text.data);
}

static bool read_line(struct parsed_options *parsed, const struct config_line *line)
{
    /* The broker splits a line only at a space, so `interval=2s` arrives as one name. */
    struct bytes name = {line->name, strcspn(line->name, "\t=:")};
    const struct option *option = option_named(name);
    if (!option) {
        return reject_unknown(parsed, name, line->value);
    }
    if (line->name[name.size] && strcmp(line->name + name.size, "\t") != 0) {
        return problem_set(
            parsed->problem,
            "plugin_opt_%s: a space must follow the name, not a tab, = or :", option->name);
    }
    enum option_id id = (enum option_id)(option - options);
    parsed->block_count += id == OPTION_ROOM;
    struct scope *scope = option->owner == OWNER_PLUGIN || !parsed->block_count
                              ? &parsed->top
                              : &parsed->blocks[parsed->block_count - 1].written;
    return parsed_options_add(parsed, scope, id, line->value);
}

/* A default template is parsed for each block, since `{1}` refers to that block's filter. */
static bool parse_template(struct parsed_options *parsed, const struct parsed_block *block,
                           enum option_id id, enum template_syntax syntax,
                           struct template **template)
{
    if (!parsed_options_find(parsed, &block->written, id)) {
        return true;
    }
    struct setting setting = *parsed_options_find(parsed, &block->written, id);
    const char *mistake =
        template_parse(parsed->arena, setting.text, syntax, block->filter, template);
    if (!mistake && syntax == SYNTAX_TOPIC) {
        mistake = (*template)->levels[0].capture_count     ? "has a capture in its first level"
                  : template_starts_with_dollar(*template) ? "starts with $"
                                                           : NULL;
    }
    setting.room = id == OPTION_ROOM ? NULL : block->written.of[OPTION_ROOM];
    return !mistake || setting_reject_value(&setting, parsed->problem, mistake);
}

static bool parse_block(struct parsed_options *parsed, struct parsed_block *block)
{
    const struct setting *fold = parsed_options_find(parsed, &block->written, OPTION_FOLD);
    block->fold = folds[fold ? fold->number : 0];
    if (!parse_template(parsed, block, OPTION_ROOM, SYNTAX_FILTER, &block->filter) ||
        !parse_template(parsed, block, OPTION_STATE_TOPIC, SYNTAX_TOPIC, &block->state_topic) ||
        !parse_template(parsed, block, OPTION_FIELD, SYNTAX_POINTER, &block->field)) {
        return false;
    }
    if (template_starts_with_dollar(parsed_block_rooms(block))) {
        return setting_reject(block->written.of[OPTION_ROOM], parsed->problem,
                              "a room's topic never starts with $; add a plugin_opt_state_topic");
    }
    if (fold && block->fold->collects && !block->field) {
        struct setting cited = *fold;
        cited.room = block->written.of[OPTION_ROOM];
        return setting_reject(&cited, parsed->problem, "needs a plugin_opt_field, such as /%s",
                              block->fold->name);
    }
    return true;
}

/* Two blocks feed the same rooms if their topics have the same shape, as `live/{1}` and `live/{2}`
 * do. The filters `a/+` and `a/#` do not count as the same. */
static bool same_room(const struct parsed_block *a, const struct parsed_block *b)
{
    return templates_alike(parsed_block_rooms(a), parsed_block_rooms(b)) &&
           ((a->state_topic && b->state_topic) ||
            parsed_block_rooms(a)->rest == parsed_block_rooms(b)->rest);
}

static const struct parsed_block *first_of_room(const struct parsed_options *parsed,
                                                const struct parsed_block *block)
{
    const struct parsed_block *other = parsed->blocks;
    while (!same_room(other, block)) {
        other++;
    }
    return other == block ? block : other->first_of_room;
}

bool parsed_options_read(struct parsed_options *parsed, const struct config_line *lines,
                         size_t count)
{
    parsed->blocks = arena_alloc(parsed->arena, count + 1, sizeof *parsed->blocks);
    bool ok = parsed->blocks != NULL;
    for (enum option_id id = 0; ok && id < OPTION_COUNT; id++) {
        ok = !options[id].built_in ||
             parsed_options_add(parsed, &parsed->built_in, id, options[id].built_in);
    }
    for (size_t i = 0; ok && i < count; i++) {
        ok = read_line(parsed, &lines[i]);
    }
    if (ok && !parsed->block_count) {
        /* With only the implicit block, the options are its own: one that does not suit it is a
         * mistake. */
        parsed->blocks[parsed->block_count++].written = parsed->top;
        parsed->blocks[0].written.of[OPTION_ROOM] = parsed->built_in.of[OPTION_ROOM];
    }
    for (struct parsed_block *block = parsed->blocks;
         ok && block < parsed->blocks + parsed->block_count; block++) {
        ok = parse_block(parsed, block);
        block->first_of_room = ok ? first_of_room(parsed, block) : NULL;
    }
    return ok;
}
