#include "config/build.h"

#include "base/checksum.h"
#include "config/redis_settings.h"
#include "config/router.h"
#include "fold/fold.h"

#include <assert.h>
#include <strings.h>

/* Adds a pointer that matches every member that `field` can name: the key `in-{1}` becomes the
 * prefix `in-`. It stops after the capture of a `#`. */
static struct pointer add_field(struct arena *arena, struct pointer_list *list,
                                const struct template *field)
{
    size_t count = field->rest + template_has_rest(field);
    struct pointer_step *steps = arena_alloc(arena, count, sizeof *steps);
    for (size_t i = 0; i < count; i++) {
        const struct level *level = &field->levels[i];
        steps[i] = (struct pointer_step){level->pieces[0].text, level->capture_count > 0};
    }
    list->items = arena_grow(arena, list->items, list->count, sizeof *list->items);
    return list->items[list->count++] = (struct pointer){steps, count};
}

/* Adds a pointer such as `/a/button_*`. */
static void add_pointer(struct pointer_list *list, const struct setting *setting)
{
    struct pointer added =
        add_field(setting->arena, list, template_parse(setting, SYNTAX_POINTER, NULL));
    for (struct pointer_step *step = added.steps; step < added.steps + added.count; step++) {
        assert(step->key.size > 0);
        step->is_prefix = step->key.data[step->key.size - 1] == '*';
        step->key.size -= step->is_prefix;
    }
}

static void set_member(void *member, const struct setting *setting)
{
    const struct option *option = setting->option;
    if (option->type == TYPE_TEXT) {
        *(char **)member = setting->text;
    } else if (option->type == TYPE_POINTERS) {
        add_pointer(member, setting);
    } else if (option->type == TYPE_NAMES) {
        struct name_list *list = member;
        list->items = arena_grow(setting->arena, list->items, list->count, sizeof *list->items);
        list->items[list->count++] = bytes_of(setting->text);
    } else if (option->size == sizeof(bool)) {
        *(bool *)member = setting->number;
    } else if (option->size == sizeof(uint32_t)) {
        *(uint32_t *)member = (uint32_t)setting->number;
    } else {
        assert(option->size == sizeof(int64_t));
        *(int64_t *)member = setting->number;
    }
}

/* Fills `target`, the zeroed struct for the options of this owner. What is off stays zero. */
static void fill(void *target, enum option_owner owner, const struct scope *scope)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        bool has_member = options[id].owner == owner && options[id].type != TYPE_NONE;
        for (const struct setting *line = scope->of[id]; has_member && line; line = line->next) {
            if (id == OPTION_PASS_LEVEL && strpbrk(line->text, "/+#,")) {
                setting_reject_value(line, "has a /, +, # or comma");
            }
            if (id == OPTION_URGENT && strcasecmp(line->text, "words") == 0) {
                ((struct block *)target)->urgent_words = true;
            } else if (!line->off) {
                set_member((char *)target + options[id].offset, line);
            }
        }
    }
}

/* By what the values mean, so that `1s` and `1000ms` are the same. */
static uint64_t hash_option(const struct scope *scope, enum option_id id, uint64_t hash)
{
    for (const struct setting *setting = scope->of[id]; setting; setting = setting->next) {
        struct text understood = {0};
        setting_write(&understood, setting);
        bool is_text = options[id].form && !setting->off;
        hash = checksum(bytes_of(options[id].name), hash);
        hash = checksum(bytes_of(is_text ? setting->text : understood.data), hash);
    }
    return hash;
}

static uint64_t hash_rules(const struct parsed_options *parsed)
{
    uint64_t hash = 0;
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        hash = options[id].is_rule ? hash_option(&parsed->globals, id, hash) : hash;
    }
    for (size_t i = 0; i < parsed->block_count; i++) {
        for (enum option_id id = 0; id < OPTION_COUNT; id++) {
            hash = hash_option(&parsed->blocks[i].effective, id, hash);
        }
    }
    return hash | 1;
}

static uint64_t block_id(const struct scope *scope)
{
    uint64_t hash = hash_option(scope, OPTION_STATE_TOPIC, hash_option(scope, OPTION_ROOM, 0));
    return hash_option(scope, OPTION_FIELD, hash_option(scope, OPTION_FOLD, hash));
}

static void build_block(struct arena *arena, const struct parsed_block *from, struct block *block,
                        struct room_rule *rule)
{
    *block = (struct block){
        .id = block_id(&from->effective),
        .pattern = from->filter,
        .state_topic = from->state_topic,
        .field = from->field,
        .nests = from->field && template_has_rest(from->field),
        .fold = from->fold,
        .rule = rule,
    };
    fill(block, OWNER_BLOCK, &from->effective);
    if (from->first_of_room == from) {
        fill(rule, OWNER_ROOM, &from->effective);
    }
    assert(rule->interval > 0 && rule->delay <= rule->interval);
    for (size_t i = 0; i < block->events.count; i++) {
        struct pointer_list *events = &rule->events;
        events->items = arena_grow(arena, events->items, events->count, sizeof *events->items);
        events->items[events->count++] = block->events.items[i];
    }
    if (block->fold->follows_clients) {
        assert(block->field);
        add_field(arena, &rule->presence_fields, block->field);
    }
}

struct config *config_build(const struct parsed_options *parsed)
{
    struct arena *arena = parsed->arena;
    struct config *config = arena_alloc(arena, 1, sizeof *config);
    *config = (struct config){.block_count = parsed->block_count, .parsed = parsed, .arena = arena};
    config->blocks = arena_alloc(arena, parsed->block_count, sizeof *config->blocks);
    /* A room's rule has the index of its first block. The other places stay unused. */
    struct room_rule *rules = arena_alloc(arena, parsed->block_count, sizeof *rules);
    for (size_t i = 0; i < parsed->block_count; i++) {
        const struct parsed_block *from = &parsed->blocks[i];
        build_block(arena, from, &config->blocks[i], &rules[from->first_of_room - parsed->blocks]);
    }
    const struct scope *globals = &parsed->globals;
    config->router = router_build(config, globals->of[OPTION_PASS]);
    config->rules_hash = hash_rules(parsed);
    fill(config, OWNER_PLUGIN, globals);
    if (!globals->of[OPTION_STORE]) {
        arena_abort(arena, parsed->lines,
                    "plugin_opt_store is missing; allowed: the path of the file that keeps "
                    "rooms across restarts, or none (or set plugin_opt_redis)");
    }
    if (config->store_path && strstr(config->store_path, "://")) {
        setting_reject_value(globals->of[OPTION_STORE], "a URL belongs in plugin_opt_redis");
    }
    redis_settings_parse(globals, &config->redis);
    return config;
}
