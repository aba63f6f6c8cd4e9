/* Changes that show nothing new, but put what is stored into the form that an update needs in order
 * to keep it. They write at the stamps that it has, so brokers that make the same one agree.
 * The broker's thread. */
#pragma once

#include "rooms/attempt.h"

/* Calls `write`, having first opened an object that `last` stored as bytes into its members, and
 * moved a value above a `#` capture's field to `_value`. If the update is refused or is only an
 * event, the state is put back as it was. False with the input's cause. */
bool reshape_and_write(struct attempt *attempt, bool (*write)(struct attempt *attempt));
