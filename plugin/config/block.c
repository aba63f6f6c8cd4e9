#include "config/block.h"

#include "config/parsed_options.h"
#include "fold/fold.h"

#include <assert.h>
#include <strings.h>

static bool add_pointer(const struct parsed_options *parsed, struct pointer_list *list,
                        const struct setting *setting)
{
    const char *mistake = pointer_list_parse(parsed->arena, list, setting->text);
    return !mistake || setting_reject_value(setting, parsed->problem, mistake);
}

static bool build_pointers(const struct parsed_options *parsed, const struct scope *scope,
                           struct block *block, struct room_rule *rule)
{
    bool ok = true;
    for (const struct setting *line = scope_values(scope, OPTION_URGENT); ok && line;
         line = line->next) {
        bool is_words = strcasecmp(line->text, "words") == 0;
        block->urgent_words |= is_words;
        ok = is_words || add_pointer(parsed, &block->urgent, line);
    }
    for (const struct setting *line = scope_values(scope, OPTION_EVENT); ok && line;
         line = line->next) {
        ok = add_pointer(parsed, &block->events, line) && add_pointer(parsed, &rule->events, line);
    }
    return ok && (!block->fold->follows_clients ||
                  pointer_list_add_field(parsed->arena, &rule->presence_fields, block->field));
}

static bool build_pass_levels(const struct parsed_options *parsed, const struct scope *scope,
                              struct block *block)
{
    block->pass_levels = arena_alloc(parsed->arena, scope_count(scope, OPTION_PASS_LEVEL),
                                     sizeof *block->pass_levels);
    for (const struct setting *name = scope_values(scope, OPTION_PASS_LEVEL);
         name && block->pass_levels; name = name->next) {
        if (strpbrk(name->text, "/+#,")) {
            return setting_reject_value(name, parsed->problem, "has a /, +, # or comma");
        }
        block->pass_levels[block->pass_level_count++] = bytes_of(name->text);
    }
    return block->pass_levels != NULL;
}

static struct room_rule rule_of(const struct scope *scope)
{
    return (struct room_rule){
        .interval = scope_number(scope, OPTION_INTERVAL),
        .delay = scope_number(scope, OPTION_DELAY),
        .expire = scope_number(scope, OPTION_EXPIRE),
        .qos = (int)scope_number(scope, OPTION_QOS),
        .retain = (enum retain_mode)scope_number(scope, OPTION_RETAIN),
        .skip_unchanged = scope_number(scope, OPTION_UNCHANGED),
    };
}

static struct block block_of(const struct parsed_block *from, const struct room_rule *rule)
{
    const struct scope *scope = &from->effective;
    return (struct block){
        .filter = scope_text(scope, OPTION_ROOM),
        .pattern = from->filter,
        .state_topic = from->state_topic,
        .field = from->field,
        .nests = from->field && template_has_rest(from->field),
        .fold = from->fold,
        .rule = rule,
        .keep_nulls = scope_number(scope, OPTION_NULLS),
        .create = scope_number(scope, OPTION_CREATE),
        .forward_raw = scope_number(scope, OPTION_RAW),
        .pass_words = scope_number(scope, OPTION_WORDS),
        .keep = (size_t)scope_number(scope, OPTION_KEEP),
        .max_update = (size_t)scope_number(scope, OPTION_MAX_UPDATE),
    };
}

struct block *blocks_build(const struct parsed_options *parsed)
{
    struct block *blocks = arena_alloc(parsed->arena, parsed->block_count, sizeof *blocks);
    /* A room's rule has the index of its first block. The other places stay unused. */
    struct room_rule *rules = arena_alloc(parsed->arena, parsed->block_count, sizeof *rules);
    bool ok = blocks && rules;
    for (size_t i = 0; ok && i < parsed->block_count; i++) {
        const struct parsed_block *from = &parsed->blocks[i];
        struct room_rule *rule = &rules[from->first_of_room - parsed->blocks];
        if (from->first_of_room == from) {
            *rule = rule_of(&from->effective);
        }
        assert(rule->interval > 0 && rule->delay <= rule->interval);
        assert(from->field || !from->fold->collects);
        blocks[i] = block_of(from, rule);
        ok = build_pointers(parsed, &from->effective, &blocks[i], rule) &&
             build_pass_levels(parsed, &from->effective, &blocks[i]);
    }
    return ok ? blocks : NULL;
}
