/* A JSON object as the bytes that `last` stores, and the same object as a change of its members.
 * The broker's thread. */
#pragma once

#include "state/join.h"

/* Appends a change that sets the state to the members of `bytes`. False, appending nothing, if they
 * are no JSON object, or memory ran out, which sets `out->failed`. */
bool object_open(struct bytes bytes, struct change_header header, struct buffer *out);

/* The same for the bytes at the top of a state, at their own stamp. */
bool object_open_stored(const struct state *state, struct buffer *out);

/* Appends a change from object_open as compact JSON, with the members in their order. */
void object_close(struct bytes change, struct buffer *out);

/* Turns an object that the state has as bytes into members. False when out of memory. */
bool state_open_object(struct joiner *joiner, struct state *state);
