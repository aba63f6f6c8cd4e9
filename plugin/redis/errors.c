#include "redis/errors.h"

#include <string.h>

#define MIGRATING "the rooms' slot is migrating to another node"
#define NO_SENTINEL "it is no Sentinel; a Redis, also one in cluster mode, belongs in the URL"

/* Searched for anywhere in the text, since Redis 6 wraps an error that a script met. */
static const struct {
    const char *mark;
    const char *cause;
} known_errors[] = {
    {"OOM ", "it is out of memory (OOM); raise its maxmemory"},
    {"READONLY ", "it is a read-only replica (READONLY); connect to the master"},
    {"MASTERDOWN ", "it is a replica that has lost its master (MASTERDOWN)"},
    {"UNBLOCKED ", "it has stopped being the master (UNBLOCKED)"},
    {"LOADING ", "it is still loading its data (LOADING)"},
    {"BUSY ", "it is busy with a long script (BUSY)"},
    {"MISCONF ", "it refuses writes because it cannot save to its disk (MISCONF)"},
    {"NOREPLICAS ", "it refuses writes because it has too few replicas (NOREPLICAS)"},
    {"WRONGTYPE ", "a key under redis_prefix holds something else (WRONGTYPE); use another prefix"},
    {"NOAUTH ", "it wants a password (NOAUTH); give one in the URL or in redis_password_file"},
    {"WRONGPASS ", "it refuses the user name or password (WRONGPASS)"},
    {"without any password configured", "it has no password, but one is given here"},
    {"DENIED ", "it is in protected mode (DENIED); give it a password"},
    {"DB index is out of range", "it has no database with the number in the URL"},
    {"TRYAGAIN ", MIGRATING},
    {"ASK ", MIGRATING},
    {"non local key", MIGRATING},
    {" ?:", "it knows no host name for the slot's master; set cluster-announce-hostname there"},
    {"MOVED ", "the rooms' slot is on another node (MOVED)"},
    {"CLUSTERDOWN ", "its cluster is down (CLUSTERDOWN)"},
    {"command 'SENTINEL'", NO_SENTINEL},
    {"command `SENTINEL`", NO_SENTINEL},
    {"max number of clients", "it has too many clients; raise its maxclients"},
};

static void cut_at(char *text, const char *words)
{
    char *found = words && *words ? strstr(text, words) : NULL;
    if (found) {
        *found = '\0';
    }
}

struct problem error_explain(char *error, const char *password)
{
    /* The rest differs from one command to the next, and echoes arguments such as a password. */
    cut_at(error, ", with args");
    cut_at(error, ", on @user_script");
    const size_t script_suffix = strlen(" script: ") + 40; /* a SHA-1 in hex */
    char *suffix = strlen(error) > script_suffix ? error + strlen(error) - script_suffix : NULL;
    if (suffix && strstr(suffix, " script: ") == suffix) {
        *suffix = '\0';
    }
    struct problem cause;
    for (size_t i = 0; i < sizeof known_errors / sizeof *known_errors; i++) {
        if (strstr(error, known_errors[i].mark)) {
            problem_set(&cause, "%s", known_errors[i].cause);
            return cause;
        }
    }
    bool is_acl = strstr(error, "NOPERM ") || strstr(error, "ACL failure") ||
                  strstr(error, "The user executing the script");
    cut_at(error, password);
    for (char *at = error; *at; at++) {
        *at = (char)(*at >= ' ' && *at <= '~' ? *at : '?');
    }
    problem_set(&cause, "%s (%.200s)",
                is_acl ? "its ACL denies this user a command or key" : "it answers with an error",
                error);
    return cause;
}
