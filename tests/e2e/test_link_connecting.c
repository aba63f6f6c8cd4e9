/* The link's ways to a Redis: names, credentials, TLS and Sentinels. */
#include "e2e/link_driver.h"

#include <netdb.h>
#include <stdlib.h>

#define SECRET "s3cret-word"

static atomic_bool is_dns_asked;
static atomic_bool is_dns_released;
static atomic_bool has_dns_answered;

int __real_getaddrinfo(const char *name, const char *port, const struct addrinfo *hints,
                       struct addrinfo **found);

/* Stands in for DNS, for the names under .test. */
int __wrap_getaddrinfo(const char *name, const char *port, const struct addrinfo *hints,
                       struct addrinfo **found)
{
    if (!strstr(name, ".test") || hints->ai_flags & AI_NUMERICHOST) {
        return __real_getaddrinfo(name, port, hints, found);
    }
    if (strcmp(name, "two.test") == 0) {
        return __real_getaddrinfo("127.0.0.2", port, hints, found) ||
               __real_getaddrinfo("127.0.0.1", port, hints, &(*found)->ai_next);
    }
    if (strcmp(name, "silent.test") == 0) {
        atomic_store(&is_dns_asked, true);
        holds_within(PATIENCE_MS, atomic_load(&is_dns_released));
        atomic_store(&has_dns_answered, true);
    }
    return EAI_NONAME;
}

static void expect_working(void)
{
    driver_expect(LINK_UP);
    assert_string_equal(driver_ask(WORDS("ECHO", "hello")), "hello");
}

static char *file_with(const char *contents)
{
    const char *path = text("%s/file", scratch_folder());
    file_write(path, contents);
    return (char *)path;
}

E2E_TEST(each_address_of_a_name_is_tried)
{
    int port = redis_start()->port;
    driver_open(.server = {"localhost", port});
    expect_working();
    driver_open(.server = {"two.test", port});
    expect_working();
    driver_open(.server = {"none.test", port});
    driver_expect_down(text("none.test:%d: cannot look up the name", port));
}

E2E_TEST(the_address_that_got_furthest_gives_the_cause)
{
    driver_open(.server = {"two.test", redis_start(.password = SECRET)->port});
    driver_expect_down("NOAUTH");
}

E2E_TEST(a_stop_does_not_wait_for_dns)
{
    driver_open(.server = {"silent.test", port_reserve()});
    wait_until(atomic_load(&is_dns_asked));
    driver_close();
    assert_false(atomic_load(&has_dns_answered));
    atomic_store(&is_dns_released, true);
}

E2E_TEST(a_unix_socket_and_a_database)
{
    char *path = (char *)redis_start()->socket_path;
    driver_open(.unix_path = path, .database = 5);
    assert_string_equal(driver_expect(LINK_UP).body, path);
    driver_send(LINK_BLOCKING_COMMAND, 0, WORDS("CLIENT", "LIST"));
    assert_int_equal(text_count(driver_expect(LINK_REPLY).body, " db=5 "), 2);
    driver_open(.unix_path = path, .database = 99);
    driver_expect_down("no database");
    driver_open(.unix_path = (char *)text("%s.absent", path));
    driver_expect_down("No such file");
    driver_open(.unix_path = (char *)text_repeat("/long", 40));
    driver_expect_down("too long");
}

E2E_TEST(passwords_and_users)
{
    struct redis_server *redis = redis_start(.password = SECRET);
    struct endpoint server = loopback(redis->port);
    driver_open(.server = server, .password = SECRET);
    expect_working();
    driver_open(.server = server, .password_file = file_with(SECRET "\r\n"));
    expect_working();
    driver_open(.server = server, .password = "wrong");
    driver_expect_down("WRONGPASS");

    redis_ask(redis, "ACL SETUSER ann on >%s +echo", "two words");
    driver_open(.server = server, .user = "ann", .password_file = file_with("two words\n"));
    expect_working();
    driver_send(LINK_COMMAND, 0, WORDS("TIME"));
    const char *cause = driver_expect_down("its ACL denies");
    assert_contains(cause, "'time'");

    driver_open(.server = loopback(redis_start()->port), .password = SECRET);
    driver_expect_down("it has no password");
}

E2E_TEST(an_error_that_echoes_the_password_is_cut)
{
    driver_open(.server = loopback(redis_start(.lines = "rename-command AUTH \"\"")->port),
                .password = SECRET);
    assert_null(strstr(driver_expect_down("unknown command"), SECRET));
    driver_open(.server = loopback(redis_start(.password = SECRET)->port), .password = SECRET);
    driver_expect(LINK_UP);
    driver_send(LINK_COMMAND, 0, WORDS("EVAL", "return {err = 'ODD ' .. ARGV[1]}", "0", SECRET));
    assert_null(strstr(driver_expect_down("ODD"), SECRET));
}

E2E_TEST(unusable_files_are_refused_by_name)
{
    struct certificate one = certificate_make("DNS:one");
    const char *problems[][2] = {
        {driver_refused(.password_file = "/absent"), "redis_password_file /absent: No such file"},
        {driver_refused(.password_file = (char *)scratch_folder()), "Is a directory"},
        {driver_refused(.password_file = file_with("\n")), "on one line"},
        {driver_refused(.password_file = file_with("a\nb\n")), "on one line"},
        {driver_refused(.password_file = file_with(text_repeat("a", 5000))), "on one line"},
        {driver_refused(.tls = true, .cafile = "/absent"), "redis_cafile /absent: No such file"},
        {driver_refused(.tls = true, .certfile = file_with("text")), "redis_certfile"},
        {driver_refused(.tls = true, .certfile = (char *)one.file,
                        .keyfile = (char *)certificate_make("DNS:other").key),
         "redis_keyfile"},
    };
    for (size_t i = 0; i < sizeof problems / sizeof *problems; i++) {
        assert_contains(problems[i][0], problems[i][1]);
    }
}

E2E_TEST(tls_verifies_the_name_or_the_address)
{
    struct certificate named = certificate_make("DNS:localhost");
    int port = redis_start(.tls = named)->port;
    driver_open(.server = {"localhost", port}, .tls = true, .cafile = (char *)named.authority);
    expect_working();
    const char *large = text_repeat("0123456789abcde", 400000);
    assert_true(strcmp(driver_ask(WORDS("ECHO", large)), large) == 0);
    driver_open(.server = loopback(port), .tls = true, .cafile = (char *)named.authority);
    driver_expect_down("IP address mismatch");

    struct certificate numbered = certificate_make("IP:127.0.0.1");
    port = redis_start(.tls = numbered)->port;
    driver_open(.server = loopback(port), .tls = true, .cafile = (char *)numbered.authority);
    expect_working();
    driver_open(.server = {"localhost", port}, .tls = true, .cafile = (char *)numbered.authority);
    driver_expect_down("mismatch); connect by a name");
}

E2E_TEST(tls_trusts_the_system_unless_given_a_ca)
{
    struct certificate tls = certificate_make("IP:127.0.0.1");
    struct endpoint server = loopback(redis_start(.tls = tls)->port);
    driver_open(.server = server, .tls = true);
    driver_expect_down("check redis_cafile");
    driver_close();
    setenv("SSL_CERT_FILE", tls.authority, 1);
    driver_open(.server = server, .tls = true);
    expect_working();
    driver_open(.server = server, .tls = true,
                .cafile = (char *)certificate_make("DNS:other").authority);
    driver_expect_down("check redis_cafile");
    driver_close();
    unsetenv("SSL_CERT_FILE");
}

E2E_TEST(tls_with_a_client_certificate)
{
    struct certificate tls = certificate_make("IP:127.0.0.1");
    struct redis_server *redis = redis_start(.tls = tls, .lines = "tls-auth-clients yes");
    struct redis_settings settings = {
        .server = loopback(redis->port), .tls = true, .cafile = (char *)tls.authority};
    driver_open_with(settings);
    const char *cause = driver_expect_down("redis_certfile");
    assert_string_equal(driver_expect(LINK_DOWN).body, cause);
    settings.certfile = (char *)tls.file;
    settings.keyfile = (char *)tls.key;
    driver_open_with(settings);
    expect_working();
    redis_kill(redis);
    driver_expect_down("the connection was closed");
}

E2E_TEST(tls_on_one_side_only_is_named)
{
    driver_open(.server = loopback(redis_start(.tls = certificate_make("DNS:any"))->port));
    driver_expect_down("rediss://");
    driver_open(.server = loopback(redis_start()->port), .tls = true);
    driver_expect_down("TLS");
}

E2E_TEST(sentinels_are_asked_in_turn)
{
    struct redis_server *master = redis_start();
    struct redis_server *frozen = redis_start(.sentinel_of = master);
    struct redis_server *good = redis_start(.sentinel_of = master);
    redis_freeze(frozen);
    struct endpoint sentinels[] = {loopback(port_reserve()), loopback(frozen->port),
                                   loopback(good->port)};
    driver_open(.sentinels = sentinels, .sentinel_count = 3, .master = REDIS_MASTER_NAME);
    assert_string_equal(driver_expect(LINK_UP).body, text("127.0.0.1:%d", master->port));

    redis_kill(frozen);
    redis_kill(good);
    assert_false(holds_within(700, driver_has_report()));

    redis_launch(good);
    driver_open(.sentinels = sentinels, .sentinel_count = 3, .master = "typo");
    const char *cause = driver_expect_down("check redis_master");
    assert_int_equal(text_count(cause, "Connection refused"), 2);
    assert_string_equal(driver_expect(LINK_DOWN).body, cause);
    driver_close();
}

E2E_TEST(a_sentinel_that_names_a_replica_is_passed_over)
{
    struct redis_server *master = redis_start();
    struct endpoint sentinels[] = {
        loopback(redis_start(.sentinel_of = redis_start(.replica_of = master))->port),
        loopback(redis_start(.sentinel_of = master)->port)};
    driver_open(.sentinels = sentinels, .sentinel_count = 2, .master = REDIS_MASTER_NAME);
    driver_expect_down("it is a replica");
    assert_string_equal(driver_await_up().body, text("127.0.0.1:%d", master->port));
    driver_close();
}

E2E_TEST(sentinels_with_and_without_a_password)
{
    struct redis_server *master = redis_start(.password = SECRET);
    redis_ask(master, "ACL SETUSER ann on >" SECRET " +echo");
    struct redis_server *with_user = redis_start(.sentinel_of = master, .password = "other");
    redis_ask(with_user, "ACL SETUSER ann on >" SECRET " +sentinel|get-master-addr-by-name");
    int ports[] = {redis_start(.sentinel_of = master)->port,
                   redis_start(.sentinel_of = master, .password = SECRET)->port, with_user->port};
    static struct endpoint sentinel;
    for (size_t i = 0; i < sizeof ports / sizeof *ports; i++) {
        sentinel = loopback(ports[i]);
        driver_open(.sentinels = &sentinel, .sentinel_count = 1, .master = REDIS_MASTER_NAME,
                    .user = "ann", .password = SECRET);
        expect_working();
        driver_close();
    }
    driver_open(.sentinels = &sentinel, .sentinel_count = 1, .master = REDIS_MASTER_NAME,
                .password = SECRET);
    driver_expect_down("NOAUTH");
}

E2E_TEST(a_failover_is_noticed_while_the_old_master_still_answers)
{
    struct redis_server *old = redis_start();
    struct redis_server *new = redis_start(.replica_of = old);
    struct redis_server *sentinel = redis_start(.sentinel_of = old);
    static struct endpoint address;
    address = loopback(sentinel->port);
    driver_open(.sentinels = &address, .sentinel_count = 1, .master = REDIS_MASTER_NAME);
    expect_working();
    redis_fail_over(sentinel);
    driver_expect_down("failover");
    assert_string_equal(driver_await_up().body, text("127.0.0.1:%d", new->port));
    assert_contains(redis_ask(old, "ROLE"), "master");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        link_test(each_address_of_a_name_is_tried),
        link_test(the_address_that_got_furthest_gives_the_cause),
        link_test(a_stop_does_not_wait_for_dns),
        link_test(a_unix_socket_and_a_database),
        link_test(passwords_and_users),
        link_test(an_error_that_echoes_the_password_is_cut),
        link_test(unusable_files_are_refused_by_name),
        link_test(tls_verifies_the_name_or_the_address),
        link_test(tls_trusts_the_system_unless_given_a_ca),
        link_test(tls_with_a_client_certificate),
        link_test(tls_on_one_side_only_is_named),
        link_test(sentinels_are_asked_in_turn),
        link_test(a_sentinel_that_names_a_replica_is_passed_over),
        link_test(sentinels_with_and_without_a_password),
        link_test(a_failover_is_noticed_while_the_old_master_still_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
