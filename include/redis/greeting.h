/* The first exchange on a connection to Redis: log in, see that the server can hold a cluster's
 * rooms, and pick the database. For the link's thread. */
#pragma once

#include "redis/lane.h"

/* Sends AUTH, as the default user if `user` is NULL. */
void greeting_log_in(struct lane *lane, int tag, const char *user, const char *password);

void greeting_send(struct lane *lane, const struct lane_setup *setup);

/* Borrows a reply to the greeting, and fails the lane if the server will not do. Returns true at
 * the last reply, with `warning` set to what the admin should know, or to "". */
bool greeting_hear(struct lane *lane, const struct message *reply, bool is_error,
                   struct problem *warning);
