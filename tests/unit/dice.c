#include "unit/dice.h"

#include <stdlib.h>

static unsigned short state[3];

void dice_seed(unsigned seed)
{
    state[0] = 1;
    state[1] = (unsigned short)seed;
    state[2] = (unsigned short)(seed >> 16);
}

size_t roll(size_t sides)
{
    return (size_t)nrand48(state) / 256 % sides;
}

static void put(struct buffer *out, const char *text, bool quirky)
{
    buffer_put(out, bytes_of(text));
    buffer_put(out, bytes_of(quirky ? PICK("", "", "", " ", "\r\n\t") : ""));
}

void dice_put_object(struct buffer *out, unsigned depth, bool quirky)
{
    put(out, "{", quirky);
    for (size_t left = roll(4); left > 0; left--) {
        const char *key = quirky && roll(2)
                              ? PICK("\\u0061", "A", "", "é", "\\u00e9", "\\\"\\n\\u0001",
                                     "long key 1", "long key 2", "long key", "😀", "\\ud83d\\ude00")
                              : PICK("a", "b");
        buffer_printf(out, "\"%s\"", key);
        put(out, ":", quirky);
        dice_put_value(out, depth, quirky);
        put(out, left > 1 ? "," : "", quirky);
    }
    put(out, "}", quirky);
}

void dice_put_value(struct buffer *out, unsigned depth, bool quirky)
{
    size_t kind = roll(8);
    if (kind < 3 && depth) {
        dice_put_object(out, depth - 1, quirky);
    } else if (kind == 3 && depth) {
        put(out, "[", quirky);
        for (size_t left = roll(5); left > 0; left--) {
            dice_put_value(out, quirky ? depth - 1 : 0, quirky);
            put(out, left > 1 ? "," : "", quirky);
        }
        put(out, "]", quirky);
    } else if (kind == 4 && quirky) {
        buffer_printf(out, "\"%*s\"", (int)roll(400), "\\t°");
    } else if (kind == 5 && quirky) {
        put(out, PICK("4.500", "-0", "1E-7", "NaN", "-inf", "false", "\"\"", "\"nan\""), quirky);
    } else {
        put(out, PICK("null", "null", "1", "20", "-300", "true", "\"x\""), quirky);
    }
}
