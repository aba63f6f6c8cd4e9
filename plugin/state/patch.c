#include "state/patch.h"

#include "state/change.h"
#include "json/grammar.h"

enum {
    SHORT_PIECE = 16
};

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

static const char *put_members(struct scanner *restrict scanner, const char *at, unsigned depth,
                               unsigned options);

/* Finishes the entry that has its `tag` and key written. */
HOT const char *put_value(struct scanner *scanner, const char *at, char *tag, unsigned depth,
                          unsigned options)
{
    int first = peek(scanner, at);
    *tag = ENTRY_PRESENT | ENTRY_CLEARED | ENTRY_VALUE;
    if (first == '{') {
        *tag = ENTRY_PRESENT | ENTRY_OBJECT | ENTRY_CHILDREN;
        return put_members(scanner, at, depth, options);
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
    unsigned keeping = depth ? PATCH_KEEP_NULLS | PATCH_OVERWRITE : PATCH_KEEP_NULLS;
    if (value.data != json_null.data) {
        scanner->to = write_piece(scanner, scanner->to, value);
    } else if (options & keeping) {
        scanner->to = varint_write_sized(scanner->to, json_null);
    } else {
        *tag = ENTRY_PRESENT | ENTRY_CLEARED;
    }
    return at;
}

static const char *put_members(struct scanner *restrict scanner, const char *at, unsigned depth,
                               unsigned options)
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
        at = put_value(scanner, at, tag, depth + 1, options);
        at = at ? scan_separator(scanner, at, '}', &more) : NULL;
    }
    *scanner->to++ = ENTRY_END;
    return at;
}

bool patch_put_entry(struct buffer *out, struct bytes key, struct bytes text, unsigned options,
                     struct json_error *error)
{
    struct scanner scanner = {.error = error};
    if (!scanner_begin(&scanner, out, text, key.size + SHORT_PIECE)) {
        return false;
    }
    char *tag = scanner.to;
    scanner.to = varint_write_sized(tag + 1, key);
    const char *at = put_value(&scanner, text.data, tag, 0, options);
    if (options & PATCH_OVERWRITE) {
        *tag |= ENTRY_CLEARED;
    }
    return scanner_finish(&scanner, at, out);
}
