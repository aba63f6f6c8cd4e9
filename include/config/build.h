/* Fills the structs of model.h from the options in effect. One thread at a time. */
#pragma once

#include "config/parsed_options.h"

/* For options that conflicts_check has passed. The config lives in their arena. */
struct config *config_build(const struct parsed_options *parsed);
