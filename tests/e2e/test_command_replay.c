/* `roomstate replay`, and the reading of captures. */
#include "e2e/command.h"
#include "e2e/solo.h"

#include <signal.h>
#include <string.h>

#define LINES(...) joined(WORDS(__VA_ARGS__))

static const char *joined(const char *const *lines)
{
    return *lines ? text("%s%s", *lines, joined(lines + 1)) : "";
}

static struct outcome replay(const char *rules, const char *capture)
{
    return command_run(capture, "replay %s", file_with(rules));
}

E2E_TEST(frames_come_at_their_times_and_the_traffic_is_counted)
{
    struct outcome outcome = replay(
        "room room/+\ninterval 2s\ndelay 0s\nexpire 1h\n",
        LINES(captured(10, 0, "room/1", "{\"a\":1}"), captured(10.25, 0, "room/1", "{\"b\":2}"),
              captured(10.5, 0, "other", "hi"), captured(11, 0, "room/1", "{oops"),
              captured(7210, 0, "room/1", "{\"c\":3}"), captured(5, 0, "room/1", "{\"c\":4}")));
    assert_string_equal(command_output(outcome), "0.000 room/1 {\"a\":1}\n"
                                                 "0.500 other hi\n"
                                                 "2.000 room/1 {\"a\":1,\"b\":2}\n"
                                                 "3600.250 room/1 \n"
                                                 "7200.000 room/1 {\"c\":3}\n"
                                                 "7202.000 room/1 {\"c\":4}\n");
    assert_contains(outcome.err, "roomstate: stdin:4: refused room/1: ");
    assert_contains(outcome.err,
                    "\nin: 6 messages, 35 bytes\nout: 6 messages, 36 bytes\nrefused: 1\n");
    assert_string_equal(command_output(replay("room a/+\n", "")), "");
}

E2E_TEST(a_bad_line_is_named_and_changes_nothing)
{
    for (const char *const *bad =
             WORDS("room/1 {\"a\":2}", "1.5", "1.5 2 31 room/1", "1.5 0 3 room/1",
                   "1.5 0 3g room/1", "1.5 0 31", "1.5 0 31 ", "1.5 0 31 room/+",
                   "1.5 0 31 room/\033[2J", "1.5 0 31 room/\xff", "-1.5 0 31 room/1",
                   "1799000000000 0 31 room/1", text("1.5 0 31 room/%s", text_repeat("x", 65531)));
         *bad; bad++) {
        struct outcome outcome =
            replay("room room/+\ndelay 0s\n", text("1 0 61 room/1\n%s\n9 0 62 room/1\n", *bad));
        assert_int_equal(outcome.status, 1);
        assert_contains(outcome.err, "roomstate: stdin:2: bad line: ");
        assert_string_equal(outcome.out, "0.000 room/1 a\n8.000 room/1 b\n");
    }
}

E2E_TEST(captures_are_read_as_people_save_them)
{
    for (const char *const *saved = WORDS("1.000000000 0 4a a b\n2.500000000 1  c\n",
                                          "\xef\xbb\xbf"
                                          "1.0 0 4a a b\r\n2.5 1  c\r\n",
                                          "\n  1 0 4A a b\n \t\n2.5 1  c");
         *saved; saved++) {
        assert_string_equal(command_output(replay("room x/+\n", *saved)),
                            "0.000 a b J\n1.500 c \n");
    }
    const char *wide = file_with("");
    file_write_bytes(wide,
                     "\xff\xfe"
                     "1\0 \0",
                     6);
    assert_contains(command_run("", "replay %s <%s", file_with("room x/+\n"), wide).err, "UTF-16");
}

E2E_TEST(text_stays_text)
{
    const char *capture =
        LINES(captured(0, 0, "é", "a\nb\033[2J\xc2\x9b\xff\\n ü"), "1799000000 0 00 b\n");
    assert_string_equal(command_output(replay("room x/+\n", capture)),
                        "0.000 é a\\x0ab\\x1b[2J\\xc2\\x9b\\xff\\n ü\n0.000 b \\x00\n");
}

E2E_TEST(a_full_or_closed_output_ends_it)
{
    const char *rules = file_with("room x/+\n");
    const char *capture = text_repeat("1 0 31 a\n", 100000);
    command_fails_with(command_run(capture, "replay %s >/dev/full", rules), "No space left");
    command_fails_with(command_run("1 0 31 a\n", "replay %s >/dev/full", rules), "No space left");
    struct outcome outcome = command_run(capture, "replay %s | head -n 1", rules);
    assert_string_equal(outcome.out, "0.000 a 1\n");
    assert_string_equal(outcome.err, "");
}

E2E_TEST(with_redis_and_a_store_it_is_one_broker_that_touches_neither)
{
    const char *store = text("%s/rooms.db", scratch_folder());
    const char *config = text("plugin roomstate.so\n" OPT "redis unix://%s.socket\n" OPT
                              "store %s\n" OPT "delay 0s\n",
                              store, store);
    assert_string_equal(command_output(replay(config, captured(0, 0, "room/1", "{}"))),
                        "0.000 room/1 {}\n");
    assert_int_equal(file_size(store), 0);
}

/* In one burst, far shorter than the interval, so that load cannot move an update into another
 * frame. */
static void publish_traffic(struct client *writer)
{
    static const char *const TRAFFIC[][2] = {
        {"live/a b/info", "{\"title\":\"t\",\"gone\":1}"},
        {"live/a b/like", "1"},
        {"live/a b/like", ""},
        {"live/a b/chat", "hello"},
        {"live/a b/info", "{\"gone\":null}"},
        {"live/a b/info", "{broken"},
        {"live/a b", "{\"forged\":1}"},
        {"home/lamp", "{\"level\":3}"},
        {"home/lamp/set", "{\"level\":9}"},
        {"home/lamp", "{\"motion\":true}"},
        {"home/lamp", "{\"action\":\"press\"}"},
        {"home/lamp", "{\"level\":4}"},
        {"home/bell", "RING"},
        {"home/old", "{}"},
        {"home/old", ""},
        {"other/empty", ""},
    };
    for (size_t i = 0; i < sizeof TRAFFIC / sizeof *TRAFFIC; i++) {
        client_publish(writer, TRAFFIC[i][0], TRAFFIC[i][1], .retain = !*TRAFFIC[i][1]);
    }
    client_sync(writer);
}

/* What mosquitto_sub captures of that traffic, on a broker without the plugin. */
static const char *capture_traffic(void)
{
    struct broker *bare = broker_new();
    broker_configure(bare, BROKER_LISTENER);
    broker_launch(bare);
    const char *path = broker_file(bare, "capture");
    pid_t capturing = child_start(
        WORDS("mosquitto_sub", "-h", "127.0.0.1", "-p", text("%d", bare->port), "-V", "5",
              "--retain-as-published", "-t", "#", "-t", "$SYS/broker/version", "-F", "%U %r %x %t"),
        NULL, path);
    wait_until(file_count(path, " $SYS/broker/version\n") > 0);
    publish_traffic(client_connect(.port = bare->port));
    wait_until(file_count(path, " other/empty\n") > 0);
    child_stop(capturing, SIGKILL);
    return file_read(path, NULL);
}

/* The payloads on a topic, each with a newline after it. */
static const char *replayed_on(const char *output, const char *topic)
{
    const char *payloads = "";
    const char *start = text(" %s ", topic);
    for (const char *at = output; (at = strstr(at, start)); at++) {
        const char *payload = at + strlen(start);
        payloads = text("%s%.*s\n", payloads, (int)strcspn(payload, "\n"), payload);
    }
    return payloads;
}

E2E_TEST(it_gives_what_a_real_broker_gives)
{
    const char *capture = capture_traffic();
    solo_start(NO_STORE OPT "interval 2s\n" OPT "delay 2s\n" LIVE("info")
                   LIVE_FOLD("like", "count", "/likes") LIVE_FOLD("chat", "recent", "/chat") OPT
               "raw forward\n" OPT "room home/#\n" OPT "urgent /motion\n" OPT "event /action\n");
    struct outcome outcome = command_run(capture, "replay %s", solo.broker->config_path);
    const char *output = command_output(outcome);
    assert_contains(output, " $SYS/broker/version mosquitto version ");
    assert_contains(outcome.err, "refused: 2\n");

    publish_traffic(solo.writer);
    expect("live/a b", "{\"chat\":[\"hello\"],\"likes\":2,\"title\":\"t\"}");
    size_t count = seen_by_marker(NULL, "home/marker");
    assert_int_equal(text_count(output, "\n") - text_count(output, " $SYS/"), count);
    for (const char *const *topic = WORDS("live/a b", "live/a b/chat", "home/lamp", "home/lamp/set",
                                          "home/bell", "home/old", "other/empty");
         *topic; topic++) {
        const char *payloads = "";
        for (size_t i = 0; i < client_count(solo.watcher, *topic); i++) {
            payloads = text("%s%s\n", payloads, client_await(solo.watcher, *topic, i)->payload);
        }
        assert_string_not_equal(payloads, "");
        assert_string_equal(replayed_on(output, *topic), payloads);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(frames_come_at_their_times_and_the_traffic_is_counted),
        e2e_test(a_bad_line_is_named_and_changes_nothing),
        e2e_test(captures_are_read_as_people_save_them),
        e2e_test(text_stays_text),
        e2e_test(a_full_or_closed_output_ends_it),
        e2e_test(with_redis_and_a_store_it_is_one_broker_that_touches_neither),
        e2e_test(it_gives_what_a_real_broker_gives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
