/* Runs the configs that the project ships. Results are texts (text.h). For the main thread. */
#ifndef E2E_RECIPE_H
#define E2E_RECIPE_H

#include "support/broker.h"

/* The file as a config for a test's broker: with a listener, and with the paths of an installed
 * plugin, its store and /etc/mosquitto turned to the test's own. */
const char *recipe_read(const char *path);

/* Requires the piece to be there, so that a test cannot drift away from its recipe. */
const char *recipe_change(const char *recipe, const char *piece, const char *replacement);

/* A new client that has subscribed at QoS 1. */
struct client *recipe_subscriber(const struct broker *broker, const char *filter);

#endif
