#include "config/router.h"

#include "config/match.h"
#include "config/setting.h"

#include <assert.h>
#include <stdint.h>

/* A block whose state topic may match. The trie treats a level such as `floor-{1}` as `+`, so the
 * topic must still be matched against the whole template. */
struct candidate {
    const struct block *block;
    struct candidate *next;
};

/* The filters and state topics that end at one node. */
struct ending {
    const struct block *first_block;
    struct candidate *state_topics;
    bool passed;
};

/* All nodes for literal levels share one hash table, keyed by parent and name. The config fills
 * it, so clients cannot lengthen a chain. */
struct node {
    const struct node *parent;
    struct bytes name;
    uint32_t hash; /* of the path to here */
    struct node *next_in_bucket;
    struct node *any_level;
    struct ending *here;
    struct ending *here_and_below; /* those that go on with `#` */
};

struct router {
    struct arena *arena;
    /* The second is for topics that start with $, which a leading wildcard must not match. */
    struct node roots[2];
    unsigned bucket_shift;
    struct node *buckets[];
};

static uint32_t hash_more(uint32_t hash, char byte)
{
    return hash * 33 + (unsigned char)byte;
}

static size_t bucket_of(const struct router *router, uint32_t hash)
{
    return (uint32_t)(hash * 0x9e3779b1U) >> router->bucket_shift;
}

static inline struct node *find_child(const struct router *router, const struct node *parent,
                                      struct bytes name, uint32_t hash)
{
    struct node *node = router->buckets[bucket_of(router, hash)];
    while (node &&
           !(node->hash == hash && node->parent == parent && bytes_equal(node->name, name))) {
        node = node->next_in_bucket;
    }
    return node;
}

static struct node *add_child(struct router *router, struct node *parent, const struct level *level)
{
    struct bytes name = level->capture_count ? bytes_of("+") : level->pieces[0].text;
    uint32_t hash = hash_more(parent->hash, '/');
    for (size_t i = 0; i < name.size; i++) {
        hash = hash_more(hash, name.data[i]);
    }
    struct node *node =
        level->capture_count ? parent->any_level : find_child(router, parent, name, hash);
    if (!node) {
        struct node **link =
            level->capture_count ? &parent->any_level : &router->buckets[bucket_of(router, hash)];
        node = arena_alloc(router->arena, 1, sizeof *node);
        *node =
            (struct node){.parent = parent, .name = name, .hash = hash, .next_in_bucket = *link};
        *link = node;
    }
    return node;
}

static struct ending *add_ending(struct router *router, const struct template *template)
{
    struct node *node = &router->roots[template_starts_with_dollar(template)];
    for (size_t i = 0; i < template->rest; i++) {
        node = add_child(router, node, &template->levels[i]);
    }
    struct ending **ending = template_has_rest(template) ? &node->here_and_below : &node->here;
    if (!*ending) {
        *ending = arena_alloc(router->arena, 1, sizeof **ending);
    }
    return *ending;
}

static void add_state_topic(struct router *router, const struct block *block)
{
    struct ending *ending = add_ending(router, block->state_topic);
    for (const struct candidate *known = ending->state_topics; known; known = known->next) {
        if (templates_alike(known->block->state_topic, block->state_topic)) {
            return;
        }
    }
    struct candidate *candidate = arena_alloc(router->arena, 1, sizeof *candidate);
    *candidate = (struct candidate){block, ending->state_topics};
    ending->state_topics = candidate;
}

struct router *router_build(const struct config *config, const struct setting *passes)
{
    /* An estimate, which only sizes the hash table. */
    size_t nodes = 8 * config->block_count;
    for (const struct setting *pass = passes; pass; pass = pass->next) {
        nodes += 2;
    }
    unsigned bits = 6;
    while (((size_t)1 << bits) < 4 * nodes) {
        bits++;
    }
    struct router *router =
        arena_alloc(config->arena, 1, sizeof *router + (sizeof(void *) << bits));
    router->arena = config->arena;
    router->bucket_shift = 32 - bits;
    for (const struct setting *pass = passes; pass; pass = pass->next) {
        add_ending(router, template_parse(pass, SYNTAX_FILTER, NULL))->passed = true;
    }
    for (size_t i = 0; i < config->block_count; i++) {
        const struct block *block = &config->blocks[i];
        struct ending *ending = add_ending(router, block->pattern);
        assert(!ending->first_block); /* conflicts_check rejects a repeated filter */
        ending->first_block = block;
        if (block->state_topic) {
            add_state_topic(router, block);
        }
    }
    return router;
}

static inline void add_matches(const struct ending *ending, const char *topic,
                               struct matches *matches)
{
    if (!ending) {
        return;
    }
    matches->passed |= ending->passed;
    if (ending->first_block &&
        (!matches->first_block || ending->first_block < matches->first_block)) {
        matches->first_block = ending->first_block;
    }
    for (const struct candidate *candidate = ending->state_topics;
         candidate && !matches->state_topic_of; candidate = candidate->next) {
        if (template_matches(candidate->block->state_topic, bytes_of(topic))) {
            matches->state_topic_of = candidate->block;
        }
    }
}

/* `level` is NULL past the topic's end. Recurses only where the trie forks, so the config bounds
 * the depth. */
static void walk(const struct router *router, const struct node *node, const char *topic,
                 const char *level, struct matches *matches)
{
    while (node) {
        add_matches(node->here_and_below, topic, matches);
        if (!level) {
            add_matches(node->here, topic, matches);
            return;
        }
        uint32_t hash = hash_more(node->hash, '/');
        const char *end = level;
        for (; *end && *end != '/'; end++) {
            hash = hash_more(hash, *end);
        }
        const struct node *literal = find_child(router, node, bytes_between(level, end), hash);
        level = *end ? end + 1 : NULL;
        if (literal && node->any_level) {
            walk(router, node->any_level, topic, level, matches);
        }
        node = literal ? literal : node->any_level;
    }
}

void router_search(const struct router *router, const char *topic, struct matches *matches)
{
    *matches = (struct matches){0};
    walk(router, &router->roots[*topic == '$'], topic, topic, matches);
}
