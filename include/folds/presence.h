/* Presence: each broker's part is the number of its own clients there, as a varint.
 * rooms/clients.h knows who they are. The broker's thread. */
#pragma once

#include "state/parts.h"

extern const struct part_kind presence_kind;

uint64_t presence_of_part(const struct node *part);

/* NULL if the writer has none, or `node` is NULL or no presence. */
const struct node *presence_own_part(const struct node *node, uint64_t writer);
