#include "json/decimal.h"

#include <ctype.h>

enum {
    PLACES = 6,
    MAX_WHOLE_DIGITS = 24,
    MAX_EXPONENT = 1 << 29
};

static bool is_negative(decimal value)
{
    return value.high >> 63;
}

static decimal negated(decimal value)
{
    return (decimal){-value.low, -value.high - (value.low != 0)};
}

static decimal magnitude(decimal value)
{
    return is_negative(value) ? negated(value) : value;
}

static decimal times(decimal value, uint32_t factor)
{
    uint64_t carry = ((value.low >> 32) * factor + ((value.low & UINT32_MAX) * factor >> 32)) >> 32;
    return (decimal){value.low * factor, value.high * factor + carry};
}

static decimal times_power_of_ten(decimal value, long exponent)
{
    static const uint32_t POWERS[PLACES + 1] = {1, 10, 100, 1000, 10000, 100000, 1000000};
    for (; exponent > PLACES; exponent -= PLACES) {
        value = times(value, POWERS[PLACES]);
    }
    return times(value, POWERS[exponent]);
}

/* Divides a magnitude by ten, 32 bits at a time, and returns the remainder. */
static unsigned drop_last_digit(decimal *value)
{
    uint64_t middle = (value->high % 10) << 32 | value->low >> 32;
    uint64_t bottom = (middle % 10) << 32 | (value->low & UINT32_MAX);
    *value = (decimal){(middle / 10) << 32 | bottom / 10, value->high / 10};
    return (unsigned)(bottom % 10);
}

decimal decimal_of(uint64_t whole)
{
    return times_power_of_ten((decimal){whole, 0}, PLACES);
}

bool decimal_is_within(decimal value, uint64_t limit)
{
    decimal size = magnitude(value);
    decimal bound = decimal_of(limit);
    return size.high != bound.high ? size.high < bound.high : size.low < bound.low;
}

static bool take(struct reader *in, const char *choices)
{
    bool found = in->left && *in->at && strchr(choices, *in->at);
    read_bytes(in, found);
    return found;
}

static bool take_sign(struct reader *in)
{
    return !take(in, "+") && take(in, "-");
}

static struct bytes take_digits(struct reader *in)
{
    size_t size = 0;
    while (size < in->left && isdigit((unsigned char)in->at[size])) {
        size++;
    }
    return read_bytes(in, size);
}

static bool take_exponent(struct reader *in, long *exponent)
{
    *exponent = 0;
    if (!take(in, "eE")) {
        return true;
    }
    bool negative = take_sign(in);
    struct bytes digits = take_digits(in);
    for (size_t i = 0; i < digits.size && *exponent < MAX_EXPONENT / 10; i++) {
        *exponent = *exponent * 10 + (digits.data[i] - '0');
    }
    *exponent = negative ? -*exponent : *exponent;
    return digits.size > 0;
}

bool decimal_parse(struct bytes text, decimal *number)
{
    struct reader in = reader_of(text);
    bool negative = take_sign(&in);
    struct bytes whole = take_digits(&in);
    struct bytes fraction = take(&in, ".") ? take_digits(&in) : bytes_of("");
    long exponent;
    if (whole.size + fraction.size == 0 || !take_exponent(&in, &exponent) || in.left) {
        return false;
    }

    /* A digit's place is its power of ten. */
    decimal value = DECIMAL_ZERO;
    long value_place = 0;
    int first_dropped = 0;
    bool drops_more = false;
    for (size_t i = 0; i < whole.size + fraction.size; i++) {
        int digit = (i < whole.size ? whole.data[i] : fraction.data[i - whole.size]) - '0';
        long place = (long)whole.size - 1 - (long)i + exponent;
        if (digit == 0) {
            continue;
        }
        if (place >= MAX_WHOLE_DIGITS) {
            return false;
        }
        if (place >= -PLACES) {
            if (value.low || value.high) {
                value = times_power_of_ten(value, value_place - place);
            }
            value = decimal_add(value, (decimal){(uint64_t)digit, 0});
            value_place = place;
        }
        first_dropped = place == -PLACES - 1 ? digit : first_dropped;
        drops_more |= place < -PLACES - 1;
    }
    value = times_power_of_ten(value, value_place + PLACES);
    bool rounds_up = first_dropped > 5 || (first_dropped == 5 && (drops_more || value.low % 2));
    value = decimal_add(value, (decimal){rounds_up, 0});
    *number = negative ? negated(value) : value;
    return true;
}

void decimal_put_text(struct buffer *out, decimal value)
{
    char text[48];
    char *end = text + sizeof text;
    char *at = end;
    decimal rest = magnitude(value);
    for (int place = -PLACES; place <= 0 || rest.low || rest.high; place++) {
        unsigned digit = drop_last_digit(&rest);
        if (place == 0 && at < end) {
            *--at = '.';
        }
        if (place >= 0 || at < end || digit) {
            *--at = (char)('0' + digit);
        }
    }
    if (is_negative(value)) {
        *--at = '-';
    }
    buffer_put(out, bytes_between(at, end));
}

void decimal_put(struct buffer *out, decimal value)
{
    decimal doubled = decimal_add(value, value);
    decimal zigzag = is_negative(value) ? (decimal){~doubled.low, ~doubled.high} : doubled;
    buffer_put_varint(out, zigzag.low);
    buffer_put_varint(out, zigzag.high);
}

decimal decimal_read(struct reader *in)
{
    uint64_t low = read_varint(in);
    uint64_t high = read_varint(in);
    uint64_t sign = -(low & 1);
    return (decimal){(low >> 1 | high << 63) ^ sign, (high >> 1) ^ sign};
}
