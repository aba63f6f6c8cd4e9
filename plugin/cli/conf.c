#include "cli/conf.h"

#include "config/options.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    LARGEST_FILE = 16 << 20,
    READ_SIZE = 64 << 10,
};

static const char *const LOADING[] = {"plugin", "global_plugin", "auth_plugin", "plugin_load",
                                      NULL};
/* With those above, every mosquitto.conf in use has one of these, and no rules file has. */
static const char *const COMMON[] = {"include_dir",     "listener", "port", "persistence",
                                     "allow_anonymous", "log_dest", NULL};

struct kept_text {
    struct kept_text *next;
    char data[];
};

/* One file that is being read. The broker forgets the last `plugin` line between files. */
struct reading {
    struct conf *conf;
    struct problem *problem;
    const char *path;
    unsigned number;
    bool is_main;
    bool has_plugin;
    bool is_ours;        /* the last `plugin` line names this plugin */
    bool is_repeat;      /* and is not the first to do so */
    size_t repeat_count; /* of the option lines under such a one */
    unsigned repeat_number;
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_among(struct bytes word, const char *const *words)
{
    while (*words && !bytes_equal(word, bytes_of(*words))) {
        words++;
    }
    return *words;
}

bool conf_load_file(const char *path, struct buffer *text, struct problem *problem)
{
    FILE *file = fopen(path, "r");
    if (!file) {
        return problem_set(problem, "%s: cannot be read: %m", path);
    }
    while (!feof(file) && !ferror(file) && text->size <= LARGEST_FILE &&
           buffer_reserve(text, READ_SIZE)) {
        text->size += fread(text->data + text->size, 1, READ_SIZE, file);
    }
    bool good = text->size > LARGEST_FILE
                    ? problem_set(problem, "%s: is too large for a config", path)
                    : feof(file) || problem_set(problem, "%s: cannot be read: %m", path);
    fclose(file);
    return good;
}

/* As a person reads the line: whatever white space there is around it. */
static struct bytes first_word(const char *at, const char *end)
{
    while (at < end && !isalpha((unsigned char)*at) && *at != '#') {
        at++;
    }
    const char *start = at;
    while (at < end && (isalpha((unsigned char)*at) || *at == '_')) {
        at++;
    }
    return bytes_between(start, at);
}

bool conf_is_mosquittos(struct bytes text)
{
    for (size_t at = 0; at < text.size; at++) {
        const char *line = text.data + at;
        const char *end = memchr(line, '\n', text.size - at);
        end = end ? end : text.data + text.size;
        struct bytes word = first_word(line, end);
        if (is_among(word, LOADING) || is_among(word, COMMON)) {
            return true;
        }
        at = (size_t)(end - text.data);
    }
    return false;
}

static bool fail(const struct reading *reading, const char *what)
{
    return problem_set(reading->problem, "%s:%u: %s", reading->path, reading->number, what);
}

/* A copy with a NUL after it, which lasts as long as the conf. NULL when out of memory. */
static char *keep(struct conf *conf, struct bytes text)
{
    struct kept_text *copy = calloc(1, sizeof *copy + text.size + 1);
    if (!copy) {
        return NULL;
    }
    copy->next = conf->texts;
    conf->texts = copy;
    bytes_copy(copy->data, text);
    return copy->data;
}

static int is_conf_file(const struct dirent *entry)
{
    size_t size = strlen(entry->d_name);
    return size > strlen(".conf") && strcmp(entry->d_name + size - strlen(".conf"), ".conf") == 0;
}

/* Letter by letter, with each capital just before its small letter: AB, Ab, aA, b. */
static int in_mosquittos_order(const struct dirent **left, const struct dirent **right)
{
    const unsigned char *a = (const unsigned char *)(*left)->d_name;
    const unsigned char *b = (const unsigned char *)(*right)->d_name;
    for (; *a && *a == *b; a++, b++) {
    }
    return toupper(*a) != toupper(*b) ? toupper(*a) - toupper(*b) : *a - *b;
}

static bool include_file(const struct reading *reading, const char *folder, const char *name)
{
    char path[PATH_MAX + NAME_MAX + 2];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    struct buffer text = {0};
    bool good = conf_load_file(path, &text, reading->problem) &&
                conf_read(reading->conf, path, buffer_bytes(&text), false, reading->problem);
    buffer_free(&text);
    return good;
}

static bool include_folder(const struct reading *reading, const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_conf_file, in_mosquittos_order);
    if (count < 0) {
        return problem_set(reading->problem, "%s:%u: include_dir \"%s\" cannot be read: %m",
                           reading->path, reading->number, folder);
    }
    bool good = true;
    for (int i = 0; i < count; i++) {
        good = good && include_file(reading, folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return good;
}

static bool fail_as_different(struct reading *reading)
{
    reading->number = reading->repeat_number;
    return fail(reading, "the plugin is named twice with different options; give them only once, "
                         "under the first");
}

static bool end_plugin(struct reading *reading)
{
    return !reading->is_repeat || reading->repeat_count == 0 ||
           reading->repeat_count == conf_line_count(reading->conf) || fail_as_different(reading);
}

static bool begin_plugin(struct reading *reading, const char *path)
{
    if (!end_plugin(reading)) {
        return false;
    }
    const char *name = strrchr(path, '/');
    reading->has_plugin = true;
    reading->is_ours = strstr(name ? name : path, "roomstate") != NULL;
    reading->is_repeat = reading->is_ours && reading->conf->loads++ > 0;
    if (reading->is_ours && !reading->is_repeat) {
        reading->conf->plugin =
            (struct config_line){"plugin", path, reading->path, reading->number};
    }
    reading->repeat_count = 0;
    reading->repeat_number = reading->number;
    return true;
}

static bool add_option(struct reading *reading, const char *name, const char *value)
{
    struct conf *conf = reading->conf;
    if (!reading->has_plugin) {
        return fail(reading, "a plugin's option needs a plugin line above it, in the same file");
    }
    if (reading->is_repeat) {
        size_t index = reading->repeat_count++;
        return (index < conf_line_count(conf) && strcmp(conf_lines(conf)[index].name, name) == 0 &&
                strcmp(conf_lines(conf)[index].value, value) == 0) ||
               fail_as_different(reading);
    }
    if (reading->is_ours) {
        struct config_line line = {name, value, reading->path, reading->number};
        buffer_put(&conf->lines, (struct bytes){(const char *)&line, sizeof line});
    }
    return !conf->lines.failed || problem_no_memory(reading->problem);
}

static char *trim(char *text)
{
    char *end = text + strlen(text);
    while (end > text && isblank((unsigned char)end[-1])) {
        *--end = '\0';
    }
    return text + strspn(text, " \t");
}

static bool read_line(struct reading *reading, char *line)
{
    if (starts_with(line, BYTE_ORDER_MARK)) {
        return fail(reading, "Mosquitto refuses a byte order mark; save the file without one");
    }
    char *name = line + strspn(line, " ");
    char *value = strchrnul(name, ' ');
    struct bytes word = first_word(name, value + strlen(value));
    if (*value) {
        *value++ = '\0';
    }
    if (starts_with(name, "plugin_opt_") || starts_with(name, "auth_opt_")) {
        return add_option(reading, strstr(name, "_opt_") + strlen("_opt_"),
                          value + strspn(value, " \t"));
    }
    if (is_among(bytes_of(name), LOADING)) {
        return begin_plugin(reading, value);
    }
    if (strcmp(name, "include_dir") == 0) {
        return !reading->is_main || include_folder(reading, value);
    }
    if (strcmp(name, "user") == 0) {
        reading->conf->user = trim(value);
    }
    /* The broker would not know these lines, and passing over them would check another config. */
    if (is_among(word, LOADING) || bytes_equal(word, bytes_of("include_dir")) ||
        (word.size && starts_with(word.data, "plugin_opt_"))) {
        return fail(reading, "Mosquitto takes only plain spaces before and after a name");
    }
    const struct option *option = reading->is_ours ? option_named(bytes_of(name)) : NULL;
    return !option || problem_set(reading->problem, "%s:%u: %s: write it as plugin_opt_%s",
                                  reading->path, reading->number, option->name, option->name);
}

bool conf_read(struct conf *conf, const char *path, struct bytes text, bool is_main,
               struct problem *problem)
{
    struct reading reading = {
        .conf = conf, .problem = problem, .path = keep(conf, bytes_of(path)), .is_main = is_main};
    char *copy = keep(conf, text);
    if (!reading.path || !copy) {
        return problem_no_memory(problem);
    }
    for (char *line = copy, *end; line < copy + text.size; line = end + 1) {
        reading.number++;
        end = strchrnul(line, '\n');
        if (!*end && end < copy + text.size) {
            return fail(&reading, "has a NUL byte, so it is UTF-16 or no text; save it as UTF-8");
        }
        *end = '\0';
        for (char *last = end; last > line && last[-1] == '\r';) {
            *--last = '\0';
        }
        if (!read_line(&reading, line)) {
            return false;
        }
    }
    return end_plugin(&reading);
}

void conf_fini(struct conf *conf)
{
    for (struct kept_text *next; conf->texts; conf->texts = next) {
        next = conf->texts->next;
        free(conf->texts);
    }
    buffer_free(&conf->lines);
}
