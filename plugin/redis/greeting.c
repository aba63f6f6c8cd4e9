#include "redis/greeting.h"

#include "redis/errors.h"
#include "redis/keys.h"
#include "redis/messages.h"
#include "redis/resp.h"

#include <stdio.h>

enum step {
    STEP_AUTH,
    STEP_HELLO,
    STEP_SELECT,
    STEP_PROBE,
    STEP_INFO,
    /* In cluster mode only. */
    STEP_SLOTS,
    STEP_PROBE_SLOT,
};

void greeting_log_in(struct connection *connection, int tag, const char *user, const char *password)
{
    connection_say(connection, tag,
                   user ? (const char *[]){"AUTH", user, password, NULL}
                        : (const char *[]){"AUTH", password, NULL});
}

/* Runs an empty script on two keys that never exist. In cluster mode they fall in two slots without
 * a hash tag, which gives CROSSSLOT. With one, any node but the slot's master gives MOVED, and that
 * master gives ASK for as long as the slot migrates. A sharding proxy might split other commands.
 */
static void probe(const struct greeting *greeting, enum step step)
{
    struct message *command = message_new(LINK_COMMAND, (int)step, 0);
    if (!command) {
        connection_fail(greeting->connection, CAUSE_NO_MEMORY);
        return;
    }
    const char *prefix = greeting->setup->settings->prefix;
    buffer_put_sized(&command->body, bytes_of("EVAL"));
    buffer_put_sized(&command->body, bytes_of("return 0"));
    buffer_put_sized(&command->body, bytes_of("2"));
    key_put(&command->body, prefix, greeting->is_cluster_mode, ":probe", bytes_of("1"));
    key_put(&command->body, prefix, greeting->is_cluster_mode, ":probe", bytes_of("2"));
    connection_send(greeting->connection, command);
}

void greeting_send(const struct greeting *greeting)
{
    struct connection *connection = greeting->connection;
    const struct connection_setup *setup = greeting->setup;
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
    probe(greeting, STEP_PROBE); /* for a server or proxy that does not tell its mode */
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
static const char *objection_to(struct greeting *greeting, struct reader hello)
{
    const char *objection = NULL;
    while (hello.left && !objection) {
        struct bytes key = read_sized(&hello);
        struct bytes value = read_sized(&hello);
        if (bytes_equal(key, bytes_of("version"))) {
            objection = objection_to_version(value);
        } else if (bytes_equal(key, bytes_of("mode")) && starts_with(value, "cluster")) {
            greeting->is_cluster_mode = true;
        } else if (bytes_equal(key, bytes_of("mode")) && starts_with(value, "sentinel")) {
            objection = "it is a Sentinel; name it in redis_sentinel";
        } else if (bytes_equal(key, bytes_of("role")) && starts_with(value, "replica") &&
                   !greeting->is_cluster_mode) {
            objection = "it is a replica, not the master";
        }
    }
    return objection;
}

static const char *objection_to_cluster_mode(const struct redis_settings *settings)
{
    if (settings->database) {
        return "it runs in cluster mode; take the database number out of the URL";
    }
    if (settings->sentinel_count) {
        return "it runs in cluster mode; name it in the URL, without redis_sentinel";
    }
    return *settings->prefix == '}' ? "in cluster mode, redis_prefix cannot start with }" : NULL;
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

/* ACLs and proxies refuse the other steps in any words, and the link does without those. These
 * errors are about the connection instead, and every later command would get them too. */
static bool ends_greeting(int step, const char *error)
{
    static const char *const MARKS[] = {"NOAUTH ",     "DENIED ", "LOADING ",
                                        "MASTERDOWN ", "BUSY ",   "ERR max number of clients"};
    bool ends = step == STEP_AUTH || step == STEP_SELECT || step == STEP_PROBE_SLOT;
    for (size_t i = 0; i < sizeof MARKS / sizeof *MARKS; i++) {
        ends |= starts_with(bytes_of(error), MARKS[i]);
    }
    return ends;
}

/* Returns why the server will not do, or NULL. */
static const char *take_reply(struct greeting *greeting, int step, struct reader values)
{
    if (step == STEP_HELLO) {
        return objection_to(greeting, values);
    }
    if (step == STEP_SLOTS) {
        nodes_learn(greeting->nodes, values, greeting->server);
    } else if (step == STEP_INFO) {
        struct bytes info = read_sized(&values);
        greeting->is_cluster_mode |= starts_with(info_after(info, "\ncluster_enabled:"), "1");
        warn_of_eviction(info_after(info, "\nmaxmemory_policy:"), &greeting->warning);
        /* Redis 5 has no HELLO to tell its version. */
        return objection_to_version(info_after(info, "\nredis_version:"));
    }
    return NULL;
}

enum greeting_result greeting_check(struct greeting *greeting, const struct message *reply,
                                    char *error)
{
    int step = reply->tag;
    const char *objection = NULL;
    if (!error) {
        objection = take_reply(greeting, step, reader_of(buffer_bytes(&reply->body)));
    } else if (step == STEP_PROBE_SLOT &&
               nodes_read_moved(error, greeting->server, &greeting->master)) {
        return GREETING_MOVED;
    } else if (ends_greeting(step, error)) {
        connection_fail(greeting->connection, error_explain(error, greeting->setup->password).text);
        return GREETING_PENDING;
    } else if (step == STEP_PROBE) {
        greeting->is_cluster_mode |= strstr(error, "CROSSSLOT ") || strstr(error, "MOVED ");
    } else if (step == STEP_SLOTS && strstr(error, "NOPERM ")) {
        problem_set(&greeting->warning, "Redis's ACL denies CLUSTER SLOTS, so only the node in the "
                                        "URL can be asked for a new master; add +cluster|slots");
    }
    if (!objection && greeting->is_cluster_mode) {
        objection = objection_to_cluster_mode(greeting->setup->settings);
    } else if (!objection && step == STEP_INFO && greeting->is_announced) {
        objection = "it is not in cluster mode, unlike the node that named it";
    }
    if (objection) {
        connection_fail(greeting->connection, objection);
    } else if (step == STEP_INFO && greeting->is_cluster_mode) {
        connection_say(greeting->connection, STEP_SLOTS,
                       (const char *[]){"CLUSTER", "SLOTS", NULL});
        probe(greeting, STEP_PROBE_SLOT);
    } else if (step == STEP_INFO || step == STEP_PROBE_SLOT) {
        return GREETING_DONE;
    }
    return GREETING_PENDING;
}
