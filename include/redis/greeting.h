/* The first exchange on a connection to Redis: log in, see that the server can hold a cluster's
 * rooms, and pick the database. For the link's thread. */
#pragma once

#include "redis/connection.h"

/* Sends AUTH, as the default user if `user` is NULL. */
void greeting_log_in(struct connection *connection, int tag, const char *user,
                     const char *password);

void greeting_send(struct connection *connection, const struct connection_setup *setup);

/* Borrows a reply to the greeting, and fails the connection if the server will not do. Returns true
 * at the last reply, with `warning` set to what the admin should know, or to "". */
bool greeting_check(struct connection *connection, const struct connection_setup *setup,
                    const struct message *reply, char *error, struct problem *warning);
