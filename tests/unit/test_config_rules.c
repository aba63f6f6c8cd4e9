/* The rules file: as people save it, and what is said about a mistake. */
#include "base/buffer.h"
#include "config/lines.h"
#include "config/load.h"
#include "unit/config_assert.h"
#include "unit/failing_malloc.h"

#define PLAIN "pass a/b\ninterval 2s\nroom a/+\nqos 0\n"
#define TEST(name) static void name(void **state __attribute__((unused)))

static struct config *base;
static struct problem problem;

static int make_base(void **state)
{
    (void)state;
    base = config_accepted("store none\nmax_rooms 7\nrules my.rules");
    return 0;
}

static int free_base(void **state)
{
    (void)state;
    config_free(base);
    return 0;
}

static struct config *with_rules(struct bytes text)
{
    return config_with_rules(base, base->rules_path, text, &problem);
}

static uint64_t hash_of(const char *text)
{
    struct config *config = with_rules(bytes_of(text));
    if (!config) {
        fail_msg("%s\nwas rejected: %s", text, problem.text);
        abort();
    }
    uint64_t hash = config->rules_hash;
    config_free(config);
    return hash;
}

static void assert_mistake(const char *start)
{
    if (strncmp(problem.text, start, strlen(start)) != 0) {
        fail_msg("\"%s\" does not start with \"%s\"", problem.text, start);
    }
}

TEST(the_file_adds_to_the_global_options)
{
    struct config *first = with_rules(bytes_of("room b/+\npass_user ann\n"));
    assert_non_null(first);
    struct config *config = config_with_rules(first, "my.rules", bytes_of(PLAIN), &problem);
    config_free(first);
    assert_non_null(config);
    assert_true(config->max_rooms == 7 && config->block_count == 1 && !config->pass_users.count);
    assert_string_equal(config->blocks[0].filter, "a/+");
    assert_true(config->blocks[0].rule->interval == 2 * SECOND && !config->blocks[0].rule->qos);
    config_free(config);
}

TEST(it_means_the_same_however_it_is_saved)
{
    static const char *const same[] = {
        "pass a/b\ninterval 2s\nroom a/+\nqos 0",
        "\xef\xbb\xbfpass a/b\r\ninterval 2s\r\nroom a/+\r\nqos 0\r\n",
        "pass a/b\rinterval 2s\rroom a/+\rqos 0\r",
        "pass\ta/b \t\n\n \n  interval   2s\n\troom\u00a0a/+\u00a0\n\u00a0qos 0\n\n",
        "# Caf\xe9\nplugin_opt_pass a/b\n  # room b\nPLUGIN_OPT_Interval 2000MS\nroom 'a/+'\nqos 0",
        "room a/+\nqos 0\ninterval 2s\nretain true\npass a/b\n",
    };
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        assert_int_equal(hash_of(same[i]), hash_of(PLAIN));
    }
    struct config *without_file = config_accepted("store none\n" PLAIN);
    assert_int_equal(without_file->rules_hash, hash_of(PLAIN));
    config_free(without_file);
}

TEST(other_rules_have_another_hash)
{
    static const char *const others[] = {
        PLAIN,
        PLAIN "pass_user ann",
        PLAIN "pass_user Ann",
        PLAIN "pass ann",
        PLAIN "room b/+",
        PLAIN "fold last",
        PLAIN "expire 1h",
        PLAIN "event /a",
        PLAIN "urgent /a",
        PLAIN "pass a://b",
        PLAIN "pass a://c",
    };
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        for (size_t j = 0; j < i; j++) {
            assert_int_not_equal(hash_of(others[i]), hash_of(others[j]));
        }
    }
}

TEST(a_mistake_names_its_line)
{
    static const char *const cases[][2] = {
        {"# a\r\n\r\nroom a/+\r\nqos 3\r\n", "my.rules:4: plugin_opt_qos \"3\""},
        {"room a/+\rqso 1", "my.rules:2: plugin_opt_qso"},
        {"room a/+\ninterval=2s", "my.rules:2: plugin_opt_interval: a space must follow"},
        {"room a/+\ninterval", "my.rules:2: plugin_opt_interval \"\""},
        {"room a/+\nqos 1 # fast", "my.rules:2: plugin_opt_qos"},
        {"room a/+\nqos 1\nqos 2", "my.rules:3: plugin_opt_qos \"2\""},
        {"room a/#\n\nroom a/b", "my.rules:3: plugin_opt_room \"a/b\": gets no topic"},
        {"field /{2}\nroom a/+", "my.rules:1: plugin_opt_field"},
        {"room a/+\npass a/#/b", "my.rules:2: plugin_opt_pass"},
        {"room a/+\nstore none", "my.rules:2: plugin_opt_store: belongs in mosquitto.conf"},
        {"room a/+\nrules b", "my.rules:2: plugin_opt_rules: belongs in mosquitto.conf"},
        {"\x89PNG\x1a", "my.rules:1: plugin_opt_\\x89PNG\\x1a: unknown option"},
        {"", "my.rules: has no block"},
        {"#room a/+\ninterval 1s\n", "my.rules: has no block"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(with_rules(bytes_of(cases[i][0])));
        assert_mistake(cases[i][1]);
    }
}

TEST(rules_may_not_stand_beside_the_file)
{
    static const char *const lines[] = {"room a/+", "interval 1s", "pass a", "pass_user ann"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct buffer text = {0};
        buffer_printf(&text, "%s\nstore none\nrules my.rules", lines[i]);
        assert_says(config_rejected(text.data).text, "belongs in the rules file");
        buffer_free(&text);
    }
}

TEST(what_is_no_rules_file_is_called_so)
{
    static const char UTF_16[] = "\xff\xfer\0o\0o\0m\0 \0a\0";
    assert_null(with_rules((struct bytes){UTF_16, sizeof UTF_16 - 1}));
    assert_mistake("my.rules:1: has a NUL byte, so it is UTF-16");

    static char large[MAX_RULES_SIZE + 1] = "room a/+";
    memset(large + strlen(large), '\n', sizeof large - strlen(large));
    struct config *config = with_rules((struct bytes){large, MAX_RULES_SIZE});
    assert_non_null(config);
    config_free(config);
    assert_null(with_rules((struct bytes){large, sizeof large}));
    assert_mistake("my.rules: larger than the 256K");

    struct config_line lines[] = {{.name = "store", .value = "none"},
                                  {.name = "rules", .value = "."}};
    assert_null(config_load(lines, COUNT_OF(lines), &problem));
    assert_mistake(".: cannot read the rules: not a regular file");
}

TEST(any_allocation_may_fail)
{
    for (long successes = 0;; successes++) {
        failing_malloc_arm(successes);
        struct config *config = with_rules(bytes_of(PLAIN));
        if (!failing_malloc_disarm()) {
            assert_non_null(config);
            config_free(config);
            return;
        }
        assert_null(config);
        assert_mistake("out of memory");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_file_adds_to_the_global_options),
        cmocka_unit_test(it_means_the_same_however_it_is_saved),
        cmocka_unit_test(other_rules_have_another_hash),
        cmocka_unit_test(a_mistake_names_its_line),
        cmocka_unit_test(rules_may_not_stand_beside_the_file),
        cmocka_unit_test(what_is_no_rules_file_is_called_so),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, make_base, free_base);
}
