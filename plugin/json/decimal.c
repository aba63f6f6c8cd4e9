#include "json/decimal.h"

#include <ctype.h>

__extension__ typedef unsigned __int128 magnitude;

enum {
    PLACES = 6,
    MAX_WHOLE_DIGITS = 24,
    MAX_EXPONENT = 1 << 29
};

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

static magnitude power_of_ten(long exponent)
{
    magnitude power = 1;
    while (exponent-- > 0) {
        power *= 10;
    }
    return power;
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
    magnitude value = 0;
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
            value = (value ? value * power_of_ten(value_place - place) : 0) + (unsigned)digit;
            value_place = place;
        }
        first_dropped = place == -PLACES - 1 ? digit : first_dropped;
        drops_more |= place < -PLACES - 1;
    }
    value *= power_of_ten(value_place + PLACES);
    value += first_dropped > 5 || (first_dropped == 5 && (drops_more || value % 2));
    *number = negative ? -(decimal)value : (decimal)value;
    return true;
}

void decimal_put_text(struct buffer *out, decimal value)
{
    char text[48];
    char *end = text + sizeof text;
    char *at = end;
    magnitude rest = value < 0 ? -(magnitude)value : (magnitude)value;
    for (int place = -PLACES; place <= 0 || rest; place++, rest /= 10) {
        if (place == 0 && at < end) {
            *--at = '.';
        }
        if (place >= 0 || at < end || rest % 10) {
            *--at = (char)('0' + (int)(rest % 10));
        }
    }
    if (value < 0) {
        *--at = '-';
    }
    buffer_put(out, bytes_between(at, end));
}

void decimal_put(struct buffer *out, decimal value)
{
    magnitude zigzag = value < 0 ? ~((magnitude)value << 1) : (magnitude)value << 1;
    buffer_put_varint(out, (uint64_t)zigzag);
    buffer_put_varint(out, (uint64_t)(zigzag >> 64));
}

decimal decimal_read(struct reader *in)
{
    magnitude zigzag = read_varint(in);
    zigzag |= (magnitude)read_varint(in) << 64;
    return (decimal)(zigzag & 1 ? ~(zigzag >> 1) : zigzag >> 1);
}

decimal decimal_add(decimal a, decimal b)
{
    return (decimal)((magnitude)a + (magnitude)b);
}
