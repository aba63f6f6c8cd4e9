/* The link against a server that the test plays by hand: slow, or talking nonsense. */
#include "e2e/link_driver.h"

#include <netinet/in.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

static int listener = -1;
static int connections[2] = {-1, -1};

static void hang_up(void)
{
    driver_close();
    close(listener);
    close(connections[0]);
    close(connections[1]);
    listener = connections[0] = connections[1] = -1;
}

static int start_listening(void)
{
    hang_up();
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port_reserve()),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &(int){32768}, sizeof(int));
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(listener, 8), 0);
    return ntohs(address.sin_port);
}

/* False once the link has hung up. */
static bool say(int connection, const char *words)
{
    return send(connection, words, strlen(words), MSG_NOSIGNAL) == (ssize_t)strlen(words);
}

/* Reads what one write sent. */
static void hear(int connection)
{
    char words[4096];
    assert_true(recv(connection, words, sizeof words, 0) > 0);
}

static void greet_connections(void)
{
    for (int i = 0; i < 2; i++) {
        close(connections[i]);
        connections[i] = accept(listener, NULL, NULL);
        hear(connections[i]);
        say(connections[i], "-NOPERM hello\r\n:0\r\n-ERR unknown command 'INFO'\r\n");
    }
    driver_expect(LINK_UP);
}

static void connect_connections(void)
{
    driver_open(.server = loopback(start_listening()));
    greet_connections();
}

static void connect_and_ask(void)
{
    connect_connections();
    driver_send(LINK_COMMAND, 0, WORDS("PING"));
    hear(connections[0]);
}

E2E_TEST(garbage_is_an_outage)
{
    const char *garbage[] = {
        "HTTP/1.1 400 Bad Request\r\n", ":12x\r\n", "$-5\r\n",
        "$99999999999999999999999\r\n", "*-2\r\n",  text_repeat("*1\r\n", 100),
        text_repeat("+", 100000),
    };
    for (size_t i = 0; i < sizeof garbage / sizeof *garbage; i++) {
        connect_and_ask();
        say(connections[0], garbage[i]);
        driver_expect_down("does not speak the Redis protocol");
    }
}

E2E_TEST(a_reply_that_nobody_asked_for_is_an_outage)
{
    connect_connections();
    say(connections[1], "+OK\r\n");
    driver_expect_down("does not speak the Redis protocol");
}

E2E_TEST(half_a_reply_is_never_delivered)
{
    connect_and_ask();
    say(connections[0], "*2000000000\r\n:1\r\n$400000000\r\nab");
    shutdown(connections[0], SHUT_WR);
    driver_expect_down("the connection was closed");
}

E2E_TEST(a_slow_download_is_no_timeout)
{
    connect_and_ask();
    for (const char *at = "*2\r\n$5\r\nhello\r\n:42\r\n"; *at; at++) {
        sleep_ms(110);
        say(connections[0], text("%c", *at));
    }
    assert_string_equal(driver_expect(LINK_REPLY).body, "hello 42");
}

/* The kernel takes most of it at once, so the link must look at what has left the kernel. */
E2E_TEST(a_slow_upload_is_no_timeout)
{
    static char piece[40000];
    connect_connections();
    driver_send(LINK_COMMAND, 0, WORDS(text_repeat("x", 25 * sizeof piece)));
    for (int i = 0; i < 25; i++) {
        sleep_ms(100);
        assert_int_equal(recv(connections[0], piece, sizeof piece, MSG_WAITALL), sizeof piece);
    }
    say(connections[0], "+OK\r\n");
    assert_string_equal(driver_expect(LINK_REPLY).body, "OK");
}

E2E_TEST(the_blocking_connection_waits_longer_but_not_for_ever)
{
    connect_connections();
    double sent_at = now_ms();
    driver_send(LINK_BLOCKING_COMMAND, 0, WORDS("XREAD"));
    driver_expect_down("does not answer");
    assert_true(now_ms() - sent_at > 2200);
}

E2E_TEST(a_reply_that_always_takes_long_to_start_gets_through_in_the_end)
{
    connect_connections();
    for (int attempt = 0; attempt < 2; attempt++) {
        driver_send(LINK_COMMAND, 0, WORDS("GET", "huge"));
        driver_expect_down("does not answer");
        greet_connections();
    }
    driver_send(LINK_COMMAND, 0, WORDS("GET", "huge"));
    sleep_ms(2000);
    say(connections[0], "+at last\r\n");
    assert_string_equal(driver_expect(LINK_REPLY).body, "at last");
}

E2E_TEST(a_pause_of_our_own_is_no_timeout)
{
    connect_and_ask();
    driver_send(LINK_COMMAND, 0, WORDS("PING"));
    hear(connections[0]);
    driver_pause_thread(2000);
    say(connections[0], "+first\r\n");
    sleep_ms(2300);
    say(connections[0], "+second\r\n");
    assert_string_equal(driver_expect(LINK_REPLY).body, "first");
    assert_string_equal(driver_expect(LINK_REPLY).body, "second");
}

E2E_TEST(a_sentinel_must_answer_with_an_address)
{
    const char *answers[] = {"+OK\r\n", "*2\r\n+a b\r\n+1\r\n", "*2\r\n+::1\r\n+99999\r\n"};
    static struct endpoint sentinel;
    for (size_t i = 0; i < sizeof answers / sizeof *answers; i++) {
        sentinel = loopback(start_listening());
        driver_open(.sentinels = &sentinel, .sentinel_count = 1, .master = "main");
        connections[0] = accept(listener, NULL, NULL);
        hear(connections[0]);
        say(connections[0], answers[i]);
        driver_expect_down("its answer is no address");
    }
}

static const char *server_name_sent_for(char *host)
{
    int port = start_listening();
    driver_open(.server = {host, port}, .tls = true);
    connections[0] = accept(listener, NULL, NULL);
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL *session = SSL_new(context);
    SSL_set_fd(session, connections[0]);
    SSL_accept(session); /* reads the client's hello, then fails for want of a certificate */
    const char *name = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
    name = text("%s", name ? name : "");
    SSL_free(session);
    SSL_CTX_free(context);
    return name;
}

E2E_TEST(a_name_goes_out_as_sni_and_an_address_does_not)
{
    assert_string_equal(server_name_sent_for("localhost"), "localhost");
    assert_string_equal(server_name_sent_for("127.0.0.1"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        link_test(garbage_is_an_outage),
        link_test(a_reply_that_nobody_asked_for_is_an_outage),
        link_test(half_a_reply_is_never_delivered),
        link_test(a_slow_download_is_no_timeout),
        link_test(a_slow_upload_is_no_timeout),
        link_test(the_blocking_connection_waits_longer_but_not_for_ever),
        link_test(a_reply_that_always_takes_long_to_start_gets_through_in_the_end),
        link_test(a_pause_of_our_own_is_no_timeout),
        link_test(a_sentinel_must_answer_with_an_address),
        link_test(a_name_goes_out_as_sni_and_an_address_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
