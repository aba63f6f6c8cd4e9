/*
 * A real Mosquitto on loopback, with a port and a folder of its own. For the main thread.
 *
 * The environment names the program (MOSQUITTO), the plugin (PLUGIN) and a sanitizer runtime to
 * load into the broker (BROKER_PRELOAD). In config text, @PORT@, @DIR@ and @PLUGIN@ stand for the
 * port, the folder and the plugin's path.
 */
#ifndef SUPPORT_BROKER_H
#define SUPPORT_BROKER_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define BROKER_LISTENER "listener @PORT@ 127.0.0.1\nallow_anonymous true\n"
#define BROKER_PLUGIN "plugin @PLUGIN@\n"

/* To read, not to set. The strings are texts (text.h). */
struct broker {
    int port;
    pid_t pid; /* 0 while stopped */
    const char *folder, *config_path, *log_path;
    struct broker *next;
};

/* Starts a broker from BROKER_LISTENER, BROKER_PLUGIN and then these lines, which may be the
 * broker's own options too. It lasts until broker_free_all. */
struct broker *broker_start(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same in steps, for a config without the plugin, or with lines before it. Only the user,
 * the log's destination and set_tcp_nodelay are added. A new config holds from the next launch. */
struct broker *broker_new(void);
void broker_configure(struct broker *broker, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Each launch, the first or a later one, starts a new log. This one returns when it serves. */
void broker_launch(struct broker *broker);
/* Returns at once. */
void broker_spawn(struct broker *broker);
/* Requires the broker to end by itself with an error and no crash. Gives its log. */
const char *broker_launch_refused(struct broker *broker);

/* SIGTERM. Requires exit status 0, so a crash or a sanitizer's report fails the test. */
void broker_stop(struct broker *broker);
/* SIGKILL. Requires that the broker had not ended before. */
void broker_kill(struct broker *broker);

const char *broker_log(const struct broker *broker);
size_t broker_log_count(const struct broker *broker, const char *piece);
void broker_await_log(const struct broker *broker, const char *piece);

/* The path of a file in the broker's folder. */
const char *broker_file(const struct broker *broker, const char *name);
const char *broker_program(void);
const char *broker_plugin(void);
/* 2.0.11 is 20011, and 2.1.2 is 20102. */
int broker_version(void);

/* Prints the end of every broker's log. */
void broker_print_logs(void);
/* Stops and frees every broker. False, with the log printed, if one did not end cleanly. */
bool broker_free_all(void);

#endif
