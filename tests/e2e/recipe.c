#include "e2e/recipe.h"

#include "support/client.h"
#include "support/require.h"
#include "support/scratch.h"
#include "support/text.h"

const char *recipe_change(const char *recipe, const char *piece, const char *replacement)
{
    require(text_count(recipe, piece) > 0, "the recipe has no \"%s\"", piece);
    return text_replace(recipe, piece, replacement);
}

const char *recipe_read(const char *path)
{
    const char *recipe = file_read(path, NULL);
    recipe = recipe_change(recipe, "\nplugin /usr/lib/roomstate.so\n", "\n" BROKER_PLUGIN);
    recipe = recipe_change(recipe, "\nplugin_opt_store /var/lib/mosquitto/",
                           "\nplugin_opt_store @DIR@/");
    return text(BROKER_LISTENER "%s", text_replace(recipe, "/etc/mosquitto/", "@DIR@/"));
}

struct client *recipe_subscriber(const struct broker *broker, const char *filter)
{
    struct client *client = client_connect(.port = broker->port);
    client_subscribe(client, filter, 1);
    return client;
}
