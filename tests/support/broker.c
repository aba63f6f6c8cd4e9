#include "support/broker.h"

#include "support/child.h"
#include "support/port.h"
#include "support/scratch.h"
#include "support/text.h"
#include "support/wait.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Mosquitto's own errors end it with a small status. */
#define SANITIZER_STATUS "exitcode=99"
enum {
    FIRST_CRASH_STATUS = 99,
    LOG_TAIL = 12000
};

/* Mosquitto 2.0 has leaks of its own, so its allocator is overlooked. What the plugin takes from
 * there is still checked on 2.1, and by the test with a memory_limit. */
#define BROKERS_OWN_LEAKS "leak:^mosquitto__*alloc$\nleak:^mosquitto__strdup$\n"

static struct broker *all_brokers;

static const char *setting(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value ? value : otherwise;
}

const char *broker_program(void)
{
    return setting("MOSQUITTO", "/usr/sbin/mosquitto");
}

const char *broker_plugin(void)
{
    const char *path = setting("PLUGIN", "build/roomstate.so");
    return path[0] == '/' ? path : text("%s/%s", text_adopt(get_current_dir_name()), path);
}

int broker_version(void)
{
    const char *help;
    child_run(WORDS(broker_program(), "-h"), &help);
    char *at = strstr(help, "version ");
    require(at, "%s tells no version", broker_program());
    at += strlen("version");
    long version = 0;
    for (int part = 0; part < 3; part++) {
        version = version * 100 + strtol(at + 1, &at, 10);
    }
    return (int)version;
}

const char *broker_file(const struct broker *broker, const char *name)
{
    return text("%s/%s", broker->folder, name);
}

struct broker *broker_new(void)
{
    struct broker *broker = malloc(sizeof *broker);
    require(broker, "out of memory");
    *broker = (struct broker){.port = port_reserve(), .folder = scratch_folder()};
    broker->config_path = broker_file(broker, "mosquitto.conf");
    broker->log_path = broker_file(broker, "mosquitto.log");
    file_write(broker->log_path, "");
    file_write(broker_file(broker, "leaks"), BROKERS_OWN_LEAKS);
    broker->next = all_brokers;
    return all_brokers = broker;
}

void broker_configure(struct broker *broker, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *lines = text_from(format, arguments);
    va_end(arguments);
    lines = text_replace(lines, "@PORT@", text("%d", broker->port));
    lines = text_replace(lines, "@DIR@", broker->folder);
    lines = text_replace(lines, "@PLUGIN@", broker_plugin());
    /* A broker that changed its user would outlive a killed test, and lose its folder. */
    const char *user = geteuid() == 0 ? "user root\n" : "";
    file_write(broker->config_path,
               text("%slog_dest stderr\nset_tcp_nodelay true\n%s\n", user, lines));
}

void broker_spawn(struct broker *broker)
{
    require(!broker->pid, "the broker is running already");
    file_write(broker->log_path, "");
    broker->pid = child_start(WORDS(broker_program(), "-c", broker->config_path),
                              WORDS(text("LD_PRELOAD=%s", setting("BROKER_PRELOAD", "")),
                                    "ASAN_OPTIONS=" SANITIZER_STATUS,
                                    text("LSAN_OPTIONS=suppressions=%s/leaks", broker->folder),
                                    "UBSAN_OPTIONS=print_stacktrace=1:" SANITIZER_STATUS,
                                    "TSAN_OPTIONS=halt_on_error=1:" SANITIZER_STATUS),
                              broker->log_path);
}

static bool has_started(const struct broker *broker)
{
    return broker_log_count(broker, " running\n") > 0;
}

static void print_log(const struct broker *broker)
{
    size_t size;
    const char *log = file_read(broker->log_path, &size);
    fprintf(stderr, "--- log of the broker on port %d\n%s---\n", broker->port,
            log + (size > LOG_TAIL ? size - LOG_TAIL : 0));
}

void broker_print_logs(void)
{
    for (const struct broker *broker = all_brokers; broker; broker = broker->next) {
        print_log(broker);
    }
}

static int end(struct broker *broker, int signal)
{
    pid_t pid = broker->pid;
    broker->pid = 0;
    /* Mosquitto forgets a SIGTERM that comes just after it has logged "running". */
    if (pid && kill(pid, signal) == 0 && holds_within(PATIENCE_MS / 4.0, !child_is_running(pid))) {
        return child_wait(pid);
    }
    return child_stop(pid, signal);
}

static bool launch(struct broker *broker)
{
    broker_spawn(broker);
    wait_until(has_started(broker) || !child_is_running(broker->pid));
    return has_started(broker);
}

void broker_launch(struct broker *broker)
{
    require(launch(broker), "the broker ended at start with status %d:\n%s", end(broker, SIGKILL),
            broker_log(broker));
}

const char *broker_launch_refused(struct broker *broker)
{
    require(!launch(broker), "the broker started with:\n%s", file_read(broker->config_path, NULL));
    int status = end(broker, SIGKILL);
    require(status > 0 && status < FIRST_CRASH_STATUS, "the broker ended with status %d", status);
    return broker_log(broker);
}

struct broker *broker_start(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *lines = text_from(format, arguments);
    va_end(arguments);
    struct broker *broker = broker_new();
    broker_configure(broker, BROKER_LISTENER BROKER_PLUGIN "%s", lines);
    broker_launch(broker);
    return broker;
}

void broker_stop(struct broker *broker)
{
    int status = end(broker, SIGTERM);
    require(status == 0, "the broker ended with status %d", status);
}

void broker_kill(struct broker *broker)
{
    int status = end(broker, SIGKILL);
    require(status == 128 + SIGKILL, "the broker had ended with status %d", status);
}

const char *broker_log(const struct broker *broker)
{
    return file_read(broker->log_path, NULL);
}

size_t broker_log_count(const struct broker *broker, const char *piece)
{
    return file_count(broker->log_path, piece);
}

void broker_await_log(const struct broker *broker, const char *piece)
{
    require(holds_within(PATIENCE_MS, broker_log_count(broker, piece) > 0),
            "the broker never logged: %s", piece);
}

bool broker_free_all(void)
{
    bool clean = true;
    while (all_brokers) {
        struct broker *broker = all_brokers;
        all_brokers = broker->next;
        if (broker->pid) {
            kill(broker->pid, SIGCONT);
            int status = end(broker, SIGTERM);
            if (status != 0) {
                print_log(broker);
                fprintf(stderr, "the broker ended with status %d\n", status);
                clean = false;
            }
        }
        folder_remove(broker->folder);
        free(broker);
    }
    return clean;
}
