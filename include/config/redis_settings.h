/* Parses the `redis` URL and the Sentinel addresses. One thread at a time. */
#pragma once

#include "config/model.h"
#include "config/setting.h"

/* Completes `redis`, whose plain options are filled in, and rejects options that do not agree. */
void redis_settings_parse(const struct scope *globals, struct redis_settings *redis);
