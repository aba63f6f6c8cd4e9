/*
 * A real Redis or Sentinel on 127.0.0.1, with a port and a folder of its own. It saves nothing, so
 * it is empty after a restart. REDIS_SERVER in the environment names the program. For the main
 * thread.
 */
#ifndef SUPPORT_REDIS_SERVER_H
#define SUPPORT_REDIS_SERVER_H

#include <stdbool.h>
#include <sys/types.h>

#define REDIS_MASTER_NAME "main"

/* Paths of PEM files, as texts (text.h). */
struct certificate {
    const char *authority, *file, *key;
};

/* Makes a new CA, and with it a certificate for `names`, such as "DNS:localhost,IP:127.0.0.1". */
struct certificate certificate_make(const char *names);

struct redis_options {
    const char *password;   /* of the default user */
    struct certificate tls; /* the port then speaks TLS alone, and asks for no client certificate */
    const struct redis_server *replica_of;
    const struct redis_server *sentinel_of;
    bool is_cluster;
    const char *lines; /* for the end of its config file */
};

/* To read, not to set. It is itself a text; the process ends with child_kill_all. */
struct redis_server {
    int port;
    int bus_port; /* in cluster mode */
    pid_t pid;    /* 0 while stopped */
    const char *url, *socket_path, *config_path, *log_path;
    struct redis_options options;
};

/* redis_start(.password = "x"). Returns when it answers, and a replica when it is in sync. */
#define redis_start(...) redis_launch(redis_new((struct redis_options){__VA_ARGS__}))

/* The same in steps. A server can be launched again after redis_kill. */
struct redis_server *redis_new(struct redis_options options);
struct redis_server *redis_launch(struct redis_server *server);

void redis_kill(struct redis_server *server);
void redis_freeze(const struct redis_server *server);
void redis_thaw(const struct redis_server *server);

/* Runs a command in hiredis's format, where %s and %b each stay within one word. Requires that
 * it succeeds. Gives the reply's values as a text, with a newline between two. */
const char *redis_ask(const struct redis_server *server, const char *format, ...);

/* The number after `label` in INFO, as for "used_memory:" or "cmdstat_get:calls="; else 0. */
double redis_info(const struct redis_server *server, const char *label);

/* Has a Sentinel promote a replica, while the old master goes on running. Returns at once. */
void redis_fail_over(const struct redis_server *sentinel);

#endif
