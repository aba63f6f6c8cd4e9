/* The link to a real Redis: commands, replies and outages. */
#include "e2e/link_driver.h"

static struct redis_server *connect_to_new_server(void)
{
    struct redis_server *redis = redis_start();
    driver_open(.server = loopback(redis->port));
    assert_string_equal(driver_expect(LINK_UP).body, text("127.0.0.1:%d", redis->port));
    return redis;
}

E2E_TEST(replies_are_flattened_depth_first)
{
    connect_to_new_server();
    assert_string_equal(driver_ask(WORDS("EVAL", "return {'a', {-7, false, {'b'}}, {}, 'c'}", "0")),
                        "a -7 b c");
    assert_string_equal(driver_ask(WORDS("GET", "absent")), "");
    assert_string_equal(driver_ask(WORDS("SET", "", "two\r\nlines")), "OK");
    assert_string_equal(driver_ask(WORDS("MGET", "", "absent")), "two\r\nlines");
}

E2E_TEST(each_command_is_answered_once_in_order)
{
    connect_to_new_server();
    for (int i = 1; i <= 3000; i++) {
        driver_send(LINK_COMMAND, i, WORDS("INCR", "n"));
    }
    for (int i = 1; i <= 3000; i++) {
        struct report reply = driver_expect(LINK_REPLY);
        assert_int_equal(reply.tag, i);
        assert_int_equal(reply.number, 1);
        assert_string_equal(reply.body, text("%d", i));
    }
}

E2E_TEST(a_blocked_connection_does_not_hold_up_the_other)
{
    connect_to_new_server();
    driver_send(LINK_BLOCKING_COMMAND, 1, WORDS("XREAD", "BLOCK", "0", "STREAMS", "s", "0"));
    assert_string_equal(driver_ask(WORDS("PING")), "PONG");
    driver_send(LINK_COMMAND, 2, WORDS("XADD", "s", "1-1", "field", "value"));
    for (int i = 0; i < 2; i++) {
        struct report reply = driver_expect(LINK_REPLY);
        assert_string_equal(reply.body, reply.tag == 1 ? "s 1-1 field value" : "1-1");
    }
}

E2E_TEST(large_values_come_back_whole)
{
    connect_to_new_server();
    const char *large = text_repeat("0123456789abcde", 2000000);
    for (int round = 0; round < 2; round++) {
        assert_true(strcmp(driver_ask(WORDS("ECHO", large)), large) == 0);
    }
}

E2E_TEST(a_command_for_an_old_connection_is_dropped)
{
    struct redis_server *redis = connect_to_new_server();
    redis_kill(redis);
    driver_expect_down("closed");
    redis_launch(redis);
    assert_int_equal(driver_await_up().number, 2);
    driver_send_message(command_new(LINK_COMMAND, 0, 1, WORDS("INCR", "n")));
    assert_string_equal(driver_ask(WORDS("INCRBY", "n", "10")), "10");
}

E2E_TEST(a_frozen_server_is_an_outage_even_while_commands_keep_going_out)
{
    struct redis_server *redis = connect_to_new_server();
    redis_freeze(redis);
    wait_until((driver_send(LINK_COMMAND, 0, WORDS("PING")), driver_has_report()));
    const char *cause = driver_expect_down("does not answer");
    assert_string_equal(driver_expect(LINK_DOWN).body, cause);
    redis_thaw(redis);
    driver_await_up();
    assert_string_equal(driver_ask(WORDS("ECHO", "fresh")), "fresh");
}

E2E_TEST(one_cause_reads_the_same_from_a_command_and_from_a_script)
{
    struct redis_server *redis = connect_to_new_server();
    redis_ask(redis, "CONFIG SET maxmemory 1");
    driver_send(LINK_COMMAND, 0, WORDS("SET", "a", "b"));
    const char *cause = driver_expect_down("raise its maxmemory");
    driver_expect(LINK_UP);
    driver_send(LINK_COMMAND, 0, WORDS("EVAL", "return redis.call('SET', 'a', 'b')", "0"));
    assert_string_equal(driver_expect(LINK_DOWN).body, cause);
}

E2E_TEST(an_error_drops_both_connections_and_what_they_owed)
{
    struct redis_server *redis = connect_to_new_server();
    redis_ask(redis, "SET word text");
    driver_send(LINK_BLOCKING_COMMAND, 1, WORDS("XREAD", "BLOCK", "0", "STREAMS", "s", "0"));
    driver_send(LINK_COMMAND, 2, WORDS("HGET", "word", "field"));
    driver_send(LINK_COMMAND, 3, WORDS("PING"));
    driver_expect_down("WRONGTYPE");
    driver_expect(LINK_UP);
    wait_until(redis_info(redis, "blocked_clients:") == 0);
    driver_send(LINK_COMMAND, 4, WORDS("EVAL", "return {1, {err = 'ODD \\1thing'}, 2}", "0"));
    driver_expect_down("answers with an error (ODD ?thing)");
}

E2E_TEST(it_backs_off_from_a_server_that_fails_each_connection)
{
    connect_to_new_server();
    double down_at = 0;
    for (int round = 0; round < 6; round++) {
        down_at = now_ms();
        driver_send(LINK_COMMAND, 0, WORDS("NONSENSE"));
        driver_expect_down("unknown command");
        driver_expect(LINK_UP);
    }
    assert_true(now_ms() - down_at >= 900);
}

E2E_TEST(unread_failures_do_not_pile_up)
{
    driver_open(.server = loopback(port_reserve()));
    sleep_ms(1000); /* time for five attempts */
    driver_expect_down("cannot connect (Connection refused)");
    assert_false(driver_has_report());
    driver_expect_down("cannot connect (Connection refused)");
}

E2E_TEST(an_evicting_policy_is_noticed_once)
{
    struct redis_server *redis = redis_start(.lines = "maxmemory-policy allkeys-lru");
    driver_open(.server = loopback(redis->port));
    const char *notice = driver_expect(LINK_NOTICE).body;
    assert_contains(notice, "allkeys-lru and may evict");
    driver_expect(LINK_UP);
    redis_ask(redis, "CLIENT KILL TYPE normal");
    driver_await_up();
}

E2E_TEST(servers_of_the_wrong_kind_are_named)
{
    struct redis_server *master = redis_start();
    driver_open(.server = loopback(redis_start(.replica_of = master)->port));
    driver_expect_down("it is a replica");
    driver_open(.server = loopback(redis_start(.sentinel_of = master)->port));
    driver_expect_down("it is a Sentinel");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        link_test(replies_are_flattened_depth_first),
        link_test(each_command_is_answered_once_in_order),
        link_test(a_blocked_connection_does_not_hold_up_the_other),
        link_test(large_values_come_back_whole),
        link_test(a_command_for_an_old_connection_is_dropped),
        link_test(a_frozen_server_is_an_outage_even_while_commands_keep_going_out),
        link_test(one_cause_reads_the_same_from_a_command_and_from_a_script),
        link_test(an_error_drops_both_connections_and_what_they_owed),
        link_test(it_backs_off_from_a_server_that_fails_each_connection),
        link_test(unread_failures_do_not_pile_up),
        link_test(an_evicting_policy_is_noticed_once),
        link_test(servers_of_the_wrong_kind_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
