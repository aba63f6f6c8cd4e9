/* A borrowed run of bytes, not NUL-terminated. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const char *data;
    size_t size;
};

static inline struct bytes bytes_of(const char *text)
{
    return (struct bytes){text, strlen(text)};
}

static inline struct bytes bytes_between(const char *start, const char *end)
{
    return (struct bytes){start, (size_t)(end - start)};
}

/* memcpy for what is mostly a key or a number, where the call would cost more than the copy.
 * Returns the end. */
static inline char *bytes_copy(char *to, struct bytes from)
{
    if (from.size > 16) {
        memcpy(to, from.data, from.size);
    } else if (from.size >= 4) {
        /* Four overlapping words cover any size from 4 to 16 without a branch. */
        size_t last = from.size - 4;
        size_t inner = from.size >= 8 ? 4 : 0;
        memcpy(to, from.data, 4);
        memcpy(to + inner, from.data + inner, 4);
        memcpy(to + last - inner, from.data + last - inner, 4);
        memcpy(to + last, from.data + last, 4);
    } else if (from.size) {
        to[0] = from.data[0];
        to[from.size / 2] = from.data[from.size / 2];
        to[from.size - 1] = from.data[from.size - 1];
    }
    return to + from.size;
}

static inline uint32_t bytes_differ_at(struct bytes a, struct bytes b, size_t offset)
{
    uint32_t words[2];
    memcpy(&words[0], a.data + offset, 4);
    memcpy(&words[1], b.data + offset, 4);
    return words[0] ^ words[1];
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    if (a.size != b.size) {
        return false;
    }
    if (a.size > 16) {
        return memcmp(a.data, b.data, a.size) == 0;
    }
    if (a.size < 4) {
        return a.size == 0 || (a.data[0] == b.data[0] && a.data[a.size / 2] == b.data[a.size / 2] &&
                               a.data[a.size - 1] == b.data[a.size - 1]);
    }
    size_t last = a.size - 4;
    size_t inner = a.size >= 8 ? 4 : 0;
    return !(bytes_differ_at(a, b, 0) | bytes_differ_at(a, b, inner) |
             bytes_differ_at(a, b, last - inner) | bytes_differ_at(a, b, last));
}

static inline int bytes_compare(struct bytes a, struct bytes b)
{
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}
