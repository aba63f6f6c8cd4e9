/* The pieces of the JSON grammar, inline, for the two scanners that are built from them:
 * json/scan.c and state/patch.c.
 *
 * Each function takes the place to read from and returns the place after what it read, or NULL with
 * the error set. Room for the output is reserved once, before the scan. Any thread. */
#pragma once

#include "json/error.h"
#include "json/string.h"

#include <ctype.h>
#include <strings.h>

extern const struct bytes json_null;

/* Writes the compact form of a value at `scanner->to`. */
struct scanner;
const char *copy_value(struct scanner *scanner, const char *at, unsigned depth);

struct scanner {
    const char *end;
    char *to;
    unsigned max_depth;
    bool is_loose; /* it has met white space, nan or infinity */
    struct json_error *error;
};

/* Inlined, the common path keeps its place in registers. */
#define HOT __attribute__((always_inline)) static inline

__attribute__((cold)) static inline const char *fail(struct scanner *scanner, const char *at,
                                                     const char *what)
{
    *scanner->error = (struct json_error){at < scanner->end ? what : "unexpected end", at, false};
    return NULL;
}

static inline const char *fail_too_deep(struct scanner *scanner, const char *at)
{
    *scanner->error = (struct json_error){"nested deeper than 64", at, true};
    return NULL;
}

static inline int peek(const struct scanner *scanner, const char *at)
{
    return at < scanner->end ? (unsigned char)*at : -1;
}

static inline bool is_space(int byte)
{
    return byte <= ' ' && (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t');
}

static inline const char *skip_space(struct scanner *scanner, const char *at)
{
    while (is_space(peek(scanner, at))) {
        scanner->is_loose = true;
        at++;
    }
    return at;
}

#define ONES ((uint64_t)0x0101010101010101)

static inline uint64_t load_word(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

/* Passes ASCII that is no control, quote or backslash, eight bytes at a time. */
static inline const char *skip_plain_text(const struct scanner *scanner, const char *at)
{
    for (; scanner->end - at >= 8; at += 8) {
        uint64_t word = load_word(at);
        uint64_t special = word | (word - ONES * 0x20) | ((word ^ ONES * '"') - ONES) |
                           ((word ^ ONES * '\\') - ONES);
        special &= ONES * 0x80;
        if (special) {
            return at + __builtin_ctzll(special) / 8;
        }
    }
    return at;
}

static inline const char *scan_escape(struct scanner *scanner, const char *at)
{
    int letter = peek(scanner, at + 1);
    if (letter != 'u') {
        return letter > 0 && strchr("\"\\/bfnrt", letter) ? at + 2
                                                          : fail(scanner, at, "bad escape");
    }
    for (int i = 2; i < 6; i++) {
        if (!isxdigit(peek(scanner, at + i))) {
            return fail(scanner, at, "bad escape");
        }
    }
    return at + 6;
}

static inline const char *scan_rest_of_string(struct scanner *scanner, const char *at,
                                              bool *escaped)
{
    for (; at; at = at ? skip_plain_text(scanner, at) : NULL) {
        int byte = peek(scanner, at);
        if (byte == '"') {
            return at + 1;
        }
        if (byte == '\\') {
            *escaped = true;
            at = scan_escape(scanner, at);
        } else if (byte < 0x20) {
            at = fail(scanner, at, "control character in a string");
        } else {
            size_t size = byte < 0x80 ? 1 : utf8_sequence_size(at, scanner->end);
            at = size ? at + size : fail(scanner, at, "not UTF-8");
        }
    }
    return NULL;
}

HOT const char *scan_string(struct scanner *scanner, const char *quote, bool *escaped)
{
    const char *at = skip_plain_text(scanner, quote + 1);
    return peek(scanner, at) == '"' ? at + 1 : scan_rest_of_string(scanner, at, escaped);
}

static inline bool is_digit(int byte)
{
    return byte >= '0' && byte <= '9';
}

HOT const char *scan_digits(struct scanner *scanner, const char *at)
{
    if (!is_digit(peek(scanner, at))) {
        return fail(scanner, at, "expected a digit");
    }
    /* Finding the end without a branch per digit saves a misprediction per number. */
    if (scanner->end - at >= 8) {
        uint64_t word = load_word(at) ^ ONES * '0';
        uint64_t others = (word | ((word & ONES * 0x7f) + ONES * (0x80 - 10))) & ONES * 0x80;
        if (others) {
            return at + __builtin_ctzll(others) / 8;
        }
    }
    while (is_digit(peek(scanner, at))) {
        at++;
    }
    return at;
}

HOT const char *scan_unsigned_number(struct scanner *scanner, const char *at)
{
    at = *at == '0' ? at + 1 : scan_digits(scanner, at);
    if (at && peek(scanner, at) == '.') {
        at = scan_digits(scanner, at + 1);
    }
    if (at && (peek(scanner, at) | 0x20) == 'e') {
        int sign = peek(scanner, ++at);
        at = scan_digits(scanner, at + (sign == '+' || sign == '-'));
    }
    return at;
}

static inline bool starts_with(const struct scanner *scanner, const char *at, const char *word)
{
    return (size_t)(scanner->end - at) >= strlen(word) && memcmp(at, word, strlen(word)) == 0;
}

static inline const char *scan_no_number(struct scanner *scanner, const char *start)
{
    static const char *const WORDS[] = {"infinity", "inf", "nan"};
    const char *at = start + (peek(scanner, start) == '-' || peek(scanner, start) == '+');
    for (size_t i = 0; i < sizeof WORDS / sizeof *WORDS; i++) {
        size_t size = strlen(WORDS[i]);
        if ((size_t)(scanner->end - at) >= size && strncasecmp(at, WORDS[i], size) == 0) {
            scanner->is_loose = true;
            return at + size;
        }
    }
    return fail(scanner, start, "expected a value");
}

/* `value->data` is that of `json_null` for everything that reads as null. */
HOT const char *scan_scalar(struct scanner *scanner, const char *at, struct bytes *value)
{
    const char *end;
    bool escaped;
    int first = peek(scanner, at);
    if (first == '"') {
        end = scan_string(scanner, at, &escaped);
    } else if (is_digit(first) || (first == '-' && is_digit(peek(scanner, at + 1)))) {
        end = scan_unsigned_number(scanner, at + (first == '-'));
    } else if (starts_with(scanner, at, "true")) {
        end = at + 4;
    } else if (starts_with(scanner, at, "false")) {
        end = at + 5;
    } else {
        *value = json_null;
        return starts_with(scanner, at, "null") ? at + 4 : scan_no_number(scanner, at);
    }
    *value = bytes_between(at, end ? end : at);
    return end;
}

/* From a key to its value. `key` is what stands inside the quotes. */
HOT const char *scan_key(struct scanner *scanner, const char *at, struct bytes *key, bool *escaped)
{
    const char *end = peek(scanner, at) == '"' ? scan_string(scanner, at, escaped)
                                               : fail(scanner, at, "expected a key in quotes");
    if (!end) {
        return NULL;
    }
    *key = bytes_between(at + 1, end - 1);
    at = skip_space(scanner, end);
    return peek(scanner, at) == ':' ? skip_space(scanner, at + 1)
                                    : fail(scanner, at, "expected ':'");
}

/* From a value to the next key or item, or past the closing bracket. */
HOT const char *scan_separator(struct scanner *scanner, const char *at, int closing, bool *more)
{
    at = skip_space(scanner, at);
    *more = peek(scanner, at) == ',';
    if (*more) {
        return skip_space(scanner, at + 1);
    }
    return peek(scanner, at) == closing
               ? at + 1
               : fail(scanner, at, closing == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
}

/* From an opening bracket to the first key or item, or past the closing bracket. */
static inline const char *scan_opening(struct scanner *scanner, const char *at, int closing,
                                       unsigned depth, bool *more)
{
    if (depth == scanner->max_depth) {
        return fail_too_deep(scanner, at);
    }
    at = skip_space(scanner, at + 1);
    *more = peek(scanner, at) != closing;
    return *more ? at : at + 1;
}

/* The output is at most twice the text, and what an early end adds to close each open level. */
static inline bool scanner_begin(struct scanner *scanner, struct buffer *out, struct bytes text,
                                 size_t extra)
{
    if (!buffer_reserve(out, 2 * text.size + extra + 4 * VARINT_MAX + MAX_NESTING)) {
        *scanner->error = (struct json_error){"out of memory", text.data, true};
        return false;
    }
    scanner->end = text.data + text.size;
    scanner->max_depth = MAX_NESTING;
    scanner->to = out->data + out->size;
    return true;
}

static inline bool scanner_finish(struct scanner *scanner, const char *at, struct buffer *out)
{
    if (at && at < scanner->end) {
        at = fail(scanner, skip_space(scanner, at), "more text after the value");
    }
    if (at) {
        out->size = (size_t)(scanner->to - out->data);
    }
    return at;
}
