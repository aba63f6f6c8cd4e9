#include "config/text.h"

#include "json/string.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/param.h>

#define LONGEST_SHOWN 72
#define LONGEST_NAME 32

void text_add(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text->data + text->size, sizeof text->data - text->size, format, arguments);
    va_end(arguments);
    text->size += strlen(text->data + text->size);
}

/* The size of the character at the start, or 0 if it is a control character or not UTF-8. */
static size_t printable_size(const char *at, size_t left)
{
    unsigned lead = (unsigned char)*at;
    if (lead < 0x80) {
        return lead >= ' ' && lead != 0x7f;
    }
    size_t size = utf8_sequence_size(at, at + left);
    return size && lead == 0xc2 && (unsigned char)at[1] < 0xa0 ? 0 : size;
}

void text_add_escaped(struct text *text, struct bytes written)
{
    size_t at = 0;
    for (size_t left = LONGEST_SHOWN; at < written.size && left >= 4;) {
        size_t size = printable_size(written.data + at, written.size - at);
        if (size) {
            text_add(text, "%.*s", (int)size, written.data + at);
            at += size;
            left -= size;
        } else {
            text_add(text, "\\x%02x", (unsigned char)written.data[at++]);
            left -= 4;
        }
    }
    text_add(text, "%s", at < written.size ? "..." : "");
}

bool text_is_printable(struct bytes written)
{
    for (size_t at = 0, size; at < written.size; at += size) {
        size = printable_size(written.data + at, written.size - at);
        if (!size) {
            return false;
        }
    }
    return true;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Levenshtein's distance, with two swapped letters as one edit. */
size_t text_distance(struct bytes a, struct bytes b)
{
    if (a.size > LONGEST_NAME || b.size > LONGEST_NAME) {
        return SIZE_MAX;
    }
    size_t edits[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            size_t best = i + j;
            if (i && j) {
                best = MIN(MIN(edits[i - 1][j], edits[i][j - 1]) + 1,
                           edits[i - 1][j - 1] + !same_letter(a.data[i - 1], b.data[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a.data[i - 1], b.data[j - 2]) &&
                same_letter(a.data[i - 2], b.data[j - 1])) {
                best = MIN(best, edits[i - 2][j - 2] + 1);
            }
            edits[i][j] = best;
        }
    }
    return edits[a.size][b.size];
}

size_t text_space_at(const char *at)
{
    return strncmp(at, "\u00a0", 2) == 0 ? 2 : isspace((unsigned char)*at) != 0;
}
