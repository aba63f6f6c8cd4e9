/* Picks this plugin's lines out of a mosquitto.conf, as the broker would hand them over.
 * Mosquitto's own options are not checked. The main thread. */
#pragma once

#include "base/buffer.h"
#include "base/problem.h"
#include "config/model.h"

/* Zeroed is empty. It owns all the text that it points to. */
struct conf {
    const char *user;          /* Mosquitto's option, or NULL */
    size_t loads;              /* how often the plugin is named */
    struct config_line plugin; /* where it is named first */
    struct buffer lines;       /* of struct config_line */
    struct kept_text *texts;
};

/* Appends a file's bytes. False, with a problem. */
bool conf_load_file(const char *path, struct buffer *text, struct problem *problem);

/* Whether the text is a mosquitto.conf rather than a rules file. */
bool conf_is_mosquittos(struct bytes text);

/* Reads the text of `path`. As in Mosquitto 2.0, `include_dir` counts only in the main file. False,
 * with a problem that names the file and line, on a mistake. */
bool conf_read(struct conf *conf, const char *path, struct bytes text, bool is_main,
               struct problem *problem);

static inline const struct config_line *conf_lines(const struct conf *conf)
{
    return (const void *)conf->lines.data;
}

static inline size_t conf_line_count(const struct conf *conf)
{
    return conf->lines.size / sizeof(struct config_line);
}

void conf_fini(struct conf *conf);
