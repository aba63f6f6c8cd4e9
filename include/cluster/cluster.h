/* Makes several brokers' rooms one set of rooms. It does no I/O: it writes commands for Redis and
 * is handed the replies (redis/messages.h). docs/cluster.md describes the protocol.
 *
 * Set `rooms->clock.now` before each call. The broker's thread.
 */
#pragma once

#include "base/message.h"
#include "output/frame.h"

struct cluster;

/* Borrows `frames` and its rooms. NULL when out of memory. */
struct cluster *cluster_create(struct frames *frames);

/* After the store, if any, has been read, when the broker begins to run. */
void cluster_start(struct cluster *cluster);

/* Before rooms_destroy. Takes NULL. */
void cluster_destroy(struct cluster *cluster);

/* Moves the room to the present config (output/rebind.h). False when out of memory. */
bool cluster_rebind(struct cluster *cluster, struct room *room);

/* Call before a room's state is read or written. False when out of memory. */
bool cluster_prepare(struct cluster *cluster, struct room *room);

/* This broker wrote to the room's state, or sent an event. */
void cluster_changed(struct cluster *cluster, struct room *room, bool is_urgent);
void cluster_share_event(struct cluster *cluster, struct room *room, struct bytes event);

/* Does what is due for the room, and sets its timer again. It may free the room. */
void cluster_serve(struct cluster *cluster, struct room *room);

/* A broker that starts serves no room before this time, or until it has read them from Redis. */
nanos cluster_holds_frames_until(const struct cluster *cluster);

/* Takes a list of messages from the link. */
void cluster_receive(struct cluster *cluster, struct message *messages);

/* The next command for the link, or NULL. The caller owns it. A store must have written its
 * records first. */
struct message *cluster_take_command(struct cluster *cluster);

/* Does one small piece of what is due. False if nothing was. */
bool cluster_step(struct cluster *cluster);
nanos cluster_wake_time(const struct cluster *cluster);

/* Begins to hand over what this broker holds, unless it has. From then on only the cluster is
 * stepped, never the rooms, until cluster_has_left. */
void cluster_leave(struct cluster *cluster);
bool cluster_has_left(const struct cluster *cluster);

/* Whether this broker is in step with Redis, and how many brokers it knows to be, itself too. */
bool cluster_is_live(const struct cluster *cluster);
size_t cluster_node_count(const struct cluster *cluster);
