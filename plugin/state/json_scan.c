/* Each scanning function takes the place to read from and returns the place after what it read,
 * or NULL with the error set. Room for the output is reserved once, before the scan. */
#include "state/json.h"

#include "state/change.h"

#include <ctype.h>
#include <strings.h>

enum {
    SHORT_PIECE = 16
};

struct scanner {
    const char *end;
    char *to;
    unsigned options;
    unsigned max_depth;
    bool is_loose; /* it has met white space, nan or infinity */
    struct json_error *error;
};

/* Inlined, the common path keeps its place in registers. */
#define HOT __attribute__((always_inline)) static inline

static const struct bytes NULL_TEXT = {"null", 4};

__attribute__((cold)) static const char *fail(struct scanner *scanner, const char *at,
                                              const char *what)
{
    *scanner->error = (struct json_error){at < scanner->end ? what : "unexpected end", at, false};
    return NULL;
}

static const char *fail_too_deep(struct scanner *scanner, const char *at)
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

static const char *scan_escape(struct scanner *scanner, const char *at)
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

static const char *scan_rest_of_string(struct scanner *scanner, const char *at, bool *escaped)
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

static const char *scan_no_number(struct scanner *scanner, const char *start)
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

/* `value->data` is NULL_TEXT's for everything that reads as null. */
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
        *value = NULL_TEXT;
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

HOT void emit(struct scanner *scanner, bool copies, struct bytes bytes)
{
    if (copies) {
        scanner->to = bytes_copy(scanner->to, bytes);
    }
}

static const char *copy_value(struct scanner *scanner, const char *at, unsigned depth);
static const char *pass_value(struct scanner *scanner, const char *at, unsigned depth);

/* If it `copies`, it writes the value's compact form. */
HOT const char *scan_value(struct scanner *scanner, const char *at, unsigned depth, bool copies)
{
    int first = peek(scanner, at);
    if (first != '{' && first != '[') {
        struct bytes value;
        at = scan_scalar(scanner, at, &value);
        emit(scanner, copies, value);
        return at;
    }
    char closing = first == '{' ? '}' : ']';
    bool more = false;
    emit(scanner, copies, (struct bytes){at, 1});
    for (at = scan_opening(scanner, at, closing, depth, &more); at && more;) {
        if (first == '{') {
            struct bytes key;
            bool escaped;
            at = scan_key(scanner, at, &key, &escaped);
            if (!at) {
                return NULL;
            }
            emit(scanner, copies, (struct bytes){key.data - 1, key.size + 2});
            emit(scanner, copies, bytes_of(":"));
        }
        at = (copies ? copy_value : pass_value)(scanner, at, depth + 1);
        at = at ? scan_separator(scanner, at, closing, &more) : NULL;
        emit(scanner, copies && at && more, bytes_of(","));
    }
    emit(scanner, copies, (struct bytes){&closing, 1});
    return at;
}

static const char *copy_value(struct scanner *scanner, const char *at, unsigned depth)
{
    return scan_value(scanner, at, depth, true);
}

static const char *pass_value(struct scanner *scanner, const char *at, unsigned depth)
{
    return scan_value(scanner, at, depth, false);
}

/* For bytes whose size is known only once they are written, at `start + VARINT_MAX`. */
static char *prefix_with_size(char *start, const char *end)
{
    struct bytes written = bytes_between(start + VARINT_MAX, end);
    char *to = varint_write(start, written.size);
    return (char *)memmove(to, written.data, written.size) + written.size;
}

/* For a piece of the text. Values vary in length, and a copy of fixed size has no branch on that.
 */
HOT char *write_piece(const struct scanner *scanner, char *to, struct bytes piece)
{
    if (piece.size > SHORT_PIECE || scanner->end - piece.data < SHORT_PIECE) {
        return varint_write_sized(to, piece);
    }
    *to = (char)piece.size;
    return (char *)memcpy(to + 1, piece.data, SHORT_PIECE) + piece.size;
}

static const char *put_members(struct scanner *restrict scanner, const char *at, unsigned depth);

/* Finishes the entry that has its `tag` and key written. */
HOT const char *put_value(struct scanner *scanner, const char *at, char *tag, unsigned depth)
{
    int first = peek(scanner, at);
    *tag = ENTRY_PRESENT | ENTRY_CLEARED | ENTRY_VALUE;
    if (first == '{') {
        *tag = ENTRY_PRESENT | ENTRY_OBJECT | ENTRY_CHILDREN;
        return put_members(scanner, at, depth);
    }
    if (first == '[') {
        char *start = scanner->to;
        scanner->to += VARINT_MAX;
        at = copy_value(scanner, at, depth);
        scanner->to = prefix_with_size(start, scanner->to);
        return at;
    }
    struct bytes value;
    at = scan_scalar(scanner, at, &value);
    /* Inside an object that is stored whole, a null has nothing to delete. */
    unsigned keeping = depth ? JSON_KEEP_NULLS | JSON_OVERWRITE : JSON_KEEP_NULLS;
    if (value.data != NULL_TEXT.data) {
        scanner->to = write_piece(scanner, scanner->to, value);
    } else if (scanner->options & keeping) {
        scanner->to = varint_write_sized(scanner->to, NULL_TEXT);
    } else {
        *tag = ENTRY_PRESENT | ENTRY_CLEARED;
    }
    return at;
}

static const char *put_members(struct scanner *restrict scanner, const char *at, unsigned depth)
{
    bool more = false;
    for (at = scan_opening(scanner, at, '}', depth, &more); at && more;) {
        struct bytes key;
        bool escaped = false;
        at = scan_key(scanner, at, &key, &escaped);
        if (!at) {
            return NULL;
        }
        char *tag = scanner->to;
        scanner->to = escaped ? prefix_with_size(tag + 1, json_unescape(tag + 1 + VARINT_MAX, key))
                              : write_piece(scanner, tag + 1, key);
        at = put_value(scanner, at, tag, depth + 1);
        at = at ? scan_separator(scanner, at, '}', &more) : NULL;
    }
    *scanner->to++ = ENTRY_END;
    return at;
}

/* The output is at most twice the text, and what an early end adds to close each open level. */
static bool begin(struct scanner *scanner, struct buffer *out, struct bytes text, size_t extra)
{
    if (!buffer_reserve(out, 2 * text.size + extra + 4 * VARINT_MAX + SHORT_PIECE + MAX_NESTING)) {
        *scanner->error = (struct json_error){"out of memory", text.data, true};
        return false;
    }
    scanner->end = text.data + text.size;
    scanner->max_depth = MAX_NESTING;
    scanner->to = out->data + out->size;
    return true;
}

static bool finish(struct scanner *scanner, const char *at, struct buffer *out)
{
    if (at && at < scanner->end) {
        at = fail(scanner, skip_space(scanner, at), "more text after the value");
    }
    if (at) {
        out->size = (size_t)(scanner->to - out->data);
    }
    return at;
}

bool json_put_patch(struct buffer *out, struct bytes key, struct bytes text, unsigned options,
                    struct json_error *error)
{
    struct scanner scanner = {.options = options, .error = error};
    if (!begin(&scanner, out, text, key.size)) {
        return false;
    }
    char *tag = scanner.to;
    scanner.to = varint_write_sized(tag + 1, key);
    const char *at = put_value(&scanner, text.data, tag, 0);
    if (options & JSON_OVERWRITE) {
        *tag |= ENTRY_CLEARED;
    }
    return finish(&scanner, at, out);
}

bool json_put_compact(struct buffer *out, struct bytes text, struct json_error *error)
{
    struct scanner scanner = {.error = error};
    return begin(&scanner, out, text, 0) &&
           finish(&scanner, copy_value(&scanner, text.data, 0), out);
}

/* NULL unless the text starts with a compact value. A list is one level deeper than its items. */
static const char *end_of_compact(struct bytes text)
{
    struct json_error error;
    struct scanner scanner = {
        .end = text.data + text.size, .max_depth = MAX_NESTING + 1, .error = &error};
    const char *end = pass_value(&scanner, text.data, 0);
    return scanner.is_loose ? NULL : end;
}

bool json_is_compact_value(struct bytes text)
{
    return end_of_compact(text) == text.data + text.size;
}

struct bytes json_next_item(struct reader *items)
{
    const char *end = end_of_compact((struct bytes){items->at, items->left});
    struct bytes item = read_bytes(items, end ? (size_t)(end - items->at) : 0);
    read_byte(items);
    return item;
}

struct bytes json_trim(struct bytes payload)
{
    const char *start = payload.data;
    const char *end = start + payload.size;
    if (payload.size >= 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0) {
        start += 3;
    }
    while (start < end && is_space(*start)) {
        start++;
    }
    while (start < end && (end[-1] == '\0' || is_space(end[-1]))) {
        end--;
    }
    return bytes_between(start, end);
}
