#include "config/load.h"

#include "base/buffer.h"
#include "config/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Reads just enough to show that a file is too large. Returns NULL, or why it failed. */
static const char *read_open_file(int file, struct buffer *text)
{
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) {
        return "not a regular file";
    }
    if (!buffer_reserve(text, MAX_RULES_SIZE + 1)) {
        return strerror(ENOMEM);
    }
    ssize_t size;
    while ((size = read(file, text->data + text->size, MAX_RULES_SIZE + 1 - text->size)) > 0) {
        text->size += (size_t)size;
    }
    return size < 0 ? strerror(errno) : NULL;
}

struct config *config_reload(const struct config *config, struct problem *problem)
{
    /* Without O_NONBLOCK, opening a FIFO would hang the broker. */
    int file = open(config->rules_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct buffer text = {0};
    const char *failure = file < 0 ? strerror(errno) : read_open_file(file, &text);
    struct config *loaded = NULL;
    if (failure) {
        problem_set(problem, "%s: cannot read the rules: %s", config->rules_path, failure);
    } else {
        loaded = config_with_rules(config, config->rules_path, buffer_bytes(&text), problem);
    }
    if (file >= 0) {
        close(file);
    }
    buffer_free(&text);
    return loaded;
}

struct config *config_load(const struct config_line *lines, size_t count, struct problem *problem)
{
    struct config *config = config_parse(lines, count, problem);
    if (!config || !config->rules_path) {
        return config;
    }
    struct config *loaded = config_reload(config, problem);
    config_free(config);
    return loaded;
}
