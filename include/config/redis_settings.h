/* From the `redis` options to struct redis_settings. One thread at a time. */
#pragma once

#include "config/draft.h"

/* Fills the zeroed `redis` from the draft's arena. Fails as the draft's steps do. */
bool redis_settings_build(const struct draft *draft, struct redis_settings *redis);
