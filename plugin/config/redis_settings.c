#include "config/redis_settings.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/un.h>

#define DEFAULT_PORT 6379
#define HOST_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"

/* The parsers here split a copy of the value in place. Each returns NULL or what is wrong. Their
 * messages never quote the value, since it may hold a password. */

/* Ends `text` at `separator`, and returns what follows, or NULL. */
static char *cut(char *text, char separator)
{
    char *found = strchr(text, separator);
    if (found) {
        *found++ = '\0';
    }
    return found;
}

static bool parse_int(const char *text, int min, int max, int *result)
{
    int64_t number = 0;
    if (quantity_parse(text, no_units, &number) || number < min || number > max) {
        return false;
    }
    *result = (int)number;
    return true;
}

static const char *percent_decode(char *text)
{
    char *to = text;
    for (; *text; text++, to++) {
        *to = *text;
        if (*text == '%') {
            if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2])) {
                return "a % must start an escape such as %40, and is itself written %25";
            }
            *to = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            if (!*to) {
                return "%00 cannot be used";
            }
            text += 2;
        }
    }
    *to = '\0';
    return NULL;
}

static bool is_ipv6(const char *host)
{
    char address[INET6_ADDRSTRLEN] = "";
    size_t size = strcspn(host, "%");
    struct in6_addr unused;
    return size < sizeof address && inet_pton(AF_INET6, memcpy(address, host, size), &unused) == 1;
}

/* Leaves the port as it is if none is given. The host may be empty. */
static const char *parse_endpoint(char *text, struct endpoint *endpoint)
{
    char *port = NULL;
    if (*text == '[') {
        char *after = cut(++text, ']');
        if (!after || (*after && *after != ':') || !is_ipv6(text)) {
            return "not an IPv6 address in brackets";
        }
        port = *after ? after + 1 : NULL;
        char *zone = strstr(text, "%25");
        if (zone) {
            memmove(zone + 1, zone + 3, strlen(zone + 3) + 1);
        }
    } else if (strchr(text, ':') != strrchr(text, ':')) {
        return "too many colons; an IPv6 address goes in brackets, as in [::1]:6379";
    } else {
        port = cut(text, ':');
        if (text[strspn(text, HOST_BYTES)]) {
            return "the host is no name or address";
        }
    }
    endpoint->host = text;
    return !port || parse_int(port, 1, 65535, &endpoint->port) ? NULL
                                                               : "the port must be 1 to 65535";
}

static const char *parse_credentials(char *text, struct redis_settings *redis)
{
    char *password = cut(text, ':');
    if (!password && !redis->password_file) {
        return "a colon must stand before the password, even without a user";
    }
    redis->user = *text ? text : NULL;
    /* A user who needs no password still logs in, with an empty one. */
    if (password && (*password || (redis->user && !redis->password_file))) {
        redis->password = password;
    }
    const char *mistake = percent_decode(text);
    return mistake || !password ? mistake : percent_decode(password);
}

static const char *parse_database(const char *text, struct redis_settings *redis)
{
    return !text || !*text || parse_int(text, 0, INT_MAX, &redis->database)
               ? NULL
               : "the db must be a whole number";
}

static const char *parse_unix_path(char *path, struct redis_settings *redis)
{
    const char *query = cut(path, '?');
    if (*path != '/' || strstr(path, "://")) {
        return "the socket's path must be absolute, after unix:// and so with a third slash";
    }
    if (query && strncmp(query, "db=", 3) != 0) {
        return "only ?db=N may follow the socket's path";
    }
    const char *mistake = percent_decode(path);
    if (!mistake && strlen(path) >= sizeof((struct sockaddr_un *)NULL)->sun_path) {
        return "the socket's path is longer than 107 bytes";
    }
    redis->unix_path = path;
    return mistake ? mistake : parse_database(query ? query + 3 : NULL, redis);
}

static const char *parse_server(char *text, struct redis_settings *redis)
{
    if (strchr(text, '?')) {
        return "takes no ?parameters";
    }
    const char *database = cut(text, '/');
    redis->server.port = DEFAULT_PORT;
    const char *mistake = parse_endpoint(text, &redis->server);
    if (!mistake && !*redis->server.host && !redis->sentinel_count) {
        return "the host is missing";
    }
    return mistake ? mistake : parse_database(database, redis);
}

static const char *parse_url(char *scheme, struct redis_settings *redis)
{
    char *rest = cut(scheme, ':');
    bool is_unix = strcasecmp(scheme, "unix") == 0;
    redis->tls = strcasecmp(scheme, "rediss") == 0;
    if (!rest || strncmp(rest, "//", 2) != 0 ||
        !(is_unix || redis->tls || strcasecmp(scheme, "redis") == 0)) {
        return "must start with redis://, rediss:// or unix://";
    }
    rest += 2;
    /* The last @ ends the credentials, so a password may hold @, / or # unescaped. */
    char *at_sign = is_unix && *rest == '/' ? NULL : strrchr(rest, '@');
    if (at_sign) {
        *at_sign = '\0';
        const char *mistake = parse_credentials(rest, redis);
        if (mistake) {
            return mistake;
        }
        rest = at_sign + 1;
    }
    return is_unix ? parse_unix_path(rest, redis) : parse_server(rest, redis);
}

static void add_sentinel(const struct setting *line, struct redis_settings *redis)
{
    redis->sentinels =
        arena_grow(line->arena, redis->sentinels, redis->sentinel_count, sizeof *redis->sentinels);
    struct endpoint *sentinel = &redis->sentinels[redis->sentinel_count++];
    setting_check(line, parse_endpoint(arena_text(line->arena, bytes_of(line->text)), sentinel));
    if (!*sentinel->host || !sentinel->port) {
        setting_reject_value(line, "needs both a host and a port");
    }
}

static void check_agreement(const struct scope *globals, const struct redis_settings *redis)
{
    static const char needs_tls[] = "needs a rediss:// URL in plugin_opt_redis";
    const struct {
        enum option_id id;
        bool is_wrong;
        const char *why;
    } rules[] = {
        {OPTION_REDIS_SENTINEL, !redis->master, "needs plugin_opt_redis_master NAME"},
        {OPTION_REDIS_SENTINEL, redis->unix_path != NULL, "needs a redis:// or rediss:// URL"},
        {OPTION_REDIS_MASTER, !redis->sentinel_count, "needs plugin_opt_redis_sentinel HOST:PORT"},
        {OPTION_REDIS_PASSWORD_FILE, redis->password != NULL,
         "plugin_opt_redis has a password too; keep one"},
        {OPTION_REDIS_CAFILE, !redis->tls, needs_tls},
        {OPTION_REDIS_CERTFILE, !redis->tls, needs_tls},
        {OPTION_REDIS_KEYFILE, !redis->tls, needs_tls},
        {OPTION_REDIS_CERTFILE, !redis->keyfile, "needs plugin_opt_redis_keyfile PATH"},
        {OPTION_REDIS_KEYFILE, !redis->certfile, "needs plugin_opt_redis_certfile PATH"},
    };
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        const struct setting *setting = globals->of[rules[i].id];
        if (setting && rules[i].is_wrong) {
            setting_reject(setting, "%s", rules[i].why);
        }
    }
}

void redis_settings_parse(const struct scope *globals, struct redis_settings *redis)
{
    const struct setting *url = globals->of[OPTION_REDIS];
    for (const struct setting *line = globals->of[OPTION_REDIS_SENTINEL]; line; line = line->next) {
        add_sentinel(line, redis);
    }
    if (url) {
        redis->enabled = true;
        setting_check(url, parse_url(arena_text(url->arena, bytes_of(url->text)), redis));
        check_agreement(globals, redis);
    }
}
