/* The live-stream recipe, with its own ACL file: a crowd that behaves, and viewers who do not. */
#include "e2e/harness.h"
#include "e2e/recipe.h"

#include <jansson.h>
#include <string.h>

#define ROOM "live/show"
#define PASSWORD "only for this test"

struct show {
    struct broker *broker;
    struct client *host;
    struct client *viewer; /* subscribed to everything that the ACL lets through */
};

/* The room starts as {"likes":5,"title":"Launch"}. `options` are added to the recipe. */
static struct show open_show(const char *options)
{
    struct broker *broker = broker_new();
    const char *passwords = broker_file(broker, "live-stream.passwd");
    file_write(passwords, "");
    assert_int_equal(child_run(WORDS("mosquitto_passwd", "-b", passwords, "host", PASSWORD), NULL),
                     0);
    file_write(broker_file(broker, "live-stream.acl"),
               file_read("examples/recipes/live-stream.acl", NULL));
    broker_configure(broker, "%s%s", recipe_read("examples/recipes/live-stream.conf"), options);
    broker_launch(broker);

    struct show show = {
        .broker = broker,
        .host = client_connect(.port = broker->port, .username = "host", .password = PASSWORD),
        .viewer = recipe_subscriber(broker, "#"),
    };
    client_update(show.host, ROOM "/info", "{\"title\":\"Launch\",\"likes\":5}");
    client_await_payload(show.viewer, ROOM, "{\"likes\":5,\"title\":\"Launch\"}");
    return show;
}

static void assert_refused(struct client *client, const char *topic, const char *payload)
{
    int code = client_publish(client, topic, payload, .qos = 1, .retain = true);
    require(code >= CLIENT_FIRST_FAILURE_CODE, "%.80s to %s gave %d", payload, topic, code);
}

/* The host changes the title. Gives the frame that shows it, for the caller to release. */
static json_t *frame_after_host_update(const struct show *show)
{
    client_update(show->host, ROOM "/info", "{\"title\":\"Encore\"}");
    wait_until(strstr(client_newest(show->viewer, ROOM)->payload, "\"title\":\"Encore\""));
    const char *payload = client_newest(show->viewer, ROOM)->payload;
    json_t *frame = json_loads(payload, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
    require(frame, "the frame is not JSON: %s", payload);
    return frame;
}

/* The viewer has seen nothing but the opening frame and the host's next one. */
static void assert_untouched(const struct show *show)
{
    client_update(show->host, ROOM "/info", "{\"title\":\"Encore\"}");
    client_await_payload(show->viewer, ROOM, "{\"likes\":5,\"title\":\"Encore\"}");
    assert_int_equal(client_count(show->viewer, NULL), 2);
}

E2E_TEST(a_crowd_is_counted_exactly_in_one_frame_a_second)
{
    enum {
        CROWD = 30,
        LIKES_EACH = 40,
        KEPT_LINES = 20
    };
    double began = now_ms();
    struct show show = open_show("");
    struct client *crowd[CROWD];
    const char *chat = "";
    for (int i = 0; i < CROWD; i++) {
        crowd[i] = client_connect(.port = show.broker->port, .mqtt311 = i % 2);
        client_update(crowd[i], ROOM "/here", "1");
        client_update(crowd[i], ROOM "/chat", text("hello %d", i));
        if (i >= CROWD - KEPT_LINES) {
            chat = text("%s,\"hello %d\"", chat, i);
        }
    }
    for (int like = 0; like < CROWD * LIKES_EACH; like++) {
        assert_true(client_send(crowd[like % CROWD], ROOM "/like", "1", .qos = like % 7 == 0));
    }
    client_update(show.host, ROOM "/tip", "0.1");
    client_update(show.host, ROOM "/tip", "0.2");
    const char *frame =
        text("{\"chat\":[%s],\"likes\":1205,\"tips\":0.3,\"title\":\"Launch\",", chat + 1);
    client_await_payload(show.viewer, ROOM, text("%s\"viewers\":30}", frame));

    client_disconnect(crowd[0]);
    client_update(crowd[1], ROOM "/here", "");
    client_await_payload(show.viewer, ROOM, text("%s\"viewers\":28}", frame));
    assert_in_range(client_count(show.viewer, NULL), 3, (size_t)(now_ms() - began) / 1000);
}

E2E_TEST(the_host_resets_a_count_clears_the_chat_and_ends_the_stream)
{
    struct show show = open_show("");
    client_update(show.viewer, ROOM "/chat", "spam");
    client_update(show.host, ROOM "/info", "{\"likes\":0,\"chat\":null}");
    client_update(show.viewer, ROOM "/like", "1");
    client_await_payload(show.viewer, ROOM, "{\"likes\":1,\"title\":\"Launch\"}");

    client_publish(show.host, ROOM "/info", "", .qos = 1, .retain = true);
    client_await_payload(show.viewer, ROOM, "");
    assert_refused(show.viewer, ROOM "/like", "1");
}

E2E_TEST(a_viewer_cannot_pass_for_the_host)
{
    struct client_options options = {.port = open_show("").broker->port, .username = "host"};
    assert_null(client_try_connect(options));
    options.password = "a guess";
    assert_null(client_try_connect(options));
}

E2E_TEST(a_viewer_cannot_set_or_reset_a_count)
{
    struct show show = open_show("");
    assert_refused(show.viewer, ROOM "/info", "{\"likes\":0}");
    assert_refused(show.viewer, ROOM "/info", "");
    assert_refused(show.viewer, ROOM "/tip", "-100");

    const char *payloads[] = {"1000000", "-5", "null", "{\"likes\":0,\"viewers\":99}", ""};
    for (size_t i = 0; i < sizeof payloads / sizeof *payloads; i++) {
        client_publish(show.viewer, ROOM "/like", payloads[i], .qos = 1, .retain = true);
        client_publish(show.viewer, ROOM "/here", payloads[i], .qos = 1, .retain = true);
    }
    client_update(show.viewer, ROOM "/here", "1");
    client_update(show.viewer, ROOM "/here", "1");
    client_await_payload(show.viewer, ROOM, "{\"likes\":10,\"title\":\"Launch\",\"viewers\":1}");
}

E2E_TEST(a_viewer_cannot_wipe_the_chat)
{
    struct show show = open_show("");
    client_update(show.host, ROOM "/chat", "welcome");
    client_publish(show.viewer, ROOM "/chat", "", .qos = 1, .retain = true);
    client_publish(show.viewer, ROOM "/chat", "null", .qos = 1);
    client_publish(show.viewer, ROOM "/chat", "[]", .qos = 1);
    json_t *frame = frame_after_host_update(&show);
    assert_contains(client_newest(show.viewer, ROOM)->payload, "{\"chat\":[\"welcome\"");
    json_decref(frame);
}

E2E_TEST(a_viewer_cannot_create_rooms)
{
    struct show show = open_show("");
    const char *inputs[] = {"info", "tip", "like", "here", "chat"};
    for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++) {
        assert_refused(show.viewer, text("live/mine/%s", inputs[i]), "1");
        assert_refused(show.viewer, text("live//%s", inputs[i]), "1");
    }
    assert_untouched(&show);
}

E2E_TEST(a_viewer_cannot_write_the_state_topic_even_by_will)
{
    struct show show = open_show("");
    assert_refused(show.viewer, ROOM, "{\"likes\":0}");
    assert_refused(show.viewer, ROOM, "");
    const char *topics[] = {ROOM, ROOM "/info", ROOM "/chat"};
    for (size_t i = 0; i < sizeof topics / sizeof *topics; i++) {
        /* Mosquitto 2.1 turns a forbidden will away at once; 2.0 drops it when it is due. */
        struct client *leaver =
            client_try_connect((struct client_options){.port = show.broker->port,
                                                       .will_topic = topics[i],
                                                       .will_payload = "{\"likes\":0}",
                                                       .will_retain = true});
        if (leaver) {
            client_disconnect_with_will(leaver);
        }
    }
    assert_untouched(&show);
}

E2E_TEST(a_viewer_cannot_break_the_json)
{
    struct show show = open_show("");
    assert_refused(show.viewer, ROOM "/chat", "{\"text\":\"unfinished");
    assert_refused(show.viewer, ROOM "/chat", "{}],\"likes\":0,\"x\":[{}");
    assert_refused(show.viewer, ROOM "/chat", "not UTF-8: \xc3\x28");
    assert_refused(show.viewer, ROOM "/chat",
                   text("%s1%s", text_repeat("{\"a\":", 100), text_repeat("}", 100)));

    const char *lines[] = {"\"],\"likes\":0,\"x\":[\"", "1],\"likes\":0,\"x\":[1", "ends in \\",
                           "tab\tbell\a\nnewline", "<script>alert(1)</script>"};
    size_t count = sizeof lines / sizeof *lines;
    for (size_t i = 0; i < count; i++) {
        client_update(show.viewer, ROOM "/chat", lines[i]);
    }
    json_t *frame = frame_after_host_update(&show);
    json_t *chat = json_object_get(frame, "chat");
    assert_int_equal(json_object_size(frame), 3);
    assert_int_equal(json_integer_value(json_object_get(frame, "likes")), 5);
    assert_int_equal(json_array_size(chat), count);
    for (size_t i = 0; i < count; i++) {
        assert_string_equal(json_string_value(json_array_get(chat, i)), lines[i]);
    }
    json_decref(frame);
}

/* Each control character takes six bytes in JSON, so these are the largest lines there are. */
static void fill_chat(const struct show *show)
{
    for (int line = 0; line < 40; line++) {
        client_update(show->viewer, ROOM "/chat", text_repeat("\x01", 1000));
    }
}

static void assert_host_can_add(const struct show *show, size_t size, size_t max_state)
{
    const char *notes = text_repeat("n", size);
    client_update(show->host, ROOM "/info", text("{\"notes\":\"%s\"}", notes));
    fill_chat(show);
    json_t *frame = frame_after_host_update(show);
    assert_string_equal(json_string_value(json_object_get(frame, "notes")), notes);
    assert_in_range(client_newest(show->viewer, ROOM)->size, size, max_state);
    json_decref(frame);
}

E2E_TEST(a_viewer_cannot_make_the_room_too_large_for_its_host)
{
    struct show show = open_show("");
    assert_refused(show.viewer, ROOM "/chat", text_repeat("x", 2000));
    fill_chat(&show);
    /* Too much to fit beside a full chat. */
    assert_host_can_add(&show, 990000, 1024 * 1024);
}

E2E_TEST(chat_gives_way_in_a_small_room_too)
{
    struct show show = open_show("plugin_opt_max_state 32K\n");
    fill_chat(&show);
    assert_host_can_add(&show, 20000, 32 * 1024);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        e2e_test(a_crowd_is_counted_exactly_in_one_frame_a_second),
        e2e_test(the_host_resets_a_count_clears_the_chat_and_ends_the_stream),
        e2e_test(a_viewer_cannot_pass_for_the_host),
        e2e_test(a_viewer_cannot_set_or_reset_a_count),
        e2e_test(a_viewer_cannot_wipe_the_chat),
        e2e_test(a_viewer_cannot_create_rooms),
        e2e_test(a_viewer_cannot_write_the_state_topic_even_by_will),
        e2e_test(a_viewer_cannot_break_the_json),
        e2e_test(a_viewer_cannot_make_the_room_too_large_for_its_host),
        e2e_test(chat_gives_way_in_a_small_room_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
