/* Builds a config whose blocks may stand in a rules file. The only I/O of this folder. Any thread.
 */
#pragma once

#include "config/config.h"

/* config_parse, and then config_reload if the lines name a rules file. */
struct config *config_load(const struct config_line *lines, size_t count, struct problem *problem);

/* Reads the rules file that `config` names, and gives config_with_rules of it. */
struct config *config_reload(const struct config *config, struct problem *problem);
