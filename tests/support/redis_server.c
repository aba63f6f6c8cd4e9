#include "support/redis_server.h"

#include "support/child.h"
#include "support/port.h"
#include "support/scratch.h"
#include "support/text.h"
#include "support/wait.h"

#include <hiredis/hiredis.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define NEW_CERTIFICATE                                                                            \
    "openssl", "req", "-x509", "-days", "2", "-nodes", "-newkey", "ec", "-pkeyopt",                \
        "ec_paramgen_curve:P-256"

struct certificate certificate_make(const char *names)
{
    const char *folder = scratch_folder();
    const char *authority_key = text("%s/ca.key", folder);
    struct certificate made = {text("%s/ca.pem", folder), text("%s/own.pem", folder),
                               text("%s/own.key", folder)};
    const char *output;
    require(child_run(WORDS(NEW_CERTIFICATE, "-subj", "/CN=Test CA", "-keyout", authority_key,
                            "-out", made.authority),
                      &output) == 0 &&
                child_run(WORDS(NEW_CERTIFICATE, "-subj", "/CN=Test", "-keyout", made.key, "-out",
                                made.file, "-CA", made.authority, "-CAkey", authority_key,
                                "-addext", "basicConstraints=CA:FALSE", "-addext",
                                text("subjectAltName=%s", names)),
                          &output) == 0,
            "openssl failed:\n%s", output);
    return made;
}

static const char *listening_lines(const struct redis_server *server)
{
    struct certificate tls = server->options.tls;
    const char *bus =
        server->bus_port ? text("cluster-enabled yes\ncluster-port %d\n", server->bus_port) : "";
    if (!tls.file) {
        return text("port %d\n%s", server->port, bus);
    }
    return text("port 0\ntls-port %d\ntls-cert-file %s\ntls-key-file %s\ntls-ca-cert-file %s\n"
                "tls-auth-clients no\ntls-replication yes\ntls-cluster yes\n%s",
                server->port, tls.file, tls.key, tls.authority, bus);
}

static const char *role_lines(struct redis_options options)
{
    const struct redis_server *master =
        options.sentinel_of ? options.sentinel_of : options.replica_of;
    const char *password = master ? master->options.password : NULL;
    if (options.sentinel_of) {
        return text("sentinel monitor " REDIS_MASTER_NAME " 127.0.0.1 %d 1\n"
                    "sentinel down-after-milliseconds " REDIS_MASTER_NAME " 2000\n%s",
                    master->port,
                    password ? text("sentinel auth-pass " REDIS_MASTER_NAME " %s\n", password)
                             : "");
    }
    return text("save \"\"\nrepl-diskless-sync-delay 0\n%s%s",
                master ? text("replicaof 127.0.0.1 %d\n", master->port) : "",
                password ? text("masterauth %s\n", password) : "");
}

struct redis_server *redis_new(struct redis_options options)
{
    struct redis_server *server = calloc(1, sizeof *server);
    require(server, "out of memory");
    text_adopt((char *)server);
    const char *folder = scratch_folder();
    server->options = options;
    server->port = port_reserve();
    server->bus_port = options.is_cluster ? port_reserve() : 0;
    server->url = text("%s://127.0.0.1:%d", options.tls.file ? "rediss" : "redis", server->port);
    server->socket_path = text("%s/redis.sock", folder);
    server->config_path = text("%s/redis.conf", folder);
    server->log_path = text("%s/redis.log", folder);
    file_write(server->config_path,
               text("bind 127.0.0.1\ndir %s\nunixsocket %s\n%s%s%s%s\n", folder,
                    server->socket_path, listening_lines(server), role_lines(options),
                    options.password ? text("requirepass %s\n", options.password) : "",
                    options.lines ? options.lines : ""));
    return server;
}

/* NULL if it cannot be reached. The Unix socket works whatever the port speaks. */
static redisReply *exchange(const struct redis_server *server, const char *format,
                            va_list arguments)
{
    redisContext *connection = redisConnectUnix(server->socket_path);
    redisReply *reply = NULL;
    if (connection && !connection->err) {
        redisSetTimeout(connection, (struct timeval){.tv_sec = PATIENCE_MS / 1000});
        if (server->options.password) {
            freeReplyObject(redisCommand(connection, "AUTH %s", server->options.password));
        }
        reply = redisvCommand(connection, format, arguments);
    }
    redisFree(connection);
    return reply;
}

static bool accepts(const struct redis_server *server, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = exchange(server, format, arguments);
    va_end(arguments);
    bool accepted = reply && reply->type != REDIS_REPLY_ERROR;
    freeReplyObject(reply);
    return accepted;
}

static const char *flatten(const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_INTEGER) {
        return text("%lld", reply->integer);
    }
    const char *values = text("%s", reply->str ? reply->str : "");
    for (size_t i = 0; i < reply->elements; i++) {
        values = text("%s%s%s", values, i ? "\n" : "", flatten(reply->element[i]));
    }
    return values;
}

const char *redis_ask(const struct redis_server *server, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = exchange(server, format, arguments);
    va_end(arguments);
    require(reply, "Redis does not answer %s", format);
    const char *values = flatten(reply);
    bool is_error = reply->type == REDIS_REPLY_ERROR;
    freeReplyObject(reply);
    require(!is_error, "Redis refuses %s: %s", format, values);
    return values;
}

double redis_info(const struct redis_server *server, const char *label)
{
    const char *found = strstr(redis_ask(server, "INFO everything"), text("\n%s", label));
    return found ? strtod(found + 1 + strlen(label), NULL) : 0;
}

struct redis_server *redis_launch(struct redis_server *server)
{
    const char *program = getenv("REDIS_SERVER");
    require(!server->pid, "Redis is running already");
    server->pid =
        child_start(WORDS(program && *program ? program : "redis-server", server->config_path,
                          server->options.sentinel_of ? "--sentinel" : NULL),
                    NULL, server->log_path);
    wait_until(accepts(server, "PING") || !child_is_running(server->pid));
    require(child_is_running(server->pid), "Redis ended at start:\n%s",
            file_read(server->log_path, NULL));
    if (server->options.replica_of) {
        wait_until(strstr(redis_ask(server, "INFO replication"), "master_link_status:up"));
    }
    return server;
}

void redis_kill(struct redis_server *server)
{
    child_stop(server->pid, SIGKILL);
    server->pid = 0;
}

void redis_freeze(const struct redis_server *server)
{
    require(server->pid && kill(server->pid, SIGSTOP) == 0, "Redis is not running");
}

void redis_thaw(const struct redis_server *server)
{
    require(server->pid && kill(server->pid, SIGCONT) == 0, "Redis is not running");
}

void redis_fail_over(const struct redis_server *sentinel)
{
    /* It refuses until it has met the replica. */
    wait_until(accepts(sentinel, "SENTINEL FAILOVER " REDIS_MASTER_NAME));
}
