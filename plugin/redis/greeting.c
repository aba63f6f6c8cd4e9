#include "redis/greeting.h"

#include "redis/errors.h"

#include <stdio.h>

enum step {
    STEP_AUTH,
    STEP_HELLO,
    STEP_SELECT,
    STEP_INFO,
};

void greeting_log_in(struct connection *connection, int tag, const char *user, const char *password)
{
    connection_say(connection, tag,
                   user ? (const char *[]){"AUTH", user, password, NULL}
                        : (const char *[]){"AUTH", password, NULL});
}

void greeting_send(struct connection *connection, const struct connection_setup *setup)
{
    const struct redis_settings *settings = setup->settings;
    if (settings->user || setup->password) {
        greeting_log_in(connection, STEP_AUTH, settings->user,
                        setup->password ? setup->password : "");
    }
    /* Unlike ROLE and INFO, HELLO tells every user the role and the mode. */
    connection_say(connection, STEP_HELLO, (const char *[]){"HELLO", "2", NULL});
    if (settings->database) {
        char number[12];
        snprintf(number, sizeof number, "%d", settings->database);
        connection_say(connection, STEP_SELECT, (const char *[]){"SELECT", number, NULL});
    }
    connection_say(connection, STEP_INFO, (const char *[]){"INFO", NULL});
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

/* Why the server will not do, by its reply to HELLO, or NULL. */
static const char *objection_to(struct reader hello)
{
    const char *objection = NULL;
    while (hello.left && !objection) {
        struct bytes key = read_sized(&hello);
        struct bytes value = read_sized(&hello);
        if (bytes_equal(key, bytes_of("version"))) {
            objection = objection_to_version(value);
        } else if (bytes_equal(key, bytes_of("mode")) && starts_with(value, "cluster")) {
            objection = "it runs in cluster mode; use a Redis with cluster-enabled no";
        } else if (bytes_equal(key, bytes_of("mode")) && starts_with(value, "sentinel")) {
            objection = "it is a Sentinel; name it in redis_sentinel";
        } else if (bytes_equal(key, bytes_of("role")) && starts_with(value, "replica")) {
            objection = "it is a replica, not the master";
        }
    }
    return objection;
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
static bool ends_greeting(int step, const char *error)
{
    static const char *const MARKS[] = {"NOAUTH ",     "DENIED ", "LOADING ",
                                        "MASTERDOWN ", "BUSY ",   "ERR max number of clients"};
    bool ends = step == STEP_AUTH || step == STEP_SELECT;
    for (size_t i = 0; i < sizeof MARKS / sizeof *MARKS; i++) {
        ends |= starts_with(bytes_of(error), MARKS[i]);
    }
    return ends;
}

bool greeting_check(struct connection *connection, const struct connection_setup *setup,
                    const struct message *reply, char *error, struct problem *warning)
{
    struct reader values = reader_of(buffer_bytes(&reply->body));
    const char *objection = NULL;
    warning->text[0] = '\0';
    if (error && ends_greeting(reply->tag, error)) {
        connection_fail(connection, error_explain(error, setup->password).text);
        return false;
    }
    if (!error && reply->tag == STEP_HELLO) {
        objection = objection_to(values);
    } else if (!error && reply->tag == STEP_INFO) {
        struct bytes info = read_sized(&values);
        /* Redis 5 has no HELLO to tell its version. */
        objection = objection_to_version(info_after(info, "\nredis_version:"));
        warn_of_eviction(info_after(info, "\nmaxmemory_policy:"), warning);
    }
    if (objection) {
        connection_fail(connection, objection);
    }
    return reply->tag == STEP_INFO && !objection;
}
