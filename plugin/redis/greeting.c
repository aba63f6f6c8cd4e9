#include "redis/greeting.h"

#include "redis/errors.h"

#include <stdio.h>

enum step {
    STEP_AUTH,
    STEP_HELLO,
    STEP_SELECT,
    STEP_INFO,
};

void greeting_log_in(struct lane *lane, int tag, const char *user, const char *password)
{
    lane_say(lane, tag,
             user ? (const char *[]){"AUTH", user, password, NULL}
                  : (const char *[]){"AUTH", password, NULL});
}

void greeting_send(struct lane *lane, const struct lane_setup *setup)
{
    const struct redis_settings *settings = setup->settings;
    if (settings->user || setup->password) {
        greeting_log_in(lane, STEP_AUTH, settings->user, setup->password ? setup->password : "");
    }
    /* Unlike ROLE and INFO, HELLO tells every user the role and the mode. */
    lane_say(lane, STEP_HELLO, (const char *[]){"HELLO", "2", NULL});
    if (settings->database) {
        char number[12];
        snprintf(number, sizeof number, "%d", settings->database);
        lane_say(lane, STEP_SELECT, (const char *[]){"SELECT", number, NULL});
    }
    lane_say(lane, STEP_INFO, (const char *[]){"INFO", "memory", NULL});
}

static bool starts_with(struct bytes text, const char *start)
{
    return text.size >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

/* NULL if there is none. */
static const char *objection_to(struct reader hello)
{
    static const struct {
        const char *key;
        const char *value;
        const char *objection;
    } unfit[] = {
        {"version", "6.0.", "it is too old; Redis 6.2 or later is needed"},
        {"mode", "cluster", "it runs in cluster mode; use a Redis with cluster-enabled no"},
        {"mode", "sentinel", "it is a Sentinel; name it in redis_sentinel"},
        {"role", "replica", "it is a replica, not the master"},
    };
    while (hello.left) {
        struct bytes key = read_sized(&hello);
        struct bytes value = read_sized(&hello);
        for (size_t i = 0; i < sizeof unfit / sizeof *unfit; i++) {
            if (bytes_equal(key, bytes_of(unfit[i].key)) && starts_with(value, unfit[i].value)) {
                return unfit[i].objection;
            }
        }
    }
    return NULL;
}

static void warn_of_eviction(struct bytes info, struct problem *warning)
{
    static const char field[] = "\nmaxmemory_policy:";
    const char *found = memmem(info.data, info.size, field, strlen(field));
    if (!found) {
        return;
    }
    struct bytes rest = bytes_between(found + strlen(field), info.data + info.size);
    char policy[32] = "";
    memcpy(policy, rest.data, rest.size < sizeof policy ? rest.size : sizeof policy - 1);
    policy[strspn(policy, "abcdefghijklmnopqrstuvwxyz-")] = '\0';
    if (strcmp(policy, "noeviction") != 0) {
        problem_set(warning, "Redis has maxmemory-policy %s and may evict rooms; set noeviction",
                    policy);
    }
}

bool greeting_hear(struct lane *lane, const struct message *reply, bool is_error,
                   struct problem *warning)
{
    struct bytes body = buffer_bytes(&reply->body);
    struct reader values = reader_of(body);
    warning->text[0] = '\0';
    if (is_error) {
        bool is_optional = reply->tag == STEP_HELLO || reply->tag == STEP_INFO;
        bool is_withheld =
            error_mentions(body, "NOPERM") || error_mentions(body, "unknown command");
        if (!is_optional || !is_withheld) {
            lane_fail_on_error(lane, reply);
            return false;
        }
    } else if (reply->tag == STEP_HELLO) {
        const char *objection = objection_to(values);
        if (objection) {
            lane_fail(lane, objection);
        }
    } else if (reply->tag == STEP_INFO) {
        warn_of_eviction(read_sized(&values), warning);
    }
    return reply->tag == STEP_INFO;
}
