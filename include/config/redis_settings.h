/* How to reach Redis, from the `redis` options. Read-only once built, so any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct parsed_options;

struct endpoint {
    char *host;
    int port;
};

/* Strings are NULL when not given. */
struct redis_settings {
    bool enabled;
    bool tls;
    struct endpoint server; /* unused with sentinels or a Unix socket */
    char *unix_path;
    char *user;
    char *password;
    char *password_file;
    int database;
    char *prefix;
    struct endpoint *sentinels;
    size_t sentinel_count;
    char *master;
    char *cafile;
    char *certfile;
    char *keyfile;
};

/* Fills the zeroed `redis`, in the arena of `parsed`. False on failure (see parsed_options.h). */
bool redis_settings_build(const struct parsed_options *parsed, struct redis_settings *redis);
