#include "config/options.h"

#include "config/room_rule.h"
#include "fold/fold.h"

#include <strings.h>

#define DAY (24 * HOUR)
#define LARGEST_PAYLOAD (INT64_C(255) << 20) /* an MQTT packet holds just under 256M */
#define LARGEST_MEMORY ((int64_t)(SIZE_MAX > UINT32_MAX ? INT64_C(16) << 40 : UINT32_MAX))
#define FILTER "an MQTT filter such as tele/+/SENSOR or home/#"
#define PATH "the path of a file"

/* A keyword's index is its value, so the one that means false comes first. */
#define KEYWORDS(name, ...)                                                                        \
    static const char *name(size_t index)                                                          \
    {                                                                                              \
        return (const char *[]){__VA_ARGS__, NULL}[index];                                         \
    }

KEYWORDS(words_word, "fold", "pass")
KEYWORDS(nulls_word, "delete", "keep")
KEYWORDS(create_word, "false", "true")
KEYWORDS(raw_word, "drop", "forward")
KEYWORDS(qos_word, "0", "1", "2")
KEYWORDS(retain_word, [RETAIN_TRUE] = "true", [RETAIN_FALSE] = "false", [RETAIN_FOLLOW] = "follow")
KEYWORDS(unchanged_word, "send", "skip")

static const char *fold_word(size_t index)
{
    return folds[index] ? folds[index]->name : NULL;
}

// clang-format off
const struct option options[OPTION_COUNT] = {
    [OPTION_ROOM] = {"room", .form = FILTER, .built_in = "room/+"},
    [OPTION_STATE_TOPIC] = {"state_topic",
        .form = "a topic such as live/{1}, whose first level is literal and starts with no $"},
    [OPTION_FOLD] = {"fold", .word = fold_word},
    [OPTION_FIELD] = {"field", .form = "a JSON Pointer such as /likes or /sensors/{2}"},
    [OPTION_PASS_LEVEL] = {"pass_level", .form = "one topic level a line, such as set",
        .off = "none", .joiner = " ", .need = NEEDS_PASSABLE_LEVEL, .repeatable = true,
        .adds = true},
    [OPTION_WORDS] = {"words", .word = words_word, .off = "fold", .need = NEEDS_WRITING_FOLD},
    [OPTION_NULLS] = {"nulls", .word = nulls_word, .built_in = "delete",
        .need = NEEDS_WRITING_FOLD},
    [OPTION_KEEP] = {"keep", .units = no_units, .min = 1, .max = 1000000, .built_in = "20",
        .need = NEEDS_KEEPING_FOLD},
    [OPTION_CREATE] = {"create", .word = create_word},
    [OPTION_MAX_UPDATE] = {"max_update", .units = size_units, .min = 1, .max = LARGEST_PAYLOAD},
    [OPTION_URGENT] = {"urgent", .form = "words, or one JSON Pointer a line, such as /motion",
        .off = "none", .joiner = " /", .need = NEEDS_WRITING_FOLD, .repeatable = true},
    [OPTION_EVENT] = {"event", .form = "one JSON Pointer a line, such as /action or /button_*",
        .off = "none", .joiner = " /", .need = NEEDS_WRITING_FOLD, .repeatable = true},
    [OPTION_RAW] = {"raw", .word = raw_word, .off = "drop", .built_in = "drop",
        .need = NEEDS_STATE_TOPIC},

    [OPTION_INTERVAL] = {"interval", .units = duration_units, .min = MILLISECOND, .max = DAY,
        .built_in = "1s", .owner = OWNER_ROOM},
    [OPTION_DELAY] = {"delay", .units = duration_units, .max = DAY, .owner = OWNER_ROOM},
    [OPTION_QOS] = {"qos", .word = qos_word, .built_in = "1", .owner = OWNER_ROOM},
    [OPTION_RETAIN] = {"retain", .word = retain_word, .built_in = "true", .owner = OWNER_ROOM},
    [OPTION_UNCHANGED] = {"unchanged", .word = unchanged_word, .built_in = "send",
        .owner = OWNER_ROOM},
    [OPTION_EXPIRE] = {"expire", .units = duration_units, .max = 3650 * DAY, .off = "never",
        .built_in = "never", .owner = OWNER_ROOM},

    [OPTION_STORE] = {"store", .form = PATH, .off = "none", .owner = OWNER_PLUGIN},
    [OPTION_PASS] = {"pass", .form = FILTER, .owner = OWNER_PLUGIN, .repeatable = true},
    [OPTION_PASS_USER] = {"pass_user", .form = "one username a line", .owner = OWNER_PLUGIN,
        .repeatable = true},
    [OPTION_MAX_ROOMS] = {"max_rooms", .units = no_units, .min = 1, .max = 1000000000,
        .built_in = "1000000", .owner = OWNER_PLUGIN},
    [OPTION_MAX_STATE] = {"max_state", .units = size_units, .min = 1, .max = LARGEST_PAYLOAD,
        .built_in = "1M", .owner = OWNER_PLUGIN},
    [OPTION_MAX_MEMORY] = {"max_memory", .units = size_units, .min = 1, .max = LARGEST_MEMORY,
        .built_in = "1G", .owner = OWNER_PLUGIN},

    [OPTION_REDIS] = {"redis", .owner = OWNER_PLUGIN, .secret = true,
        .form = "redis://[[user]:password@]host[:port][/db], the same with rediss://, or "
                "unix:///path"},
    [OPTION_REDIS_PREFIX] = {"redis_prefix", .form = "a name", .built_in = "roomstate",
        .owner = OWNER_PLUGIN, .need = NEEDS_REDIS},
    [OPTION_REDIS_SENTINEL] = {"redis_sentinel", .form = "one HOST:PORT or [IPV6]:PORT a line",
        .owner = OWNER_PLUGIN, .need = NEEDS_REDIS, .repeatable = true},
    [OPTION_REDIS_MASTER] = {"redis_master", .form = "a name", .owner = OWNER_PLUGIN,
        .need = NEEDS_REDIS},
    /* Secret, because people put the password itself here by mistake. */
    [OPTION_REDIS_PASSWORD_FILE] = {"redis_password_file", .form = PATH, .owner = OWNER_PLUGIN,
        .need = NEEDS_REDIS, .secret = true},
    [OPTION_REDIS_CAFILE] = {"redis_cafile", .form = PATH, .owner = OWNER_PLUGIN,
        .need = NEEDS_REDIS},
    [OPTION_REDIS_CERTFILE] = {"redis_certfile", .form = PATH, .owner = OWNER_PLUGIN,
        .need = NEEDS_REDIS},
    [OPTION_REDIS_KEYFILE] = {"redis_keyfile", .form = PATH, .owner = OWNER_PLUGIN,
        .need = NEEDS_REDIS},
};
// clang-format on

const struct option *option_named(struct bytes name)
{
    for (const struct option *option = options; option < options + OPTION_COUNT; option++) {
        if (strlen(option->name) == name.size &&
            strncasecmp(option->name, name.data, name.size) == 0) {
            return option;
        }
    }
    return NULL;
}

const struct option *option_nearest(struct bytes name)
{
    const struct option *nearest = NULL;
    size_t best = name.size / 3 + 1;
    for (const struct option *option = options; option < options + OPTION_COUNT; option++) {
        bool is_cut_short = name.size > 4 && strncasecmp(option->name, name.data, name.size) == 0;
        size_t distance = is_cut_short ? 1 : text_distance(name, bytes_of(option->name));
        if (distance < best) {
            best = distance;
            nearest = option;
        }
    }
    return nearest;
}

bool option_hides(const struct option *option, const char *value)
{
    const char *at_sign = strchr(value, '@');
    bool may_be_credentials =
        at_sign && (option->need == NEEDS_REDIS || memchr(value, ':', (size_t)(at_sign - value)));
    return option->secret || may_be_credentials || strstr(value, "://");
}
