/* What config_parse takes and what it builds. The result is read-only, so any thread may read it.
 */
#pragma once

#include "config/block.h"

/* One `plugin_opt_NAME VALUE` line, as the broker hands it over. */
struct config_line {
    const char *name; /* without `plugin_opt_` */
    const char *value;
    const char *file; /* if not NULL, a mistake in this line starts with `FILE:NUMBER: ` */
    unsigned number;
};

struct endpoint {
    char *host;
    int port;
};

/* How to reach Redis. Strings are NULL when not given. */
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

struct config {
    struct block *blocks;
    size_t block_count;
    struct router *router;
    char *store_path;    /* NULL: no store */
    char *rules_path;    /* NULL: the blocks stand in mosquitto.conf */
    uint64_t rules_hash; /* of the blocks, `pass` and `pass_user` as understood; never 0 */
    struct name_list pass_users;
    size_t max_rooms;
    size_t max_state;
    size_t max_memory;
    struct redis_settings redis;
    const struct parsed_options *parsed; /* for config_describe and config_with_rules */
    struct arena *arena;                 /* owns everything, the config too */
};
