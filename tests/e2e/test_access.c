/* The plugin beside the broker's access control, which it must never widen or narrow. */
#include "e2e/solo.h"

#include <glob.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define PRIVATE_LISTENER "listener @PORT@ 127.0.0.1\nallow_anonymous false\n"
#define ROOMS BROKER_PLUGIN NO_STORE QUICK

static struct client *log_in(const char *name)
{
    return solo_client(.username = name, .password = "secret");
}

/* The user "device" may only write room/mine, and "viewer" may only read it. */
static void assert_guarded(void)
{
    int port = solo.broker->port;
    assert_null(client_try_connect((struct client_options){.port = port}));
    assert_null(client_try_connect(
        (struct client_options){.port = port, .username = "device", .password = "wrong"}));
    solo.writer = log_in("device");
    solo.watcher = log_in("viewer");
    client_try_subscribe(solo.writer, "room/mine", 1);
    client_subscribe(solo.watcher, "room/mine", 1);

    refused("room/other", "{\"a\":1}");
    assert_true(client_publish(solo.watcher, "room/mine", "{\"forged\":1}", .qos = 1) >=
                CLIENT_FIRST_FAILURE_CODE);
    client_publish(solo.watcher, "room/mine", "{\"forged\":0}");
    assert_int_equal(folds_to("room/mine", "{\"a\": 1}", "{\"a\":1}")->seq, 1);
    client_sync(solo.writer);
    assert_int_equal(client_count(solo.writer, NULL), 0);
}

E2E_TEST(password_and_acl_files_hold_also_after_a_reload)
{
    solo.broker = broker_new();
    const char *passwords = broker_file(solo.broker, "passwords");
    const char *acl = broker_file(solo.broker, "acl");
    file_write(passwords, "device:secret\nviewer:secret\n");
    assert_int_equal(child_run(WORDS("mosquitto_passwd", "-U", passwords), NULL), 0);
    file_write(acl, "user device\ntopic write room/mine\nuser viewer\ntopic read room/mine\n");
    broker_configure(solo.broker, PRIVATE_LISTENER "password_file %s\nacl_file %s\n" ROOMS,
                     passwords, acl);
    broker_launch(solo.broker);
    assert_guarded();

    file_write(acl, "user viewer\ntopic readwrite room/mine\n");
    kill(solo.broker->pid, SIGHUP);
    broker_await_log(solo.broker, "Reloading config");
    refused("room/mine", "{\"b\":2}");
    client_update(solo.watcher, "room/mine", "{\"c\":3}");
    expect("room/mine", "{\"a\":1,\"c\":3}");
}

E2E_TEST(a_listener_that_admits_nobody_still_does)
{
    struct broker *broker = broker_new();
    broker_configure(broker, PRIVATE_LISTENER ROOMS);
    broker_launch(broker);
    assert_null(client_try_connect((struct client_options){.port = broker->port}));
    assert_null(client_try_connect(
        (struct client_options){.port = broker->port, .username = "a", .password = "b"}));
}

/* In an installed tree's lib folder, or in a build tree. */
static const char *find_dynamic_security(void)
{
    const char *path = getenv("DYNSEC");
    const char *folder = dirname((char *)text("%s", broker_program()));
    glob_t found;
    if (!path && glob(text("%s/../{lib,lib/*,plugins/*}/mosquitto_dynamic_security.so", folder),
                      GLOB_BRACE, NULL, &found) == 0) {
        path = text("%s", found.gl_pathv[0]);
        globfree(&found);
    }
    return path;
}

static void administer(const char *commands)
{
    struct client *admin = log_in("admin");
    client_subscribe(admin, "$CONTROL/dynamic-security/v1/response", 0);
    client_update(admin, "$CONTROL/dynamic-security/v1", text("{\"commands\":[%s]}", commands));
    const char *response = client_await(admin, NULL, 0)->payload;
    require(!strstr(response, "\"error\""), "dynamic-security answered %s", response);
}

static const char *user_who_may(const char *name, const char *action)
{
    return text("{\"command\":\"createRole\",\"rolename\":\"%1$s\",\"acls\":["
                "{\"acltype\":\"%2$s\",\"topic\":\"room/mine\",\"allow\":true}]},"
                "{\"command\":\"createClient\",\"username\":\"%1$s\",\"password\":\"secret\","
                "\"roles\":[{\"rolename\":\"%1$s\"}]}",
                name, action);
}

static void run_beside_dynamic_security(const char *before, const char *after)
{
    const char *plugin = find_dynamic_security();
    if (!plugin) {
        skip_because("no dynamic-security plugin beside this broker; DYNSEC=path names one");
    }
    solo.broker = broker_new();
    const char *rules = broker_file(solo.broker, "security.json");
    assert_int_equal(
        child_run(WORDS("mosquitto_ctrl", "dynsec", "init", rules, "admin", "secret"), NULL), 0);
    broker_configure(solo.broker, PRIVATE_LISTENER "%splugin %s\n" OPT "config_file %s\n%s", before,
                     plugin, rules, after);
    broker_launch(solo.broker);
    administer(text("%s,%s", user_who_may("device", "publishClientSend"),
                    user_who_may("viewer", "subscribeLiteral")));
    assert_guarded();
}

E2E_TEST(dynamic_security_loaded_first)
{
    run_beside_dynamic_security("", ROOMS);
}

E2E_TEST(dynamic_security_loaded_last)
{
    run_beside_dynamic_security(ROOMS, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(password_and_acl_files_hold_also_after_a_reload),
        e2e_test(a_listener_that_admits_nobody_still_does),
        e2e_test(dynamic_security_loaded_first),
        e2e_test(dynamic_security_loaded_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
