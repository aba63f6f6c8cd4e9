#include "config/options.h"

#include "config/model.h"
#include "fold/fold.h"

#include <strings.h>

#define DAY (24 * HOUR)
#define LARGEST_PAYLOAD (INT64_C(255) << 20) /* an MQTT packet holds just under 256M */
#define LARGEST_MEMORY ((int64_t)(SIZE_MAX > UINT32_MAX ? INT64_C(16) << 40 : UINT32_MAX))
#define FILTER "an MQTT filter such as tele/+/SENSOR or home/#"
#define PATH "the path of a file"

#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})
#define COUNT(most) .units = no_units, .min = 1, .max = (most)
#define SIZE(most) .units = size_units, .min = 1, .max = (most)
#define DURATION(least, most) .units = duration_units, .min = (least), .max = (most)

// clang-format off
#define TYPE_OF(value) _Generic((value), char *: TYPE_TEXT, struct name_list: TYPE_NAMES, \
                                struct pointer_list: TYPE_POINTERS, default: TYPE_NUMBER)
// clang-format on
#define MEMBER(tag, name)                                                                          \
    .offset = offsetof(struct tag, name), .size = sizeof((struct tag *)0)->name,                   \
    .type = TYPE_OF(((struct tag *)0)->name)
#define IN_BLOCK(name) .owner = OWNER_BLOCK, MEMBER(block, name)
#define IN_ROOM(name) .owner = OWNER_ROOM, MEMBER(room_rule, name)
#define IN_CONFIG(name) .owner = OWNER_PLUGIN, MEMBER(config, name)
#define IN_REDIS(name) IN_CONFIG(redis.name), .need = NEEDS_REDIS

const struct option options[OPTION_COUNT] = {
#define OPTION(id, ...) {__VA_ARGS__},
#include "config/options.def"
};

const char *option_word(const struct option *option, size_t index)
{
    if (option == &options[OPTION_FOLD]) {
        return folds[index] ? folds[index]->name : NULL;
    }
    return option->words ? option->words[index] : NULL;
}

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
