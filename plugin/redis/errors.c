#include "redis/errors.h"

#define QUOTE_MAX 200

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
    {"max number of clients", "it has too many clients; raise its maxclients"},
};

bool error_mentions(struct bytes error, const char *words)
{
    return error.size && memmem(error.data, error.size, words, strlen(words));
}

static struct bytes cut_at(struct bytes text, const char *words)
{
    const char *found = text.size ? memmem(text.data, text.size, words, strlen(words)) : NULL;
    return found ? bytes_between(text.data, found) : text;
}

void error_explain(struct bytes error, const char *password, struct problem *cause)
{
    /* The rest differs from one command to the next, and echoes arguments such as a password. */
    error = cut_at(cut_at(error, ", with args"), ", on @user_script");
    const size_t script_suffix = strlen(" script: ") + 40;
    if (error.size > script_suffix &&
        memcmp(error.data + error.size - script_suffix, " script: ", strlen(" script: ")) == 0) {
        error.size -= script_suffix;
    }
    for (size_t i = 0; i < sizeof known_errors / sizeof *known_errors; i++) {
        if (error_mentions(error, known_errors[i].mark)) {
            problem_set(cause, "%s", known_errors[i].cause);
            return;
        }
    }
    bool is_acl = error_mentions(error, "NOPERM ") || error_mentions(error, "ACL failure") ||
                  error_mentions(error, "The user executing the script");
    if (password && *password) {
        error = cut_at(error, password);
    }
    char quote[QUOTE_MAX + 1] = "";
    for (size_t i = 0; i < error.size && i < QUOTE_MAX; i++) {
        quote[i] = (char)(error.data[i] >= ' ' && error.data[i] <= '~' ? error.data[i] : '?');
    }
    problem_set(cause, "%s (%s)",
                is_acl ? "its ACL denies this user a command or key" : "it answers with an error",
                quote);
}
