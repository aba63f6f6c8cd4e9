/* Tells each room's `last_update`, from which it expires, what other brokers took.
 *
 * That time is monotonic, so only ages can be shared. A stamp gives no sure age: the cluster's
 * clock jumps forward whenever a broker brings a later one. So:
 *
 * - An update or event in the Stream counts as of when it is read.
 * - A snapshot's age counts only from the clock's last jump, which append.lua notes.
 * - A broker that took updates while it was out of step reports the room's age. The report is an
 *   offer without writes, whose `updated` lies that age before its batch's clock.
 *
 * The broker's thread. */
#pragma once

#include "cluster/outbox.h"
#include "cluster/replica.h"

/* Call these two before the change is joined. The second is for an offer, or an event in a room
 * that expires, and gives false when out of memory. */
void ages_hear_snapshot(const struct replicas *replicas, struct room *room, struct bytes state);
bool ages_hear(const struct inbox *inbox, struct room *room, const struct item *item);
bool ages_is_report(const struct item *offer);
/* Sends a report if this broker knows of a later update than the Stream does. */
void ages_report(struct outbox *outbox, struct room *room);
