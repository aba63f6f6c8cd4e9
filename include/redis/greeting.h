/* The first exchange on a connection to Redis: log in, see that the server can hold a cluster's
 * rooms, and pick the database. In cluster mode, also see that it serves the rooms' slot.
 * For the link's thread. */
#pragma once

#include "redis/connection.h"
#include "redis/nodes.h"

struct greeting {
    struct connection *connection;
    const struct connection_setup *setup;
    const struct address *server;
    struct nodes *nodes; /* learns what the server announces */
    bool is_announced;   /* another node named this server, so it must be in cluster mode */

    /* What the replies have told. */
    bool is_cluster_mode;
    struct address master;  /* with GREETING_MOVED */
    struct problem warning; /* what the admin should know, or "" */
};

enum greeting_result {
    GREETING_PENDING, /* or it has failed the connection, because the server will not do */
    GREETING_MOVED,
    GREETING_DONE,
};

/* Sends AUTH, as the default user if `user` is NULL. */
void greeting_log_in(struct connection *connection, int tag, const char *user,
                     const char *password);

/* Set the first five members, and zero the rest. */
void greeting_send(const struct greeting *greeting);

/* Borrows a reply to the greeting. */
enum greeting_result greeting_check(struct greeting *greeting, const struct message *reply,
                                    char *error);
