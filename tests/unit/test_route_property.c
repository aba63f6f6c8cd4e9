/* Seeded configs and topics, against a matcher that tries each block's regular expression in turn.
 */
#include "config/match.h"
#include "config/route.h"
#include "config/setting.h"
#include "unit/config_assert.h"

#include <regex.h>

#define SEEDS 4000
#define MAX_BLOCKS 6
#define PICK(seed, ...) pick(seed, (const char *[]){__VA_ARGS__, NULL})

/* One filter or state topic, as it is written and as a regular expression over "/" + topic. */
struct shape {
    struct text written;
    regex_t regex;
    size_t pluses;
    bool has_rest;
};

struct model {
    struct shape pass;
    struct shape filters[MAX_BLOCKS];
    struct shape state_topics[MAX_BLOCKS]; /* nothing written: none */
    size_t block_count;
    struct text config;
};

static size_t below(unsigned *seed, size_t limit)
{
    return (size_t)rand_r(seed) / 16 % limit;
}

static const char *pick(unsigned *seed, const char *const *choices)
{
    size_t count = 1;
    while (choices[count]) {
        count++;
    }
    return choices[below(seed, count)];
}

static void compile(struct shape *shape, const char *expression)
{
    struct text anchored = {0};
    text_add(&anchored, "^%s$", expression);
    assert_int_equal(regcomp(&shape->regex, anchored.data, REG_EXTENDED), 0);
}

static void make_filter(struct shape *filter, unsigned *seed)
{
    struct text expression = {0};
    size_t count = 1 + below(seed, 3);
    for (size_t i = 0; i < count; i++) {
        const char *level =
            i ? PICK(seed, "a", "b", "", "+", "+", "set") : PICK(seed, "a", "b", "+");
        level = i + 1 == count && below(seed, 4) == 0 ? "#" : level;
        text_add(&filter->written, "%s%s", i ? "/" : "", level);
        filter->pluses += *level == '+';
        filter->has_rest = *level == '#';
        text_add(&expression, "%s%s", filter->has_rest ? "" : "/",
                 filter->has_rest ? "(/.*)?"
                 : *level == '+'  ? "([^/]*)"
                                  : level);
    }
    compile(filter, expression.data);
}

static void make_state_topic(struct shape *topic, const struct shape *filter, unsigned *seed)
{
    struct text expression = {0};
    text_add(&topic->written, "%s", PICK(seed, "a", "s", "s"));
    text_add(&expression, "/%s", topic->written.data);
    for (size_t i = below(seed, 3); i > 0; i--) {
        if (filter->has_rest && !topic->has_rest && below(seed, 2)) {
            topic->has_rest = true;
            text_add(&topic->written, "/{%zu}", filter->pluses + 1);
            text_add(&expression, "(/.*)?");
            continue;
        }
        const char *before = PICK(seed, "", "", "a", "b");
        text_add(&topic->written, "/%s", before);
        text_add(&expression, "/%s", before);
        for (size_t captures = filter->pluses ? below(seed, 3) : 0; captures > 0; captures--) {
            const char *after = PICK(seed, "", "a", "b");
            text_add(&topic->written, "{%zu}%s", 1 + below(seed, filter->pluses), after);
            text_add(&expression, "[^/]*%s", after);
        }
    }
    compile(topic, expression.data);
}

static void make_model(struct model *model, unsigned *seed)
{
    *model = (struct model){.block_count = 1 + below(seed, MAX_BLOCKS)};
    make_filter(&model->pass, seed);
    text_add(&model->config, "store none\npass %s\n", model->pass.written.data);
    for (size_t i = 0; i < model->block_count; i++) {
        make_filter(&model->filters[i], seed);
        text_add(&model->config, "room %s\n", model->filters[i].written.data);
        if (below(seed, 2)) {
            make_state_topic(&model->state_topics[i], &model->filters[i], seed);
            text_add(&model->config, "state_topic %s\n", model->state_topics[i].written.data);
        }
    }
}

static void free_model(struct model *model)
{
    regfree(&model->pass.regex);
    for (size_t i = 0; i < model->block_count; i++) {
        regfree(&model->filters[i].regex);
        if (model->state_topics[i].written.size) {
            regfree(&model->state_topics[i].regex);
        }
    }
}

/* With a slash in front, which gives every level one. */
static struct text make_path(unsigned *seed)
{
    struct text path = {0};
    text_add(&path, "/%s", PICK(seed, "a", "a", "b", "s", "s", "$a"));
    for (size_t i = below(seed, 4); i > 0; i--) {
        text_add(&path, "/%s", PICK(seed, "a", "b", "", "set", "ab", "ba", "aab"));
    }
    return path;
}

static bool matches(const struct shape *shape, const char *path, regmatch_t *groups)
{
    return shape->written.size && path[1] != '$' &&
           regexec(&shape->regex, path, groups ? 5 : 0, groups, 0) == 0;
}

/* The group of a # holds its own slash, or nothing. */
static struct text fill(const char *template, const char *path, const regmatch_t *groups,
                        const struct shape *filter)
{
    struct text room = {0};
    for (const char *at = template; *at; at++) {
        if (*at != '{') {
            text_add(&room, "%c", *at);
            continue;
        }
        size_t number = (size_t)(at[1] - '0');
        regmatch_t group = groups[number].rm_so < 0 ? (regmatch_t){0, 0} : groups[number];
        room.size -= number > filter->pluses;
        text_add(&room, "%.*s", (int)(group.rm_eo - group.rm_so), path + group.rm_so);
        at += 2;
    }
    return room;
}

/* Whether the # or a + other than the first matched a level "set". */
static bool has_set(const char *path, const regmatch_t *groups, const struct shape *filter)
{
    struct text levels = {0};
    for (size_t i = filter->pluses ? 2 : 1; i <= filter->pluses + filter->has_rest; i++) {
        if (groups[i].rm_so >= 0) {
            text_add(&levels, "/%.*s/", (int)(groups[i].rm_eo - groups[i].rm_so),
                     path + groups[i].rm_so);
        }
    }
    return strstr(levels.data, "/set/") != NULL;
}

static enum route_kind model_route(const struct model *model, const char *path, size_t *block,
                                   struct text *room)
{
    if (matches(&model->pass, path, NULL)) {
        return ROUTE_OTHER;
    }
    enum route_kind untaken = ROUTE_OTHER;
    for (size_t i = 0; i < model->block_count; i++) {
        untaken = matches(&model->state_topics[i], path, NULL) ? ROUTE_STATE_TOPIC : untaken;
    }
    for (*block = 0; *block < model->block_count; ++*block) {
        const struct shape *filter = &model->filters[*block];
        const struct shape *state_topic = &model->state_topics[*block];
        regmatch_t groups[5];
        if (matches(filter, path, groups)) {
            bool is_own = !state_topic->written.size;
            *room = fill(is_own ? path + 1 : state_topic->written.data, path, groups, filter);
            return is_own && has_set(path, groups, filter) ? untaken : ROUTE_UPDATE;
        }
    }
    return untaken;
}

static bool routes_as_modelled(const struct config *config, const struct model *model,
                               const char *path, int *seen)
{
    size_t block = 0;
    struct text room;
    struct route route;
    enum route_kind kind = model_route(model, path, &block, &room);
    seen[kind]++;
    bool agrees = route_find(config, path + 1, &route) == kind;
    if (agrees && kind == ROUTE_UPDATE) {
        struct buffer scratch = {0};
        agrees = route.block == &config->blocks[block] &&
                 bytes_equal(route.topic, bytes_of(path + 1)) &&
                 bytes_equal(route_room(&route, &scratch), bytes_of(room.data)) &&
                 route_rule_of_room(config, room.data) == route.block->rule;
        buffer_free(&scratch);
    }
    return agrees;
}

static void routing_agrees_with_trying_each_block(void **unused)
{
    (void)unused;
    int seen[3] = {0};
    for (unsigned number = 0; number < SEEDS; number++) {
        unsigned seed = number;
        static struct model model;
        make_model(&model, &seed);
        struct problem problem;
        struct config *config = config_of_bytes(bytes_of(model.config.data), &problem);
        if (!config && !strstr(problem.text, "same room") && !strstr(problem.text, "no topic")) {
            fail_msg("seed %u: %s", number, problem.text);
        }
        for (int i = 0; config && i < 100; i++) {
            struct text path = make_path(&seed);
            if (!routes_as_modelled(config, &model, path.data, seen)) {
                fail_msg("seed %u, topic %s:\n%s", number, path.data + 1, model.config.data);
            }
        }
        config_free(config);
        free_model(&model);
    }
    assert_true(seen[ROUTE_OTHER] > 1000 && seen[ROUTE_UPDATE] > 1000 &&
                seen[ROUTE_STATE_TOPIC] > 1000);
}

static struct template *parse(struct arena *arena, const char *written,
                              const struct template *filter)
{
    if (setjmp(arena->on_abort)) {
        fail_msg("%s", arena->problem.text);
    }
    struct setting setting = {.arena = arena,
                              .option = &options[OPTION_ROOM],
                              .text = arena_text(arena, bytes_of(written))};
    return template_parse(&setting, filter ? SYNTAX_TOPIC : SYNTAX_FILTER, filter);
}

/* Tries every way to add up to `more` of a, b and / to the topic. */
static bool some_topic_matches_both(const struct template *a, const struct template *b, char *topic,
                                    size_t size, size_t more)
{
    struct bytes bytes = {topic, size};
    bool found = template_matches(a, bytes) && template_matches(b, bytes);
    for (const char *next = "ab/"; more && *next && !found; next++) {
        topic[size] = *next;
        found = some_topic_matches_both(a, b, topic, size + 1, more - 1);
    }
    return found;
}

static void templates_overlap_when_some_topic_matches_both(void **unused)
{
    (void)unused;
    static const char *const texts[] = {
        "a",         "a/b",        "a/{1}",    "a/a{1}",    "a/{1}b",  "a/b{1}b",   "a/{1}a{1}",
        "a/{2}",     "a/{2}/b",    "a/b/{2}",  "a/{1}/{2}", "a/{1}/a", "a/{2}/a/b", "a/a/{2}/a",
        "a/{1}/{1}", "a/{2}/a{1}", "a/b/b{1}", "a/",        "b/{2}",   "a/a/b",
    };
    struct arena *arena = calloc(1, sizeof *arena);
    const struct template *filter = parse(arena, "+/#", NULL);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        for (size_t j = 0; j < COUNT_OF(texts); j++) {
            const struct template *a = parse(arena, texts[i], filter);
            const struct template *b = parse(arena, texts[j], filter);
            char topic[16] = {*texts[i]};
            if (templates_overlap(a, b) != some_topic_matches_both(a, b, topic, 1, 8)) {
                fail_msg("%s and %s", texts[i], texts[j]);
            }
        }
    }
    arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(routing_agrees_with_trying_each_block),
        cmocka_unit_test(templates_overlap_when_some_topic_matches_both),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
