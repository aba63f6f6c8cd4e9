/* One `plugin_opt_NAME VALUE` line, as the broker hands it over. */
#pragma once

struct config_line {
    const char *name;
    const char *value;
};
