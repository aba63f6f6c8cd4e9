/* The plugin's options, parsed and checked. Read-only once built, so any thread may read it. */
#pragma once

#include "base/bytes.h"
#include "base/nanos.h"
#include "base/problem.h"

struct arena;
struct draft;
struct fold;
struct router;
struct template;

/* A JSON Pointer from the top of the state, as unescaped keys. */
struct pointer {
    struct pointer_step {
        struct bytes key;
        bool is_prefix; /* matches every key that starts with `key` */
    } * steps;
    size_t count;
};

struct pointer_list {
    struct pointer *items;
    size_t count;
};

enum retain_mode {
    RETAIN_TRUE,
    RETAIN_FALSE,
    RETAIN_FOLLOW,
};

/* What holds for a room, whichever of its blocks feeds it. */
struct room_rule {
    nanos interval;
    nanos delay;
    nanos expire; /* 0: never */
    int qos;
    enum retain_mode retain;
    bool skip_unchanged;
    /* The fields of its presence blocks. A step that holds a capture is a prefix. */
    struct pointer_list presence_fields;
    struct pointer_list events; /* of all its blocks */
};

struct block {
    char *filter;
    struct template *pattern;     /* the filter, parsed */
    struct template *state_topic; /* NULL: the update's topic */
    struct template *field;       /* NULL: the whole state */
    const struct fold *fold;
    const struct room_rule *rule;
    bool keep_nulls;
    bool create;
    bool forward_raw;
    bool pass_words;
    size_t keep;
    size_t max_update;
    bool urgent_words; /* `urgent words`, which is not in the list below */
    struct pointer_list urgent;
    struct pointer_list events;
    struct bytes *pass_levels;
    size_t pass_level_count;
};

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

struct config {
    struct block *blocks;
    size_t block_count;
    struct router *router;
    char *store_path; /* NULL: no store */
    char **pass_users;
    size_t pass_user_count;
    size_t max_rooms;
    size_t max_state;
    size_t max_memory;
    struct redis_settings redis;
    const struct draft *draft; /* the options behind all this */
    struct arena *arena;       /* owns everything, the config too */
};

/* One `plugin_opt_NAME VALUE` line. */
struct config_line {
    const char *name;
    const char *value;
};

/* Copies what it needs from `lines`. NULL, with a problem, on any mistake. */
struct config *config_parse(const struct config_line *lines, size_t count, struct problem *problem);

/* Takes NULL. */
void config_free(struct config *config);

/* Calls `say` with one line for the global options and one for each block. No secrets. */
void config_describe(const struct config *config, void (*say)(void *context, const char *line),
                     void *context);

bool config_passes_user(const struct config *config, const char *username);
