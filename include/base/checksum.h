/* XXH3: finds damage and tells frames apart. It is stored, and keeps no secrets. Any thread. */
#pragma once

#include "base/bytes.h"

#include <stdint.h>
#include <xxhash.h>

static inline uint64_t checksum(struct bytes bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}
