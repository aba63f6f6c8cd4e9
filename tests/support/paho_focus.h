/*
 * Keeps a call into Paho to its own client's socket. Left alone, a call reads every client's, and
 * MQTTClient_receive disconnects its own client when any of the others fails.
 *
 * Paho offers no way in, so this module defines poll and connect for the program. They differ
 * from the C library's only on a thread that has a focus.
 */
#ifndef SUPPORT_PAHO_FOCUS_H
#define SUPPORT_PAHO_FOCUS_H

/* Until the next call, this thread polls only *socket, and a connect sets it. NULL ends that. */
void paho_focus(int *socket);

#endif
