#include "json/string.h"

#include <stdio.h>

static const char ESCAPED[] = "\"\\\b\f\n\r\t";
static const char LETTERS[] = "\"\\bfnrt";

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

size_t utf8_sequence_size(const char *at, const char *end)
{
    unsigned lead = (unsigned char)at[0];
    size_t size = lead < 0xc2 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf5 ? 4 : 0;
    if (size == 0 || (size_t)(end - at) < size) {
        return 0;
    }
    for (size_t i = 1; i < size; i++) {
        if (!is_continuation(at[i])) {
            return 0;
        }
    }
    /* Overlong forms, surrogates, and what lies past U+10FFFF. */
    unsigned second = (unsigned char)at[1];
    bool forbidden = (lead == 0xe0 && second < 0xa0) || (lead == 0xed && second > 0x9f) ||
                     (lead == 0xf0 && second < 0x90) || (lead == 0xf4 && second > 0x8f);
    return forbidden ? 0 : size;
}

static bool is_surrogate(const char *at, const char *end)
{
    return at[0] == '\xed' && end - at >= 3 && (at[1] & 0xe0) == 0xa0 && is_continuation(at[2]);
}

static bool is_text(struct bytes text, bool allow_surrogates)
{
    const char *end = text.data + text.size;
    for (const char *at = text.data; at < end;) {
        size_t size = (unsigned char)*at < 0x80                   ? 1
                      : allow_surrogates && is_surrogate(at, end) ? 3
                                                                  : utf8_sequence_size(at, end);
        if (size == 0) {
            return false;
        }
        at += size;
    }
    return true;
}

bool utf8_is_valid(struct bytes text)
{
    return is_text(text, false);
}

bool json_key_is_valid(struct bytes key)
{
    return is_text(key, true);
}

static unsigned read_hex4(const char *at)
{
    unsigned code = 0;
    for (int i = 0; i < 4; i++) {
        code = code << 4 | (unsigned)(at[i] <= '9' ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    }
    return code;
}

static char *write_utf8(char *to, unsigned code)
{
    static const unsigned LEADS[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *to++ = (char)(LEADS[tail] | code >> 6 * tail);
    while (tail-- > 0) {
        *to++ = (char)(0x80 | (code >> 6 * tail & 0x3f));
    }
    return to;
}

char *json_unescape(char *to, struct bytes inside_quotes)
{
    const char *at = inside_quotes.data;
    const char *end = at + inside_quotes.size;
    while (at < end) {
        if (*at != '\\') {
            *to++ = *at++;
        } else if (at[1] != 'u') {
            const char *letter = strchr(LETTERS, at[1]);
            *to++ = *(letter ? &ESCAPED[letter - LETTERS] : &at[1]);
            at += 2;
        } else {
            unsigned code = read_hex4(at + 2);
            at += 6;
            if (code >> 10 == 0x36 && end - at >= 6 && at[0] == '\\' && at[1] == 'u' &&
                read_hex4(at + 2) >> 10 == 0x37) {
                code = 0x10000 + ((code & 0x3ff) << 10 | (read_hex4(at + 2) & 0x3ff));
                at += 6;
            }
            to = write_utf8(to, code);
        }
    }
    return to;
}

static bool needs_escape(const char *at, const char *end)
{
    return (unsigned char)*at < 0x20 || *at == '"' || *at == '\\' || is_surrogate(at, end);
}

/* Writes the escape for the character at `*at`, moves past the character, and returns the size. */
static size_t escape(const char **at, char written[8])
{
    const unsigned char *from = (const unsigned char *)(*at)++;
    const char *known = *from ? strchr(ESCAPED, *from) : NULL;
    if (known) {
        written[0] = '\\';
        written[1] = LETTERS[known - ESCAPED];
        return 2;
    }
    unsigned code = *from;
    if (code == 0xed) {
        code = 0xd000 | (from[1] & 0x3fU) << 6 | (from[2] & 0x3fU);
        *at += 2;
    }
    return (size_t)snprintf(written, 8, "\\u%04x", code);
}

/* With no buffer, only measures. */
static size_t put_escaped(struct buffer *out, struct bytes text)
{
    size_t size = 0;
    const char *end = text.data + text.size;
    for (const char *at = text.data; at < end;) {
        char written[8];
        struct bytes run = {at, 0};
        if (needs_escape(at, end)) {
            run = (struct bytes){written, escape(&at, written)};
        } else {
            while (at < end && !needs_escape(at, end)) {
                at++;
            }
            run.size = (size_t)(at - run.data);
        }
        if (out) {
            buffer_put(out, run);
        }
        size += run.size;
    }
    return size;
}

void json_put_string(struct buffer *out, struct bytes text)
{
    buffer_put_byte(out, '"');
    put_escaped(out, text);
    buffer_put_byte(out, '"');
}

size_t json_string_size(struct bytes text)
{
    return put_escaped(NULL, text) + 2;
}

bool json_needs_escapes(struct bytes text)
{
    const char *end = text.data + text.size;
    for (const char *at = text.data; at < end; at++) {
        if (needs_escape(at, end)) {
            return true;
        }
    }
    return false;
}
