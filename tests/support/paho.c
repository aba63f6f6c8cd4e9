#include "support/paho.h"

#include "support/require.h"
#include "support/scratch.h"
#include "support/text.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#define LIBRARY "libpaho-mqtt3c.so.1"

static void *open_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    require(library, "%s", dlerror());
    return library;
}

/* The loader takes another file for another library, with variables of its own. */
static void *open_copy(void)
{
    static char *contents;
    static size_t size;
    if (!contents) {
        struct link_map *installed;
        require(dlinfo(open_library(LIBRARY), RTLD_DI_LINKMAP, &installed) == 0, "%s", dlerror());
        contents = file_load(installed->l_name, &size);
    }
    const char *folder = scratch_folder();
    const char *path = text("%s/" LIBRARY, folder);
    file_write_bytes(path, contents, size);
    void *library = open_library(path);
    folder_remove(folder);
    return library;
}

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);
    require(function, "%s", dlerror());
    return function;
}

struct paho paho_load(void)
{
    struct paho paho = {.library = open_copy()};
#define FIND(name) paho.name = find(paho.library, "MQTTClient_" #name);
    PAHO_FUNCTIONS(FIND)
    paho.free_response = find(paho.library, "MQTTResponse_free");
    return paho;
}

void paho_unload(struct paho *paho)
{
    dlclose(paho->library);
    *paho = (struct paho){0};
}
