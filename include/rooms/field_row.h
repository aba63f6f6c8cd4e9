/* A backlog's row of contributions to one field, which its fold turns into one change.
 *
 * A row begins only after an update to that field was joined, and ends before anything else writes
 * there. So nothing in it can be refused. The broker's thread.
 */
#pragma once

#include "folds/input.h"
#include "rooms/rooms.h"

/* After the block's contribution of this size was joined. It may well do nothing. */
void field_row_begin(struct rooms *rooms, struct room *room, const struct block *block,
                     struct field field, size_t size);

/* The field's row, or NULL. A NULL `block` stands for any. */
struct field_row *field_row_find(const struct room *room, const struct block *block,
                                 struct field field);

/* Takes a copy. False if it does not fit, or without memory. */
bool field_row_add(struct rooms *rooms, struct field_row *row, struct change_header header,
                   struct bytes contribution);

/* Joins the backlog if it has any bearing on the field. False when out of memory. */
bool field_row_make_way(struct rooms *rooms, struct room *room, struct field field);
