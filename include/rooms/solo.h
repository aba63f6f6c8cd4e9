/* The pacer of a broker that decides its frames alone. The broker's thread. */
#pragma once

#include "rooms/rooms.h"

extern const struct pacer solo_pacer;
