#include "config/parsed_options.h"

#include "config/match.h"
#include "fold/fold.h"

static struct bytes trim(const char *text)
{
    while (text_space_at(text)) {
        text += text_space_at(text);
    }
    const char *end = text;
    for (const char *at = text; *at;) {
        size_t space = text_space_at(at);
        at += space ? space : 1;
        end = space ? end : at;
    }
    return bytes_between(text, end);
}

static void add(struct parsed_options *parsed, struct scope *scope, enum option_id id,
                const char *value, const struct config_line *line)
{
    struct setting *setting = arena_alloc(parsed->arena, 1, sizeof *setting);
    *setting = (struct setting){
        .arena = parsed->arena,
        .option = &options[id],
        .line = line,
        .text = arena_text(parsed->arena, trim(value)),
        .room = scope == &parsed->built_in ? NULL : scope->of[OPTION_ROOM],
    };
    setting_parse(setting);
    struct setting **end = &scope->of[id];
    if (*end && !options[id].repeatable) {
        setting_reject(setting, "given twice, first as %s; keep one", setting_cite(*end).data);
    }
    if (*end && !options[id].adds && ((*end)->off || setting->off)) {
        setting_reject(setting, "%s cannot stand beside other values", options[id].off);
    }
    while (*end) {
        end = &(*end)->next;
    }
    *end = setting;
}

void parsed_options_add(struct parsed_options *parsed, struct scope *scope, enum option_id id,
                        const char *value)
{
    add(parsed, scope, id, value, NULL);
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
static _Noreturn void reject_unknown(struct parsed_options *parsed, struct bytes name,
                                     const struct config_line *line)
{
    const struct option *nearest = option_nearest(name);
    struct text text = {0};
    text_add(&text, "plugin_opt_");
    text_add_escaped(&text, name);
    if (nearest && nearest->need != NEEDS_REDIS && strncmp(nearest->name, "pass", 4) != 0 &&
        !option_hides(nearest, line->value)) {
        text_add(&text, " \"");
        text_add_escaped(&text, trim(line->value));
        text_add(&text, "\"");
    }
    text_add(&text, ": unknown option");
    if (nearest) {
        text_add(&text, "; did you mean plugin_opt_%s?", nearest->name);
    }
    for (size_t id = 0; !nearest && id < OPTION_COUNT; id++) {
        text_add(&text, "%s%s", id ? ", " : "; allowed: ", options[id].name);
    }
    arena_abort(parsed->arena, line, text.data);
}

/* The broker splits a line only at a space, so `interval=2s` arrives as one name. */
static struct bytes name_of(const struct config_line *line)
{
    return (struct bytes){line->name, strcspn(line->name, "\t=:")};
}

static const struct option *option_of(struct parsed_options *parsed, const struct config_line *line)
{
    struct bytes name = name_of(line);
    const struct option *option = option_named(name);
    if (!option) {
        reject_unknown(parsed, name, line);
    }
    if (line->name[name.size] && strcmp(line->name + name.size, "\t") != 0) {
        struct text text = {0};
        text_add(&text,
                 "plugin_opt_%s: a space must follow the name, not a tab, = or :", option->name);
        arena_abort(parsed->arena, line, text.data);
    }
    return option;
}

enum source {
    SOURCE_ONLY,         /* mosquitto.conf, with no rules file */
    SOURCE_BESIDE_RULES, /* mosquitto.conf, with one */
    SOURCE_RULES,
};

static void read_line(struct parsed_options *parsed, const struct config_line *line,
                      enum source source)
{
    const struct option *option = option_of(parsed, line);
    bool is_rule = option->owner != OWNER_PLUGIN || option->is_rule;
    if (source == (is_rule ? SOURCE_BESIDE_RULES : SOURCE_RULES)) {
        struct text text = {0};
        text_add(&text, "plugin_opt_%s: belongs in %s", option->name,
                 is_rule ? "the rules file, since plugin_opt_rules names one"
                         : "mosquitto.conf, not in the rules file");
        arena_abort(parsed->arena, line, text.data);
    }
    enum option_id id = (enum option_id)(option - options);
    parsed->block_count += id == OPTION_ROOM;
    struct scope *scope = option->owner == OWNER_PLUGIN || !parsed->block_count
                              ? &parsed->top
                              : &parsed->blocks[parsed->block_count - 1].written;
    add(parsed, scope, id, line->value, line);
}

/* A default template is parsed for each block, since `{1}` refers to that block's filter. */
static struct template *parse_template(struct parsed_options *parsed,
                                       const struct parsed_block *block, enum option_id id,
                                       enum template_syntax syntax)
{
    if (!parsed_options_find(parsed, &block->written, id)) {
        return NULL;
    }
    struct setting setting = *parsed_options_find(parsed, &block->written, id);
    setting.room = id == OPTION_ROOM ? NULL : block->written.of[OPTION_ROOM];
    struct template *result = template_parse(&setting, syntax, block->filter);
    return result;
}

static void parse_block(struct parsed_options *parsed, struct parsed_block *block)
{
    const struct setting *fold = parsed_options_find(parsed, &block->written, OPTION_FOLD);
    block->fold = folds[fold ? fold->number : 0];
    block->filter = parse_template(parsed, block, OPTION_ROOM, SYNTAX_FILTER);
    block->state_topic = parse_template(parsed, block, OPTION_STATE_TOPIC, SYNTAX_TOPIC);
    block->field = parse_template(parsed, block, OPTION_FIELD, SYNTAX_POINTER);
    if (template_starts_with_dollar(parsed_block_rooms(block))) {
        setting_reject(block->written.of[OPTION_ROOM],
                       "a room's topic never starts with $; add a plugin_opt_state_topic");
    }
    if (fold && block->fold->collects && !block->field) {
        struct setting cited = *fold;
        cited.room = block->written.of[OPTION_ROOM];
        setting_reject(&cited, "needs a plugin_opt_field, such as /%s", block->fold->name);
    }
}

/* Two blocks feed the same rooms if their topics have the same shape, as `live/{1}` and `live/{2}`
 * do. The filters `a/+` and `a/#` do not count as the same. */
static bool same_room(const struct parsed_block *a, const struct parsed_block *b)
{
    return templates_alike(parsed_block_rooms(a), parsed_block_rooms(b)) &&
           ((a->state_topic && b->state_topic) ||
            parsed_block_rooms(a)->rest == parsed_block_rooms(b)->rest);
}

static void copy_lines(struct parsed_options *parsed, const struct config_line *lines, size_t count)
{
    struct arena *arena = parsed->arena;
    parsed->lines = arena_alloc(arena, count + 1, sizeof *lines);
    parsed->line_count = count;
    for (size_t i = 0; i < count; i++) {
        parsed->lines[i] = (struct config_line){
            .name = arena_text(arena, bytes_of(lines[i].name)),
            .value = arena_text(arena, bytes_of(lines[i].value)),
            .file = lines[i].file ? arena_text(arena, bytes_of(lines[i].file)) : NULL,
            .number = lines[i].number,
        };
    }
}

static size_t count_named(const struct config_line *lines, size_t count, enum option_id id)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        found += option_named(name_of(&lines[i])) == &options[id];
    }
    return found;
}

void parsed_options_read(struct parsed_options *parsed, const struct config_line *lines,
                         size_t count, const struct config_lines *rules)
{
    copy_lines(parsed, lines, count);
    bool has_rules = rules || count_named(lines, count, OPTION_RULES);
    size_t most_blocks = rules ? count_named(rules->items, rules->count, OPTION_ROOM)
                               : count_named(lines, count, OPTION_ROOM) + 1;
    parsed->blocks = arena_alloc(parsed->arena, most_blocks, sizeof *parsed->blocks);
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        if (options[id].built_in) {
            parsed_options_add(parsed, &parsed->built_in, id, options[id].built_in);
        }
    }
    for (size_t i = 0; i < count; i++) {
        read_line(parsed, &lines[i], has_rules ? SOURCE_BESIDE_RULES : SOURCE_ONLY);
    }
    for (size_t i = 0; rules && i < rules->count; i++) {
        read_line(parsed, &rules->items[i], SOURCE_RULES);
    }
    if (!parsed->block_count && !has_rules) {
        /* With only the implicit block, the options are its own: one that does not suit it is a
         * mistake. */
        parsed->blocks[parsed->block_count++].written = parsed->top;
        parsed->blocks[0].written.of[OPTION_ROOM] = parsed->built_in.of[OPTION_ROOM];
    }
    for (size_t i = 0; i < parsed->block_count; i++) {
        struct parsed_block *block = &parsed->blocks[i];
        parse_block(parsed, block);
        const struct parsed_block *other = parsed->blocks;
        while (!same_room(other, block)) {
            other++;
        }
        block->first_of_room = other == block ? block : other->first_of_room;
    }
}
