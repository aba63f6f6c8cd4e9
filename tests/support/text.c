#include "support/text.h"

#include "support/require.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct adopted {
    struct adopted *next;
    char *string;
} * all_strings;

const char *text_adopt(char *string)
{
    struct adopted *entry = malloc(sizeof *entry);
    require(entry && string, "out of memory");
    *entry = (struct adopted){all_strings, string};
    all_strings = entry;
    return string;
}

void text_free_all(void)
{
    while (all_strings) {
        struct adopted *entry = all_strings;
        all_strings = entry->next;
        free(entry->string);
        free(entry);
    }
}

const char *text_from(const char *format, va_list arguments)
{
    char *string;
    require(vasprintf(&string, format, arguments) >= 0, "out of memory");
    return text_adopt(string);
}

const char *text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *string = text_from(format, arguments);
    va_end(arguments);
    return string;
}

const char *text_repeat(const char *piece, size_t times)
{
    char *string = calloc(strlen(piece) * times + 1, 1);
    require(string, "out of memory");
    for (char *end = string; times > 0; times--) {
        end = stpcpy(end, piece);
    }
    return text_adopt(string);
}

size_t text_count(const char *whole, const char *piece)
{
    size_t count = 0;
    for (const char *at = whole; (at = strstr(at, piece)); at += strlen(piece)) {
        count++;
    }
    return count;
}

const char *text_replace(const char *whole, const char *piece, const char *replacement)
{
    char *string = malloc(strlen(whole) + text_count(whole, piece) * strlen(replacement) + 1);
    require(string, "out of memory");
    char *end = string;
    for (const char *at; (at = strstr(whole, piece)); whole = at + strlen(piece)) {
        end = stpcpy(mempcpy(end, whole, (size_t)(at - whole)), replacement);
    }
    stpcpy(end, whole);
    return text_adopt(string);
}
