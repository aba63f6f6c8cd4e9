/* The roomstate command: its arguments, its config file and its exit status. */
#include "cli/conf.h"
#include "cli/dump.h"
#include "cli/import.h"
#include "cli/print.h"
#include "cli/replay.h"
#include "config/load.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_USAGE = 2
};

static const char HELP[] =
    "Usage: roomstate check FILE\n"
    "       roomstate replay FILE < CAPTURE\n"
    "       roomstate dump STORE [FILTER]\n"
    "       roomstate import FILE < CAPTURE\n"
    "       roomstate --help | --version\n"
    "\n"
    "  check   Print the blocks as they are understood, or the first mistake\n"
    "  replay  Print what subscribers would get for a capture, as SECONDS TOPIC PAYLOAD\n"
    "  dump    Print the stored rooms as TOPIC STATE, also while the broker runs\n"
    "  import  Fold a capture into the config's store, with the broker stopped\n"
    "\n"
    "FILE is a mosquitto.conf or, but for import, a rules file.\n"
    "CAPTURE is what mosquitto_sub -F '%U %r %x %t' prints.\n"
    "Exit status: 0 on success, 1 on a mistake or failure, 2 for wrong arguments.\n";

/* A rules file by itself is read as by a broker with no store and the default limits. */
static struct config *config_of_rules(const char *path, struct bytes text, struct problem *problem)
{
    struct config_line lines[] = {{.name = "store", .value = "none"},
                                  {.name = "rules", .value = path}};
    struct config *bare = config_parse(lines, sizeof lines / sizeof *lines, problem);
    struct config *config = bare ? config_with_rules(bare, path, text, problem) : NULL;
    config_free(bare);
    return config;
}

static struct config *config_of_conf(struct conf *conf, const char *path, struct bytes text,
                                     struct problem *problem)
{
    if (!conf_read(conf, path, text, true, problem)) {
        return NULL;
    }
    if (!conf->loads) {
        problem_set(problem, "%s: no plugin line names roomstate.so", path);
        return NULL;
    }
    struct config *config = config_load(conf_lines(conf), conf_line_count(conf), problem);
    /* An option that is missing has no line of its own. */
    if (!config && strncmp(problem->text, "plugin_opt_", strlen("plugin_opt_")) == 0) {
        struct problem bare = *problem;
        problem_set(problem, "%s:%u: %s", conf->plugin.file, conf->plugin.number, bare.text);
    }
    return config;
}

/* Reads the config in `path` and runs the command on it. */
static bool with_config(const char *path,
                        bool (*command)(const struct config *config, const struct conf *conf))
{
    struct problem problem;
    struct buffer text = {0};
    struct conf conf = {0};
    struct config *config = NULL;
    if (conf_load_file(path, &text, &problem)) {
        config = conf_is_mosquittos(buffer_bytes(&text))
                     ? config_of_conf(&conf, path, buffer_bytes(&text), &problem)
                     : config_of_rules(path, buffer_bytes(&text), &problem);
    }
    bool good = config ? command(config, &conf) : complain("%s", problem.text);
    config_free(config);
    conf_fini(&conf);
    buffer_free(&text);
    return good;
}

static void print_line(void *unused, const char *line)
{
    (void)unused;
    puts(line);
}

static bool run_check(const struct config *config, const struct conf *conf)
{
    (void)conf;
    config_describe(config, print_line, NULL);
    return true;
}

static bool run_replay(const struct config *config, const struct conf *conf)
{
    (void)conf;
    return replay(config);
}

static bool run_import(const struct config *config, const struct conf *conf)
{
    return config->store_path
               ? import(config, conf->user)
               : complain("import needs a mosquitto.conf in which plugin_opt_store names a store");
}

static int misuse(const char *what, const char *argument)
{
    complain("%s%s; see roomstate --help", what, argument);
    return EXIT_USAGE;
}

static int run(char **words, int count)
{
    static const struct {
        const char *name;
        bool (*command)(const struct config *config, const struct conf *conf);
    } WITH_CONFIG[] = {{"check", run_check}, {"replay", run_replay}, {"import", run_import}};
    if (count == 0) {
        return misuse("a command is missing", "");
    }
    if (strcmp(words[0], "dump") == 0) {
        return count == 2 || count == 3
                   ? !dump(words[1], count == 3 ? words[2] : "#")
                   : misuse("a STORE and at most one FILTER must follow ", "dump");
    }
    for (size_t i = 0; i < sizeof WITH_CONFIG / sizeof *WITH_CONFIG; i++) {
        if (strcmp(words[0], WITH_CONFIG[i].name) == 0) {
            return count == 2 ? !with_config(words[1], WITH_CONFIG[i].command)
                              : misuse("just one FILE must follow ", words[0]);
        }
    }
    return misuse("unknown command ", words[0]);
}

/* Options may stand anywhere before `--`. The other words are moved to the front. */
static int parse_and_run(char **arguments)
{
    int count = 0;
    bool takes_options = true;
    for (char **next = arguments; *next; next++) {
        if (!takes_options || **next != '-') {
            arguments[count++] = *next;
        } else if (strcmp(*next, "--") == 0) {
            takes_options = false;
        } else if (strcmp(*next, "--help") == 0 || strcmp(*next, "-h") == 0) {
            fputs(HELP, stdout);
            return EXIT_SUCCESS;
        } else if (strcmp(*next, "--version") == 0) {
            puts("roomstate " ROOMSTATE_VERSION);
            return EXIT_SUCCESS;
        } else {
            return misuse("unknown option ", *next);
        }
    }
    return run(arguments, count);
}

int main(int count, char **arguments)
{
    /* Whole lines, so that a flood of refusals costs one write each. */
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    int status = parse_and_run(arguments + (count > 0));
    return print_finish() ? status : EXIT_FAILURE;
}
