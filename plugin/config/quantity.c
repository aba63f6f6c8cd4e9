#include "config/quantity.h"

#include "base/nanos.h"

#include <inttypes.h>
#include <strings.h>

#define DIGITS "0123456789"
#define BINARY(letter, shift)                                                                      \
    {letter, INT64_C(1) << (shift)}, {letter "B", INT64_C(1) << (shift)},                          \
    {                                                                                              \
        letter "iB", INT64_C(1) << (shift)                                                         \
    }

const struct unit duration_units[] = {
    {"d", 24 * HOUR}, {"h", HOUR}, {"m", MINUTE}, {"s", SECOND}, {"ms", MILLISECOND}, {NULL, 0},
};
const struct unit size_units[] = {
    BINARY("T", 40), BINARY("G", 30), BINARY("M", 20), BINARY("K", 10),
    {"", 1},         {"B", 1},        {NULL, 0},
};
const struct unit no_units[] = {{"", 1}, {NULL, 0}};

static int64_t scale(struct bytes whole, struct bytes fraction, int64_t factor)
{
    int64_t part = 0;
    for (size_t i = fraction.size; i-- > 0;) {
        part = (part + (fraction.data[i] - '0') * factor) / 10;
    }
    int64_t total = 0;
    for (size_t i = 0; i < whole.size; i++) {
        if (__builtin_mul_overflow(total, 10, &total) ||
            __builtin_add_overflow(total, (whole.data[i] - '0') * factor, &total)) {
            return INT64_MAX;
        }
    }
    return __builtin_add_overflow(total, part, &total) ? INT64_MAX : total;
}

const char *quantity_parse(const char *written, const struct unit *units, int64_t *quantity)
{
    struct bytes whole = {written, strspn(written, DIGITS)};
    struct bytes fraction = {"", 0};
    const char *at = written + whole.size;
    if (*at == '.') {
        fraction = (struct bytes){at + 1, strspn(at + 1, DIGITS)};
        at += 1 + fraction.size;
    }
    if (whole.size + fraction.size == 0) {
        return *written == '-' ? "negative" : "not a number";
    }
    if (*at == ',') {
        return "a number has no commas, and a fraction takes a point";
    }
    at += strspn(at, " ");
    for (const struct unit *unit = units; unit->name; unit++) {
        if (strcasecmp(at, unit->name) == 0) {
            *quantity = scale(whole, fraction, unit->factor);
            return unit->factor == 1 && fraction.size ? "not a whole number" : NULL;
        }
    }
    if (*at) {
        return units == no_units ? "not a plain number" : "unknown unit";
    }
    *quantity = 0;
    return scale(whole, fraction, SECOND) ? "needs a unit" : NULL;
}

void quantity_write(struct text *text, int64_t quantity, const struct unit *units)
{
    if (quantity == 0) {
        text_add(text, "0");
        return;
    }
    const struct unit *unit = units;
    while (quantity % unit->factor && unit[1].name) {
        unit++;
    }
    if (quantity % unit->factor) {
        text_add(text, "%.15g%s", (double)quantity / (double)unit->factor, unit->name);
    } else {
        text_add(text, "%" PRId64 "%s", quantity / unit->factor, unit->name);
    }
}
