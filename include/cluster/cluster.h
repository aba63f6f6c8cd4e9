/* Makes several brokers' rooms one set of rooms. It does no I/O: it writes commands for Redis and
 * is handed the replies (link_messages.h). docs/cluster.md describes the protocol.
 *
 * Set `rooms->now` before each call. The broker's thread.
 */
#pragma once

#include "base/message.h"
#include "rooms/rooms.h"

struct cluster;

/* Becomes the pacer of `rooms`, which must have no room yet. NULL when out of memory. */
struct cluster *cluster_create(struct rooms *rooms);

/* After the store, if any, has been read, when the broker begins to run. */
void cluster_start(struct cluster *cluster);

/* After rooms_destroy. Takes NULL. */
void cluster_destroy(struct cluster *cluster);

/* Takes a list of messages from the link. */
void cluster_receive(struct cluster *cluster, struct message *messages);

/* The next command for the link, or NULL. The caller owns it. A store must have written its
 * records first. */
struct message *cluster_take_command(struct cluster *cluster);

/* Does one small piece of what is due. False if nothing was. */
bool cluster_step(struct cluster *cluster);
nanos cluster_wake_time(const struct cluster *cluster);

/* Begins to hand over what this broker holds. From then on only the cluster is stepped, never
 * the rooms, until cluster_has_left. */
void cluster_leave(struct cluster *cluster);
bool cluster_has_left(const struct cluster *cluster);

/* Whether this broker is in step with Redis, and how many brokers it knows to be, itself too. */
bool cluster_is_live(const struct cluster *cluster);
size_t cluster_node_count(const struct cluster *cluster);
