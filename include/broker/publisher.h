/* Publishing and logging through Mosquitto. The broker's thread. */
#pragma once

#include "output/frame.h"

/* False if the broker has no memory for it now. */
bool broker_publish(const struct frame *frame);

/* As for `struct log`; it needs no context. */
void broker_log(void *context, enum severity severity, const char *line);
void broker_log_error(const char *line);
