/* The command's arguments, and `roomstate check`. */
#include "e2e/command.h"
#include "e2e/solo.h"

#include <string.h>
#include <sys/stat.h>

#define PLUGIN "plugin /usr/lib/roomstate.so\n"

static struct outcome check(const char *config)
{
    return command_run("", "check %s", file_with(config));
}

E2E_TEST(help_version_and_wrong_arguments)
{
    assert_contains(command_output(command_run("", "--help")), "roomstate dump STORE [FILTER]");
    assert_contains(command_output(command_run("", "replay --help")), "Usage: ");
    assert_string_equal(command_output(command_run("", "--version")),
                        "roomstate " ROOMSTATE_VERSION "\n");
    for (const char *const *wrong =
             WORDS("", "chek x", "check", "check a b", "dump", "dump a b c", "--quiet");
         *wrong; wrong++) {
        struct outcome outcome = command_run("", "%s", *wrong);
        assert_int_equal(outcome.status, 2);
        assert_string_equal(outcome.out, "");
        assert_contains(outcome.err, "see roomstate --help\n");
    }
    command_fails_with(command_run("", "check -- -missing"), "-missing: cannot be read: No such");
    command_fails_with(command_run("", "check %s", scratch_folder()), "Is a directory");
    command_fails_with(command_run("", "--help >/dev/full"), "No space left on device");
}

E2E_TEST(it_prints_what_the_broker_logs_and_follows_include_dir_in_its_order)
{
    struct broker *broker = broker_new();
    const char *folder = broker_file(broker, "conf.d");
    mkdir(folder, 0700);
    /* Only the first may have options, and in byte order that would be B.conf. */
    file_write(text("%s/a.conf", folder),
               text("plugin %s\n" NO_STORE OPT "interval 250ms\n  " LIVE("info"), broker_plugin()));
    file_write(text("%s/B.conf", folder), text("plugin %s\n", broker_plugin()));
    file_write(text("%s/0.conf.old", folder), PLUGIN OPT "wrong 1\n");
    broker_configure(broker, BROKER_LISTENER "include_dir %s\n", folder);
    broker_launch(broker);

    const char *printed = command_output(command_run("", "check %s", broker->config_path));
    assert_int_equal(text_count(printed, "\n"), 2);
    assert_contains(printed, "room live/+/info, state_topic live/{1}");
    for (const char *line = printed; *line; line = strchr(line, '\n') + 1) {
        assert_contains(broker_log(broker),
                        text("roomstate: %.*s\n", (int)strcspn(line, "\n"), line));
    }

    file_write(text("%s/a.conf", folder), PLUGIN NO_STORE "\n# a comment\n" OPT "interval soon\n");
    command_fails_with(command_run("", "check %s", broker->config_path),
                       text("%s/a.conf:5: plugin_opt_interval", folder));
}

E2E_TEST(only_this_plugins_lines_count)
{
    const char *other = "plugin /usr/lib/roomstate/other.so\n" OPT "interval x\n";
    for (const char *const *word = WORDS("plugin", "global_plugin", "plugin_load rooms"); *word;
         word++) {
        const char *printed = command_output(check(text(
            "%s%s /usr/lib/roomstate.so\n" NO_STORE "max_inflight_messages 5\n" OPT "room a/+\n%s",
            other, *word, other)));
        assert_contains(printed, "room a/+");
    }
    command_fails_with(check(other), "file: no plugin line names roomstate.so");
    command_fails_with(check("listener 1883\n"), "file: no plugin line names roomstate.so");
    command_output(check(PLUGIN NO_STORE PLUGIN NO_STORE PLUGIN));
    command_fails_with(check(PLUGIN NO_STORE PLUGIN NO_STORE QUICK),
                       "file:3: the plugin is named twice");
    command_fails_with(check("port 1883\n" PLUGIN), "file:2: plugin_opt_store");
    command_fails_with(check("include_dir /no/such\n"), "file:1: include_dir \"/no/such\"");
}

E2E_TEST(it_agrees_with_the_broker_on_configs_as_people_save_them)
{
    const struct {
        const char *lines, *mistake;
    } cases[] = {
        {"plugin @PLUGIN@\r\n\r\n" OPT "store none\r\n" OPT "interval 2s\r", NULL},
        {"  plugin @PLUGIN@\n  " OPT "store   none  \n", NULL},
        {"auth_plugin @PLUGIN@\nauth_opt_store none\n", NULL},
        {"\xef\xbb\xbf" BROKER_PLUGIN NO_STORE, "byte order mark"},
        {BROKER_PLUGIN "\t" NO_STORE, "only plain spaces"},
        {"plugin\t@PLUGIN@\n" NO_STORE, "only plain spaces"},
        {BROKER_PLUGIN NO_STORE OPT "interval=2s x\n", "a space must follow"},
        {BROKER_PLUGIN NO_STORE "interval 2s\n", "write it as plugin_opt_interval"},
        {NO_STORE BROKER_PLUGIN, "needs a plugin line above it"},
    };
    struct broker *broker = broker_new();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        broker_configure(broker, BROKER_LISTENER "%s", cases[i].lines);
        struct outcome outcome = command_run("", "check %s", broker->config_path);
        if (cases[i].mistake) {
            command_fails_with(outcome, cases[i].mistake);
            broker_launch_refused(broker);
        } else {
            command_output(outcome);
            broker_launch(broker);
            broker_stop(broker);
        }
    }
}

E2E_TEST(a_rules_file_is_read_alone_or_through_the_config)
{
    const char *rules = file_with("\xef\xbb\xbf# plugin rules\r\n\troom a/+\r\n" OPT "qos 0\r\n");
    const char *config = text(PLUGIN NO_STORE OPT "rules %s\n", rules);
    const char *printed = command_output(command_run("", "check %s", rules));
    assert_contains(printed, "room a/+");
    assert_contains(printed, "qos 0");
    assert_string_equal(command_output(check(config)), printed);

    file_write(rules, "room a/+\n\nfold marge\n");
    command_fails_with(command_run("", "check %s", rules), text("%s:3: ", rules));
    command_fails_with(check(config), text("roomstate: %s:3: ", rules));
    command_fails_with(check(""), "has no block");
}

E2E_TEST(it_opens_no_store_and_shows_no_secret)
{
    const char *store = text("%s/rooms.db", scratch_folder());
    struct outcome good =
        check(text(PLUGIN OPT "store %s\n" OPT "redis redis://ann:sesame@127.0.0.1:%d\n", store,
                   port_reserve()));
    assert_contains(command_output(good), "with a password");
    assert_null(strstr(good.out, "sesame"));
    assert_int_equal(stat(store, &(struct stat){0}), -1);
    struct outcome bad = check(PLUGIN OPT "redis redis://ann:sesame@127.0.0.1:x\n");
    command_fails_with(bad, "file:2: plugin_opt_redis");
    assert_null(strstr(bad.err, "sesame"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(help_version_and_wrong_arguments),
        e2e_test(it_prints_what_the_broker_logs_and_follows_include_dir_in_its_order),
        e2e_test(only_this_plugins_lines_count),
        e2e_test(it_agrees_with_the_broker_on_configs_as_people_save_them),
        e2e_test(a_rules_file_is_read_alone_or_through_the_config),
        e2e_test(it_opens_no_store_and_shows_no_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
