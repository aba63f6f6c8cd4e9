/* New rules for a running engine. */
#include "base/memory.h"
#include "room/restore.h"
#include "unit/config_assert.h"
#include "unit/core.h"
#include "unit/dice.h"
#include "unit/failing_malloc.h"

#include <stdio.h>

#define ROOMS "room r/+\n"
#define OTHER "room other/+\n"
#define INPUT(name, fold, field)                                                                   \
    "room r/+/" name "\nstate_topic r/{1}\nfold " fold "\nfield " field "\n"
#define LIKES INPUT("like", "count", "/likes")
#define HERE INPUT("here", "presence", "/viewers")
#define ALSO_HERE INPUT("also", "presence", "/viewers")

#define RELOAD_TEST(name) static void name(void **state __attribute__((unused)))

static struct core *core;

static int finish(void **state)
{
    (void)state;
    core_free(core);
    return memory_used() != 0;
}

static void send_as(unsigned client, const char *topic, const char *payload)
{
    assert_true(
        core_publish(core, (struct publish){topic, bytes_of(payload), true, client, false}));
}

static void send(const char *topic, const char *payload)
{
    send_as(0, topic, payload);
}

static const struct sent_frame *shown(const char *topic, const char *payload)
{
    const struct sent_frame *frame = core_last_frame(core, topic);
    assert_non_null(frame);
    assert_string_equal(frame->payload, payload);
    return frame;
}

RELOAD_TEST(rooms_whose_rule_stays_send_nothing_extra)
{
    core = core_new_with_rules(ROOMS LIKES);
    send("r/1", "{\"a\":1}");
    core_run_until(core, 5 * SECOND);
    send("r/2", "{\"a\":1}");
    send("r/2/like", "");
    core_reload(core, OTHER LIKES ROOMS);
    send("r/2/like", "");
    core_run_until(core, MINUTE);
    assert_int_equal(core->frame_count, 2);
    assert_int_equal(shown("r/2", "{\"a\":1,\"likes\":2}")->at, 6 * SECOND);
}

RELOAD_TEST(a_waiting_frame_comes_sooner_but_never_later)
{
    core = core_new_with_rules(ROOMS "interval 1h\n");
    send("r/1", "1");
    core_run_until(core, MINUTE);
    core_reload(core, ROOMS "interval 2s\n");
    core_run_until(core, 2 * MINUTE);
    assert_int_equal(shown("r/1", "1")->at, MINUTE + 2 * SECOND);

    send("r/1", "2");
    core_reload(core, ROOMS "interval 1h\n");
    core_run_until(core, 3 * MINUTE);
    assert_int_equal(shown("r/1", "2")->at, 2 * MINUTE + 2 * SECOND);
    send("r/1", "3");
    core_run_until(core, 2 * HOUR);
    assert_int_equal(shown("r/1", "3")->at, HOUR + 2 * MINUTE + 2 * SECOND);
}

RELOAD_TEST(a_new_expiry_counts_from_the_last_update_or_event)
{
    core = core_new_with_rules(ROOMS "event /action\n");
    send("r/1", "{\"a\":1}");
    send("r/2", "{\"a\":1}");
    core_run_until(core, 20 * SECOND);
    send("r/2", "{\"action\":1}");
    core_reload(core, ROOMS "event /action\nexpire 1m\n");
    core_run_until(core, HOUR);
    assert_int_equal(shown("r/1", "")->at, MINUTE);
    assert_int_equal(shown("r/2", "")->at, MINUTE + 20 * SECOND);
}

RELOAD_TEST(an_expiry_that_was_removed_deletes_no_room_that_the_walk_has_yet_to_reach)
{
    core = core_new_with_rules(ROOMS "expire 1m\n");
    for (int i = 0; i < 100; i++) {
        char topic[16];
        snprintf(topic, sizeof topic, "r/%d", i);
        send(topic, "1");
    }
    core_run_until(core, MINUTE - 1);
    core_reload(core, ROOMS);
    core->rooms->clock.now += SECOND;
    core_run_until(core, HOUR);
    assert_int_equal(core->rooms->served_count, 100);
    assert_int_equal(core->frame_count, 100);
}

RELOAD_TEST(a_room_without_a_rule_is_kept_until_the_rule_is_back)
{
    core = core_new_with_rules(ROOMS LIKES "expire 1m\n");
    send("r/1", "{\"a\":1}");
    send("r/2", "{\"a\":1}");
    core_run_until(core, 5 * SECOND);
    send("r/1/like", "");
    send("r/1/like", "");
    send("r/2", "");
    core_reload(core, OTHER);
    core_run_until(core, HOUR);
    assert_int_equal(core->frame_count, 2);
    assert_int_equal(core->rooms->served_count + core->rooms->due_count, 0);
    assert_int_equal(core->rooms->unserved_count, 1);

    core_reload(core, ROOMS);
    core_run_for(core, 0);
    assert_int_equal(shown("r/1", "{\"a\":1,\"likes\":2}")->seq, 2);
    assert_true(shown("r/2", "")->retain);
    assert_int_equal(core->rooms->served_count, 1);
}

RELOAD_TEST(a_stored_room_that_had_no_rule_at_start_is_served_after_a_reload)
{
    struct core *before = core_new(ROOMS);
    rooms_resume(before->rooms);
    core_publish(before, (struct publish){.topic = "r/1", .payload = bytes_of("1")});
    core_run_until(before, MINUTE);
    core = core_new_with_rules(OTHER);
    assert_int_equal(rooms_replay(core->rooms, buffer_bytes(core_journal(before))), RESTORE_OK);
    core_free(before);
    assert_int_equal(rooms_resume(core->rooms), 1);
    struct buffer saved = {0};
    assert_true(rooms_save_next(core->rooms, &saved));
    buffer_free(&saved);
    core_run_until(core, MINUTE);
    core_reload(core, ROOMS);
    core_run_for(core, 0);
    assert_int_equal(shown("r/1", "1")->seq, 2);
}

RELOAD_TEST(a_frame_that_the_new_rule_would_send_otherwise_is_sent_again)
{
    core = core_new_with_rules("unchanged skip\n" ROOMS "retain false\n");
    send("r/1", "{\"a\":1,\"b\":2}");
    core_run_for(core, MINUTE);
    core_reload(core, "unchanged skip\n" ROOMS);
    core_run_for(core, MINUTE);
    assert_true(shown("r/1", "{\"a\":1,\"b\":2}")->retain);
    core_reload(core, "unchanged skip\n" ROOMS "qos 0\n");
    core_run_for(core, MINUTE);
    assert_int_equal(shown("r/1", "{\"a\":1,\"b\":2}")->qos, 0);
    core_reload(core, "unchanged skip\n" ROOMS "qos 0\nevent /b\n");
    core_run_for(core, MINUTE);
    assert_int_equal(shown("r/1", "{\"a\":1}")->seq, 4);
}

RELOAD_TEST(a_presence_lasts_as_long_as_its_block)
{
    core = core_new_with_rules("retain false\n" HERE ALSO_HERE);
    send_as(1, "r/1/here", "1");
    send_as(2, "r/1/here", "1");
    send_as(3, "r/1/also", "1");
    send_as(4, "r/1/also", "1");
    core_reload(core, "retain false\ninterval 2s\n" ALSO_HERE HERE);
    core_disconnect(core, 1);
    core_run_for(core, MINUTE);
    shown("r/1", "{\"viewers\":3}");

    core_reload(core, "retain false\n" ALSO_HERE);
    core_run_for(core, MINUTE);
    shown("r/1", "{\"viewers\":2}");
    core_disconnect(core, 2);
    core_reload(core, "retain false\n" ALSO_HERE LIKES);
    send_as(3, "r/1/also", "");
    core_run_for(core, MINUTE);
    shown("r/1", "{\"viewers\":1}");

    core_reload(core, OTHER);
    core_reload(core, "retain false\n" ALSO_HERE);
    core_run_for(core, MINUTE);
    shown("r/1", "{\"viewers\":0}");
}

enum {
    ROOM_COUNT = 40,
    CLIENT_COUNT = 6
};

/* What the flood has had accepted. */
static struct expected {
    unsigned likes, last;
    bool present[CLIENT_COUNT];
} expected[ROOM_COUNT];

static void reload_at_random(void)
{
    bool has_presence = roll(4);
    char rules[1000];
    snprintf(rules, sizeof rules, "interval %s\nretain %s\nunchanged %s\nexpire %s\n%s%s%s" OTHER,
             PICK("10ms", "1s", "1m"), PICK("true", "false"), PICK("send", "skip"),
             PICK("never", "1d"), PICK("", ROOMS, ROOMS "event /action\n", ROOMS "urgent /last\n"),
             PICK("", LIKES, INPUT("like", "sum", "/likes")), has_presence ? HERE : "");
    core_reload(core, rules);
    for (size_t i = 0; i < ROOM_COUNT && !has_presence; i++) {
        memset(expected[i].present, 0, sizeof expected[i].present);
    }
}

static bool is_accepted(size_t room, const char *input, const char *payload, unsigned client)
{
    char topic[32];
    snprintf(topic, sizeof topic, "r/%zu%s", room, input);
    struct route route;
    return route_find(core->config, topic, &route) == ROUTE_UPDATE &&
           core_publish(core, (struct publish){topic, bytes_of(payload), false, client, roll(2)});
}

static void act_at_random(unsigned turn)
{
    size_t room = roll(ROOM_COUNT);
    unsigned client = (unsigned)roll(CLIENT_COUNT);
    char patch[32];
    snprintf(patch, sizeof patch, "{\"last\":%u}", turn);
    size_t choice = roll(100);
    if (choice < 40) {
        expected[room].likes += is_accepted(room, "/like", "1", client);
    } else if (choice < 65) {
        expected[room].last = is_accepted(room, "", patch, client) ? turn : expected[room].last;
    } else if (choice < 85) {
        expected[room].present[client] |= is_accepted(room, "/here", "1", client);
    } else if (choice < 90) {
        expected[room].present[client] &= !is_accepted(room, "/here", "", client);
    } else if (choice < 92) {
        core_disconnect(core, client);
        for (size_t i = 0; i < ROOM_COUNT; i++) {
            expected[i].present[client] = false;
        }
    } else if (choice < 96) {
        core_run_for(core, (nanos)roll(500) * MILLISECOND);
    } else if (choice < 98) {
        reload_at_random();
    } else if (engine_is_reloading(core->engine)) {
        failing_malloc_arm((long)roll(20));
        core_run_for(core, 0);
        failing_malloc_disarm();
    }
}

static unsigned member(const char *frame, const char *key)
{
    const char *at = strstr(frame, key);
    return at ? (unsigned)strtoul(at + strlen(key) + strlen("\":"), NULL, 10) : 0;
}

static void assert_all_is_shown(unsigned seed)
{
    for (size_t i = 0; i < ROOM_COUNT; i++) {
        char topic[16];
        snprintf(topic, sizeof topic, "r/%zu", i);
        const struct sent_frame *frame = core_last_frame(core, topic);
        const char *payload = frame ? frame->payload : "";
        unsigned viewers = 0;
        for (size_t client = 0; client < CLIENT_COUNT; client++) {
            viewers += expected[i].present[client];
        }
        if (member(payload, "likes") != expected[i].likes ||
            member(payload, "last") != expected[i].last || member(payload, "viewers") != viewers) {
            fail_msg("seed %u: %s shows %s, not %u likes, last %u and %u viewers", seed, topic,
                     payload, expected[i].likes, expected[i].last, viewers);
        }
    }
}

RELOAD_TEST(reloads_in_a_flood_lose_nothing)
{
    core = NULL;
    for (unsigned seed = 1; seed <= 200; seed++) {
        dice_seed(seed);
        memset(expected, 0, sizeof expected);
        core_free(core);
        core = core_new_with_rules(ROOMS LIKES HERE);
        if (seed % 2) {
            rooms_resume(core->rooms);
        }
        for (unsigned turn = 1; turn <= 2000; turn++) {
            act_at_random(turn);
        }
        core_reload(core, ROOMS HERE);
        core_run_for(core, 2 * MINUTE);
        assert_all_is_shown(seed);
        assert_int_equal(core->rooms->unserved_count + core->rooms->due_count, 0);
    }
}

#define TEST(name) cmocka_unit_test_teardown(name, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(rooms_whose_rule_stays_send_nothing_extra),
        TEST(a_waiting_frame_comes_sooner_but_never_later),
        TEST(a_new_expiry_counts_from_the_last_update_or_event),
        TEST(an_expiry_that_was_removed_deletes_no_room_that_the_walk_has_yet_to_reach),
        TEST(a_room_without_a_rule_is_kept_until_the_rule_is_back),
        TEST(a_stored_room_that_had_no_rule_at_start_is_served_after_a_reload),
        TEST(a_frame_that_the_new_rule_would_send_otherwise_is_sent_again),
        TEST(a_presence_lasts_as_long_as_its_block),
        TEST(reloads_in_a_flood_lose_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
