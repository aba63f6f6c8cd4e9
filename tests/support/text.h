/* Strings that need no freeing: each lasts until text_free_all. For the main thread. */
#ifndef SUPPORT_TEXT_H
#define SUPPORT_TEXT_H

#include <stdarg.h>
#include <stddef.h>

const char *text(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *text_from(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
const char *text_repeat(const char *piece, size_t times);
const char *text_replace(const char *whole, const char *piece, const char *replacement);
size_t text_count(const char *whole, const char *piece);

/* Takes over a string from malloc. */
const char *text_adopt(char *string);
void text_free_all(void);

#endif
