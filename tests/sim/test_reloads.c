/* New rules for the brokers of a running cluster, one broker at a time. */
#include "base/memory.h"
#include "sim/story.h"

#include <stdlib.h>

#define MERGE "room r/+\n"
#define LIKES "room r/+/like\nstate_topic r/{1}\nfield /likes\nfold count\ncreate true\n"
#define HERE "room r/+/here\nstate_topic r/{1}\nfield /viewers\nfold presence\ncreate true\n"
#define OTHER "room other/+\n"

enum {
    MOST_RELOADS = 400
};

/* They all last to the end of a test. */
static struct config *configs[MOST_RELOADS];
static size_t config_count;
static int differences_logged, agreements_logged;

static void count_line(void *context, enum severity severity, const char *line)
{
    (void)context;
    (void)severity;
    differences_logged += strstr(line, "the rules differ") != NULL;
    agreements_logged += strstr(line, "the same rules again") != NULL;
}

static int start(void **state)
{
    (void)state;
    story_start_with(MERGE LIKES HERE);
    differences_logged = agreements_logged = 0;
    for (int i = 0; i < NODES; i++) {
        world->nodes[i].rooms->log.write = count_line;
    }
    return 0;
}

static int finish(void **state)
{
    int result = story_finish(state);
    while (config_count) {
        config_free(configs[--config_count]);
    }
    return result;
}

static void reload(int index, const char *rules)
{
    struct sim_node *node = &world->nodes[index];
    node_run(node, world->now, NULL);
    assert_in_range(config_count, 0, MOST_RELOADS - 1);
    node->config = configs[config_count++] = config_of(rules, true);
    engine_reload(node->engine, node->config);
}

static void reload_all(const char *rules, nanos then_wait)
{
    for (int i = 0; i < NODES; i++) {
        reload(i, rules);
        world_run_for(world, then_wait);
    }
}

static void only_a_difference_that_lasts_is_logged_and_only_once(void **state)
{
    (void)state;
    reload_all(MERGE LIKES, SECOND / 2);
    reload(0, "interval 1000MS\n" MERGE LIKES);
    world_run_for(world, MINUTE);
    assert_int_equal(differences_logged + agreements_logged, 0);
    reload(0, MERGE);
    world_run_for(world, 6 * SECOND);
    assert_int_equal(differences_logged, NODES);
    world_run_for(world, MINUTE);
    assert_int_equal(agreements_logged, 0);
    reload_all(MERGE, 2 * SECOND);
    assert_int_equal(differences_logged, NODES);
    assert_int_equal(agreements_logged, NODES);
}

static void a_broker_that_loses_a_rule_hands_over_its_updates_and_ends_its_presences(void **state)
{
    (void)state;
    publish(0, "r/1/here", "1", 0);
    publish(1, "r/1/here", "1", 5 * SECOND);
    assert_all_sent(1, "{\"viewers\":2}");
    publish(0, "r/1/like", "", 0);
    publish(0, "r/1/like", "", 0);
    reload(0, OTHER);
    world_run_for(world, 5 * SECOND);
    assert_string_equal(sent[0][1].payload, "{\"viewers\":2}");
    assert_string_equal(sent[2][1].payload, "{\"likes\":2,\"viewers\":1}");
    int frames = sent[2][1].count;
    reload(0, MERGE LIKES HERE);
    world_run_for(world, 5 * SECOND);
    assert_all_sent(1, "{\"likes\":2,\"viewers\":1}");
    assert_int_equal(sent[2][1].count, frames);
}

static void timers_follow_the_new_rules(void **state)
{
    (void)state;
    reload_all(MERGE "interval 1h\n", 0);
    publish(0, "r/1", "1", MINUTE);
    assert_all_sent(1, "");
    reload_all(MERGE "expire 2m\n", SECOND);
    assert_all_sent(1, "1");
    world_run_for(world, 50 * SECOND);
    assert_all_sent(1, "1");
    world_run_for(world, 10 * SECOND);
    assert_all_sent(1, "");
}

static const char *any_of(const char *a, const char *b, const char *c)
{
    return (const char *[]){a, b, c}[world_random(world, 3)];
}

static bool is_accepted(int node, int room, const char *input)
{
    char topic[16];
    snprintf(topic, sizeof topic, "r/%d/%s", room, input);
    struct route route;
    return route_find(world->nodes[node].config, topic, &route) == ROUTE_UPDATE &&
           world_update(world, node, 0, topic, "1", false);
}

static void flood_with_reloads(uint64_t seed)
{
    int likes[ROOMS] = {0};
    bool present[NODES][ROOMS] = {{false}};
    world->random = seed;
    for (int turn = 0; turn < 600; turn++) {
        int node = (int)world_random(world, NODES);
        int room = (int)world_random(world, ROOMS);
        uint64_t choice = world_random(world, 100);
        if (choice < 55) {
            likes[room] += is_accepted(node, room, "like");
        } else if (choice < 65) {
            present[node][room] |= is_accepted(node, room, "here");
        } else if (choice < 75) {
            char rules[400];
            const char *presence = any_of("", HERE, HERE);
            snprintf(rules, sizeof rules, "%s%s" OTHER "%s%s",
                     any_of("interval 100ms\n", "interval 5s\n", "unchanged skip\n"),
                     any_of("", "retain false\n", "expire 1d\n"), any_of("", LIKES, ""), presence);
            reload(node, rules);
            if (!*presence) {
                memset(present[node], 0, sizeof present[node]);
            }
        } else if (choice < 77) {
            world_cut(world, node, !world->links[node].is_cut && world_random(world, 2));
        } else {
            world_run_for(world, (nanos)world_random(world, choice < 90 ? 20 : 900) * MILLISECOND);
        }
    }
    for (int node = 0; node < NODES; node++) {
        world_cut(world, node, false);
    }
    reload_all(LIKES HERE, 0);
    world_run_for(world, MINUTE);
    for (int room = 0; room < ROOMS; room++) {
        char wanted[64];
        snprintf(wanted, sizeof wanted, "{\"likes\":%d,\"viewers\":%d}", likes[room],
                 present[0][room] + present[1][room] + present[2][room]);
        for (int node = 0; node < NODES; node++) {
            if (strcmp(sent[node][room].payload, wanted) != 0 || world->nodes[node].has_spun) {
                fail_msg("seed %d: node %d shows %s for room %d, not %s", (int)seed, node,
                         sent[node][room].payload, room, wanted);
            }
        }
    }
}

static void reloads_in_a_flood_with_outages_lose_nothing(void **state)
{
    const char *one = getenv("SEED");
    const char *many = getenv("SEEDS");
    uint64_t first = one ? strtoull(one, NULL, 10) : 1;
    uint64_t count = one ? 1 : 1 + (many ? strtoull(many, NULL, 10) : 1000) / 5;
    for (uint64_t seed = first; seed < first + count; seed++) {
        assert_int_equal(finish(state), 0);
        start(state);
        for (int room = 0; room < ROOMS; room++) {
            assert_true(is_accepted(0, room, "here"));
        }
        world_run_for(world, SECOND);
        node_disconnect(&world->nodes[0], world->now, 0);
        flood_with_reloads(seed);
    }
}

#define RELOAD_STORY(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RELOAD_STORY(only_a_difference_that_lasts_is_logged_and_only_once),
        RELOAD_STORY(a_broker_that_loses_a_rule_hands_over_its_updates_and_ends_its_presences),
        RELOAD_STORY(timers_follow_the_new_rules),
        RELOAD_STORY(reloads_in_a_flood_with_outages_lose_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
