/* What accepted configs mean. */
#include "base/buffer.h"
#include "fold/fold.h"
#include "unit/config_assert.h"
#include "unit/failing_malloc.h"

#include <stdio.h>

#define LIVE(input) "room live/+/" input "\nstate_topic live/{1}\n"

static const char everything[] =
    "store /var/lib/rooms.db\nredis rediss://app:hunter2@/3\nredis_sentinel a:1\n"
    "redis_sentinel [::1]:2\nredis_master main\nredis_cafile /ca\npass home/+/will\n"
    "pass_user bridge\npass_user edge\nmax_state 64KB\nkeep 5\n"
    "room home/#\nurgent /motion\nevent /a~1b/button_*\nexpire 168H\n"
    "room live/+/info\nstate_topic live/{1}\ninterval 0.25s\nraw forward\n"
    "room live/+/chat\nstate_topic live/{1}\nfold recent\nfield /chat\n"
    "room live/+/here/+\nstate_topic live/{1}\nfold presence\nfield /viewers/in-{2}\n";

static void assert_step(struct pointer_step step, const char *key, bool is_prefix)
{
    assert_true(bytes_equal(step.key, bytes_of(key)));
    assert_int_equal(step.is_prefix, is_prefix);
}

static void a_store_alone_gives_the_defaults(void **unused)
{
    (void)unused;
    struct config *config = config_accepted("store none");
    assert_null(config->store_path);
    assert_false(config->redis.enabled);
    assert_int_equal(config->max_rooms, 1000000);
    assert_int_equal(config->max_state, 1 << 20);
    assert_int_equal(config->max_memory, 1 << 30);
    assert_int_equal(config->block_count, 1);
    const struct block *block = config->blocks;
    assert_string_equal(block->filter, "room/+");
    assert_string_equal(block->fold->name, "merge");
    assert_true(block->create);
    assert_false(block->state_topic || block->field || block->keep_nulls || block->forward_raw);
    assert_int_equal(block->max_update, 1 << 20);
    assert_int_equal(block->rule->interval, SECOND);
    assert_int_equal(block->rule->delay, SECOND);
    assert_int_equal(block->rule->expire, 0);
    assert_int_equal(block->rule->qos, 1);
    assert_int_equal(block->rule->retain, RETAIN_TRUE);
    assert_false(block->rule->skip_unchanged);
    config_free(config);
}

static void each_keyword_reaches_its_member(void **unused)
{
    (void)unused;
    struct config *config = config_accepted(
        "STORE None\r\nRoom a/+ \r\nState_Topic b/{1}\t\r\nfold LAST\r\nnulls Keep\r\n"
        "create FALSE\r\nraw Forward\r\nqos 2\r\nretain Follow\r\nunchanged SKIP\r\n"
        "room c\r\nretain false\r\nqos 0\r\nexpire Never\r");
    const struct block *block = config->blocks;
    assert_null(config->store_path);
    assert_string_equal(block->filter, "a/+");
    assert_string_equal(block->fold->name, "last");
    assert_true(block->keep_nulls && !block->create && block->forward_raw);
    assert_int_equal(block->rule->qos, 2);
    assert_int_equal(block->rule->retain, RETAIN_FOLLOW);
    assert_true(block->rule->skip_unchanged);
    assert_int_equal(block[1].rule->retain, RETAIN_FALSE);
    assert_int_equal(block[1].rule->qos, 0);
    config_free(config);
}

static void quantities_read_as_people_write_them(void **unused)
{
    (void)unused;
    static const struct {
        const char *duration;
        nanos nanos;
        const char *size;
        size_t bytes;
    } cases[] = {
        {"250ms", 250 * MILLISECOND, "512", 512},
        {"1.5s", 1500 * MILLISECOND, "1K", 1024},
        {"10M", 10 * MINUTE, "1kb", 1024},
        {"2 h", 2 * HOUR, "1 MiB", 1 << 20},
        {"7d", 168 * HOUR, "1.5k", 1536},
        {".001S", MILLISECOND, "100 B", 100},
        {"0", 0, "2GB", (size_t)2 << 30},
        {"\"3s\"", 3 * SECOND, "'010'", 10},
        {"0.1000000000000000000000s", 100 * MILLISECOND, "4M\u00a0", 4 << 20},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[128];
        snprintf(text, sizeof text, "store none\nexpire %s\nmax_memory %s", cases[i].duration,
                 cases[i].size);
        struct config *config = config_accepted(text);
        assert_int_equal(config->blocks->rule->expire, cases[i].nanos);
        assert_int_equal(config->max_memory, cases[i].bytes);
        config_free(config);
    }
}

static void text_keeps_its_spaces_and_loses_its_quotes(void **unused)
{
    (void)unused;
    struct config *config = config_accepted("store \"/data/no #1.db\"\npass_user  Ann O'Neil "
                                            "\nroom Living Room/+\nroom 'K\u00fcche/#'");
    assert_string_equal(config->store_path, "/data/no #1.db");
    assert_string_equal(config->blocks[0].filter, "Living Room/+");
    assert_string_equal(config->blocks[1].filter, "K\u00fcche/#");
    assert_true(config_passes_user(config, "Ann O'Neil"));
    assert_false(config_passes_user(config, "ann o'neil"));
    assert_false(config_passes_user(config, NULL));
    config_free(config);
}

static void defaults_apply_where_they_suit(void **unused)
{
    (void)unused;
    struct config *config = config_accepted(
        "store none\nkeep 3\nraw forward\nurgent /a\nurgent /b\nnulls keep\ndelay 500ms\n"
        "room own/+\nurgent /c\ninterval 100ms\nroom off/+\nurgent none\n" LIVE("info")
            LIVE("chat") "fold recent\nfield /chat\nmax_state 2K");
    const struct block *own = config->blocks, *off = own + 1, *info = own + 2, *chat = own + 3;
    assert_int_equal(own->urgent.count, 1);
    assert_step(own->urgent.items->steps[0], "c", false);
    assert_int_equal(off->urgent.count, 0);
    assert_int_equal(info->urgent.count, 2);
    assert_int_equal(chat->urgent.count, 0);
    assert_true(!own->forward_raw && info->forward_raw);
    assert_true(info->keep_nulls && !chat->keep_nulls);
    assert_int_equal(chat->keep, 3);
    assert_int_equal(own->rule->delay, 100 * MILLISECOND);
    assert_int_equal(off->rule->delay, 500 * MILLISECOND);
    assert_int_equal(own->max_update, 2048);
    assert_int_equal(chat->max_update, 1024);
    config_free(config);
}

static void a_room_has_one_rule(void **unused)
{
    (void)unused;
    struct config *config = config_accepted("store none\ninterval 5s\nroom live/+\nqos 0\n" LIVE(
        "like") "fold count\nfield /likes\n"
                "interval 2s\nroom user/+/tip/+\nstate_topic live/{2}\nfold sum\nfield /likes\n"
                "interval 2000ms\nroom live/+/+/+");
    const struct block *blocks = config->blocks;
    assert_ptr_equal(blocks[0].rule, blocks[1].rule);
    assert_ptr_equal(blocks[0].rule, blocks[2].rule);
    assert_int_equal(blocks[0].rule->interval, 2 * SECOND);
    assert_int_equal(blocks[0].rule->delay, 2 * SECOND);
    assert_int_equal(blocks[0].rule->qos, 0);
    assert_int_equal(blocks[3].rule->interval, 5 * SECOND);
    config_free(config);
}

static void collectors_create_rooms_only_without_a_merge(void **unused)
{
    (void)unused;
    struct config *config =
        config_accepted("store none\n" LIVE("like") "fold count\nfield /likes\n" LIVE(
            "tip") "fold sum\n"
                   "field /tips\ncreate true\n" LIVE(
                       "info") "room poll/+\nfold count\nfield /votes");
    assert_false(config->blocks[0].create);
    assert_true(config->blocks[1].create && config->blocks[2].create && config->blocks[3].create);
    config_free(config);
}

static void pointers_are_unescaped_and_know_their_prefixes(void **unused)
{
    (void)unused;
    struct config *config = config_accepted(everything);
    const struct pointer *event = config->blocks[0].events.items;
    assert_int_equal(event->count, 2);
    assert_step(event->steps[0], "a/b", false);
    assert_step(event->steps[1], "button_", true);
    assert_int_equal(config->blocks[0].rule->presence_fields.count, 0);
    const struct pointer_list *presence = &config->blocks[1].rule->presence_fields;
    assert_int_equal(presence->count, 1);
    assert_int_equal(presence->items->count, 2);
    assert_step(presence->items->steps[0], "viewers", false);
    assert_step(presence->items->steps[1], "in-", true);
    config_free(config);
}

static void urgent_takes_words_and_prefixes_at_any_level(void **unused)
{
    (void)unused;
    struct config *config = config_accepted(
        "store none\nfold last\nurgent Words\nroom a\nroom b\nurgent /*\nroom c\nurgent words\n"
        "urgent /Zb*/*/Click");
    const struct block *a = config->blocks, *b = a + 1, *c = a + 2;
    assert_true(a->urgent_words && !b->urgent_words && c->urgent_words);
    assert_int_equal(a->urgent.count, 0);
    assert_step(b->urgent.items->steps[0], "", true);
    assert_int_equal(c->urgent.count, 1);
    assert_step(c->urgent.items->steps[0], "Zb", true);
    assert_step(c->urgent.items->steps[1], "", true);
    assert_step(c->urgent.items->steps[2], "Click", false);
    config_free(config);
}

static void a_room_knows_the_events_of_all_its_blocks(void **unused)
{
    (void)unused;
    struct config *config = config_accepted(
        "store none\n" LIVE("a") "event /x\nroom other\nevent /y\n" LIVE("b") "event /z*");
    const struct pointer_list *events = &config->blocks->rule->events;
    assert_int_equal(events->count, 2);
    assert_step(events->items[0].steps[0], "x", false);
    assert_step(events->items[1].steps[0], "z", true);
    config_free(config);
}

static void words_pass_by_default_only_under_a_broad_filter(void **unused)
{
    (void)unused;
    struct config *config = config_accepted(
        "store none\nroom a/#\nroom b/#\nfold last\nroom c/+\nwords pass\nroom d/#\nwords fold\n"
        "room e/+/+\nroom f/#\nfield /x\nroom g/#\nstate_topic s\nroom h/#\nfold count\nfield /n");
    for (size_t i = 0; i < config->block_count; i++) {
        assert_int_equal(config->blocks[i].pass_words, i < 3);
    }
    config_free(config);
}

static void fields_that_leave_each_other_alone_are_accepted(void **unused)
{
    (void)unused;
    static const char *const texts[] = {
        LIVE("a") "fold count\nfield /n\n" LIVE("b") "fold sum\nfield /n",
        LIVE("a") "fold presence\nfield /n\n" LIVE("b") "fold presence\nfield /n",
        LIVE("a") "fold presence\nfield /n\n" LIVE("+") "fold last\nfield /{2}",
        LIVE("a") "fold presence\nfield /n\n" LIVE("+") "fold count\nfield /{2}",
        LIVE("a") "fold recent\nfield /n\n" LIVE("+") "fold count\nfield /x-{2}",
        LIVE("a") "fold count\nfield /n\n" LIVE("b") "fold last\nfield /n",
        LIVE("a") "fold count\nfield /n\nroom other\nfold recent\nfield /n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        char text[256];
        snprintf(text, sizeof text, "store none\n%s", texts[i]);
        config_free(config_accepted(text));
    }
}

static void print_redis(char *to, size_t size, const struct redis_settings *redis)
{
    snprintf(to, size, "%s %s %s %d %d%s", redis->user ? redis->user : "-",
             redis->password ? redis->password : "-",
             redis->unix_path ? redis->unix_path : redis->server.host, redis->server.port,
             redis->database, redis->tls ? " tls" : "");
}

static void redis_urls_come_apart(void **unused)
{
    (void)unused;
    static const char *const cases[][2] = {
        {"redis redis://cache", "- - cache 6379 0"},
        {"redis REDISS://app:pw@10.0.0.1:7000/2", "app pw 10.0.0.1 7000 2 tls"},
        {"redis redis://:p%40%2f%25@h/", "- p@/% h 6379 0"},
        {"redis redis://a%3Ab:x:/@#?y@h", "a:b x:/@#?y h 6379 0"},
        {"redis redis://[2001:db8::1]:7000", "- - 2001:db8::1 7000 0"},
        {"redis redis://[fe80::1%25eth0]", "- - fe80::1%eth0 6379 0"},
        {"redis redis://app@h\nredis_password_file /pw", "app - h 6379 0"},
        {"redis redis://app:@h\nredis_password_file /pw", "app - h 6379 0"},
        {"redis redis://app:@h", "app  h 6379 0"},
        {"redis unix:///run/redis@1/my%20sock", "- - /run/redis@1/my sock 0 0"},
        {"redis unix://:pw@/run/redis.sock?db=4", "- pw /run/redis.sock 0 4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct config *config = config_accepted(cases[i][0]);
        char parts[128];
        print_redis(parts, sizeof parts, &config->redis);
        assert_string_equal(parts, cases[i][1]);
        assert_true(config->redis.enabled);
        assert_string_equal(config->redis.prefix, "roomstate");
        assert_null(config->store_path);
        config_free(config);
    }
}

static void sentinels_come_in_order(void **unused)
{
    (void)unused;
    struct config *config = config_accepted(everything);
    assert_int_equal(config->redis.sentinel_count, 2);
    assert_string_equal(config->redis.sentinels[0].host, "a");
    assert_string_equal(config->redis.sentinels[1].host, "::1");
    assert_int_equal(config->redis.sentinels[1].port, 2);
    assert_string_equal(config->redis.master, "main");
    assert_string_equal(config->redis.cafile, "/ca");
    config_free(config);
}

static void add_line(void *log, const char *line)
{
    buffer_printf(log, "%s\n", line);
}

static void the_description_shows_what_holds_and_no_password(void **unused)
{
    (void)unused;
    struct config *config = config_accepted(everything);
    struct buffer log = {0};
    config_describe(config, add_line, &log);
    assert_says(log.data, "store /var/lib/rooms.db, pass home/+/will, pass_user bridge edge, ");
    assert_says(log.data, "redis through Sentinel db 3 over TLS with a password\nroom home/#, ");
    assert_says(log.data, "\nroom live/+/chat, state_topic live/{1}, fold recent, field /chat, "
                          "keep 5, create false, max_update 1K, raw drop, interval 250ms, "
                          "delay 250ms, qos 1, retain true, unchanged send, expire never\n");
    assert_says(log.data, "max_update 64K");
    assert_says(log.data, "expire 7d");
    assert_null(strstr(log.data, "hunter2"));
    buffer_free(&log);
    config_free(config);
}

static void every_allocation_may_fail(void **unused)
{
    (void)unused;
    struct config *config = NULL;
    long failures = 0;
    for (; !config; failures++) {
        struct problem problem = {""};
        failing_malloc_arm(failures);
        config = config_of_bytes(bytes_of(everything), &problem);
        assert_int_equal(failing_malloc_disarm(), config == NULL);
        assert_string_equal(problem.text, config ? "" : "out of memory");
    }
    assert_true(failures > 100);
    config_free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_store_alone_gives_the_defaults),
        cmocka_unit_test(each_keyword_reaches_its_member),
        cmocka_unit_test(quantities_read_as_people_write_them),
        cmocka_unit_test(text_keeps_its_spaces_and_loses_its_quotes),
        cmocka_unit_test(defaults_apply_where_they_suit),
        cmocka_unit_test(a_room_has_one_rule),
        cmocka_unit_test(collectors_create_rooms_only_without_a_merge),
        cmocka_unit_test(pointers_are_unescaped_and_know_their_prefixes),
        cmocka_unit_test(urgent_takes_words_and_prefixes_at_any_level),
        cmocka_unit_test(a_room_knows_the_events_of_all_its_blocks),
        cmocka_unit_test(words_pass_by_default_only_under_a_broad_filter),
        cmocka_unit_test(fields_that_leave_each_other_alone_are_accepted),
        cmocka_unit_test(redis_urls_come_apart),
        cmocka_unit_test(sentinels_come_in_order),
        cmocka_unit_test(the_description_shows_what_holds_and_no_password),
        cmocka_unit_test(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
