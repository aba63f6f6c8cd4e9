/* Any mosquitto.conf gives lines that stand in it, in order, or a mistake with its file and line.
 * It is read as an included file, so that no folder is opened. */
#include "cli/conf.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes text = {(const char *)data, size};
    struct conf conf = {0};
    struct problem problem;
    if (!conf_read(&conf, "file", text, false, &problem)) {
        assert(strncmp(problem.text, "file:", strlen("file:")) == 0);
    }
    assert(!conf.loads || conf_is_mosquittos(text));
    unsigned last = conf.plugin.number;
    for (size_t i = 0; i < conf_line_count(&conf); i++) {
        struct config_line line = conf_lines(&conf)[i];
        assert(conf.loads && line.number > last && !strpbrk(line.name, " \n"));
        assert(!strchr(line.value, '\n') && memmem(data, size, line.value, strlen(line.value)));
        last = line.number;
    }
    conf_fini(&conf);
    return 0;
}
