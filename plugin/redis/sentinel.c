#include "redis/sentinel.h"

#include "redis/greeting.h"

#include <event2/event.h>
#include <netdb.h>
#include <stdlib.h>

#define POLL_MICROSECONDS 250000

enum question {
    QUESTION_AUTH,
    QUESTION_MASTER,
};

struct sentinels {
    const struct lane_setup *setup;
    const struct sentinel_handlers *handlers;
    void *owner;
    struct lane *lane;
    struct event *poll;
    size_t current;
    size_t failures; /* in a row */
    int logins_left;
    bool is_open;
    bool is_asking;
    struct problem causes[]; /* each Sentinel's last failure */
};

static void ask_for_master(struct sentinels *sentinels)
{
    const char *master = sentinels->setup->settings->master;
    lane_say(sentinels->lane, QUESTION_MASTER,
             (const char *[]){"SENTINEL", "get-master-addr-by-name", master, NULL});
}

void sentinels_ask(struct sentinels *sentinels)
{
    if (!sentinels->is_open) {
        lane_open(sentinels->lane, &sentinels->setup->settings->sentinels[sentinels->current]);
    } else if (!sentinels->is_asking) {
        ask_for_master(sentinels);
    }
    sentinels->is_open = sentinels->is_asking = true;
}

void sentinels_doubt(struct sentinels *sentinels)
{
    lane_close(sentinels->lane);
    sentinels->is_open = false;
    sentinels->current = (sentinels->current + 1) % sentinels->setup->settings->sentinel_count;
}

static void on_connected(void *owner, struct lane *lane)
{
    (void)lane;
    struct sentinels *sentinels = owner;
    const struct lane_setup *setup = sentinels->setup;
    sentinels->logins_left = !setup->password ? 0 : setup->settings->user ? 2 : 1;
    ask_for_master(sentinels);
}

/* A Sentinel that refuses may know Redis's user, or only its password. They are tried one at a
 * time, because Redis 8 leaves a failed AUTH unanswered while it has other replies to write. */
static void log_in_and_ask(struct sentinels *sentinels)
{
    const struct lane_setup *setup = sentinels->setup;
    const char *user = --sentinels->logins_left ? setup->settings->user : NULL;
    greeting_log_in(sentinels->lane, QUESTION_AUTH, user, setup->password);
    ask_for_master(sentinels);
}

/* Reads a word made of `allowed` characters alone. */
static bool read_word(struct reader *reader, const char *allowed, char *word, size_t capacity)
{
    struct bytes bytes = read_sized(reader);
    if (bytes.size == 0 || bytes.size >= capacity) {
        return false;
    }
    memcpy(word, bytes.data, bytes.size);
    word[bytes.size] = '\0';
    return strspn(word, allowed) == bytes.size;
}

static void hear_master(struct sentinels *sentinels, struct reader answer)
{
    static const char host_characters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:%";
    char host[NI_MAXHOST];
    char port[6];
    if (!answer.left) {
        lane_fail(sentinels->lane, "it knows no master of that name; check redis_master");
    } else if (!read_word(&answer, host_characters, host, sizeof host) ||
               !read_word(&answer, "0123456789", port, sizeof port) ||
               strtol(port, NULL, 10) > UINT16_MAX) {
        lane_fail(sentinels->lane, "its answer is no address");
    } else {
        lane_settle(sentinels->lane);
        sentinels->failures = 0;
        sentinels->is_asking = false;
        struct endpoint master = {host, (int)strtol(port, NULL, 10)};
        sentinels->handlers->named(sentinels->owner, &master);
    }
}

static void on_replied(void *owner, struct lane *lane, struct message *reply, bool is_error)
{
    struct sentinels *sentinels = owner;
    if (reply->tag == QUESTION_MASTER) {
        if (!is_error) {
            hear_master(sentinels, reader_of(buffer_bytes(&reply->body)));
        } else if (sentinels->logins_left) {
            log_in_and_ask(sentinels);
        } else {
            lane_fail_on_error(lane, reply);
        }
    }
    message_free(reply);
}

static void on_failed(void *owner, const char *cause)
{
    struct sentinels *sentinels = owner;
    const struct redis_settings *settings = sentinels->setup->settings;
    problem_set(&sentinels->causes[sentinels->current], "%s", cause);
    sentinels_doubt(sentinels);
    if (++sentinels->failures < settings->sentinel_count) {
        sentinels_ask(sentinels);
        return;
    }
    sentinels->failures = 0;
    struct problem all;
    problem_set(&all, "no Sentinel names the master %s", settings->master);
    for (size_t i = 0; i < settings->sentinel_count; i++) {
        struct problem before = all;
        problem_set(&all, "%s; %s", before.text, sentinels->causes[i].text);
    }
    sentinels->handlers->failed(sentinels->owner, all.text);
}

static void on_poll(int fd, short what, void *sentinels)
{
    (void)fd;
    (void)what;
    sentinels_ask(sentinels);
}

struct sentinels *sentinels_create(const struct lane_setup *setup,
                                   const struct sentinel_handlers *handlers, void *owner)
{
    static const struct lane_handlers lane_handlers = {on_connected, on_replied, on_failed};
    struct sentinels *sentinels =
        calloc(1, sizeof *sentinels + setup->settings->sentinel_count * sizeof(struct problem));
    if (!sentinels) {
        return NULL;
    }
    sentinels->setup = setup;
    sentinels->handlers = handlers;
    sentinels->owner = owner;
    sentinels->lane = lane_create(setup, &lane_handlers, sentinels);
    sentinels->poll = event_new(setup->base, -1, EV_PERSIST, on_poll, sentinels);
    if (!sentinels->lane || !sentinels->poll ||
        event_add(sentinels->poll, &(struct timeval){0, POLL_MICROSECONDS}) != 0) {
        sentinels_destroy(sentinels);
        return NULL;
    }
    return sentinels;
}

void sentinels_destroy(struct sentinels *sentinels)
{
    if (sentinels) {
        lane_destroy(sentinels->lane);
        if (sentinels->poll) {
            event_free(sentinels->poll);
        }
        free(sentinels);
    }
}
