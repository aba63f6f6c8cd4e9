#include "redis/greeting.h"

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
    lane_say(lane, STEP_INFO, (const char *[]){"INFO", NULL});
}

static bool starts_with(struct bytes text, const char *start)
{
    return text.size >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

static const char *objection_to_version(struct bytes version)
{
    bool is_old = starts_with(version, "6.0.") ||
                  (version.size > 1 && version.data[0] < '6' && version.data[1] == '.');
    return is_old ? "it is too old; Redis 6.2 or later is needed" : NULL;
}

/* NULL if there is none. */
static const char *objection_to(struct reader hello)
{
    static const struct {
        const char *key;
        const char *value;
        const char *objection;
    } unfit[] = {
        {"mode", "cluster", "it runs in cluster mode; use a Redis with cluster-enabled no"},
        {"mode", "sentinel", "it is a Sentinel; name it in redis_sentinel"},
        {"role", "replica", "it is a replica, not the master"},
    };
    while (hello.left) {
        struct bytes key = read_sized(&hello);
        struct bytes value = read_sized(&hello);
        if (bytes_equal(key, bytes_of("version")) && objection_to_version(value)) {
            return objection_to_version(value);
        }
        for (size_t i = 0; i < sizeof unfit / sizeof *unfit; i++) {
            if (bytes_equal(key, bytes_of(unfit[i].key)) && starts_with(value, unfit[i].value)) {
                return unfit[i].objection;
            }
        }
    }
    return NULL;
}

/* What follows the label in a reply to INFO. Empty if it is not there. */
static struct bytes info_after(struct bytes info, const char *label)
{
    const char *found = info.size ? memmem(info.data, info.size, label, strlen(label)) : NULL;
    return found ? bytes_between(found + strlen(label), info.data + info.size) : bytes_of("");
}

/* The volatile policies evict only keys with a TTL, and no room has one. */
static void warn_of_eviction(struct bytes rest, struct problem *warning)
{
    if (starts_with(rest, "allkeys-")) {
        char policy[32] = "";
        memcpy(policy, rest.data, rest.size < sizeof policy ? rest.size : sizeof policy - 1);
        policy[strspn(policy, "abcdefghijklmnopqrstuvwxyz-")] = '\0';
        problem_set(warning, "Redis has maxmemory-policy %s and may evict rooms; set noeviction",
                    policy);
    }
}

/* ACLs and proxies refuse HELLO and INFO in any words, and the link does without both. These errors
 * are about the connection instead, and every later command would get them too. */
static bool ends_greeting(const struct message *reply)
{
    static const char *const MARKS[] = {"NOAUTH ",     "DENIED ", "LOADING ",
                                        "MASTERDOWN ", "BUSY ",   "ERR max number of clients"};
    bool ends = reply->tag == STEP_AUTH || reply->tag == STEP_SELECT;
    for (size_t i = 0; i < sizeof MARKS / sizeof *MARKS; i++) {
        ends |= starts_with(buffer_bytes(&reply->body), MARKS[i]);
    }
    return ends;
}

bool greeting_hear(struct lane *lane, const struct message *reply, bool is_error,
                   struct problem *warning)
{
    struct reader values = reader_of(buffer_bytes(&reply->body));
    const char *objection = NULL;
    warning->text[0] = '\0';
    if (is_error) {
        if (ends_greeting(reply)) {
            lane_fail_on_error(lane, reply);
            return false;
        }
    } else if (reply->tag == STEP_HELLO) {
        objection = objection_to(values);
    } else if (reply->tag == STEP_INFO) {
        struct bytes info = read_sized(&values);
        /* Redis 5 has no HELLO to tell its version. */
        objection = objection_to_version(info_after(info, "\nredis_version:"));
        warn_of_eviction(info_after(info, "\nmaxmemory_policy:"), warning);
    }
    if (objection) {
        lane_fail(lane, objection);
    }
    return reply->tag == STEP_INFO && !objection;
}
