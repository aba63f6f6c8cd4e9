#include "json/scan.h"

#include "json/grammar.h"

const struct bytes json_null = {"null", 4};

HOT void emit(struct scanner *scanner, bool copies, struct bytes bytes)
{
    if (copies) {
        scanner->to = bytes_copy(scanner->to, bytes);
    }
}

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

const char *copy_value(struct scanner *scanner, const char *at, unsigned depth)
{
    return scan_value(scanner, at, depth, true);
}

static const char *pass_value(struct scanner *scanner, const char *at, unsigned depth)
{
    return scan_value(scanner, at, depth, false);
}

bool json_put_compact(struct buffer *out, struct bytes text, struct json_error *error)
{
    struct scanner scanner = {.error = error};
    return scanner_begin(&scanner, out, text, 0) &&
           scanner_finish(&scanner, copy_value(&scanner, text.data, 0), out);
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
