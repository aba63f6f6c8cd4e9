/* A growing byte buffer, and the reader for what it writes. One thread at a time.
 *
 * Failure is sticky on both sides, so a caller writes or reads a whole record and then looks at
 * `failed` once. A zeroed buffer is empty and ready.
 */
#pragma once

#include "base/bytes.h"

#include <endian.h>
#include <stdint.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Frees the bytes and leaves the buffer empty. */
void buffer_free(struct buffer *buffer);
bool buffer_grow(struct buffer *buffer, size_t extra);
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Makes room for `extra` more bytes. */
static inline bool buffer_reserve(struct buffer *buffer, size_t extra)
{
    return buffer->capacity - buffer->size > extra || buffer_grow(buffer, extra);
}

/* Cuts the buffer back to `size` bytes and forgets a failure. */
static inline void buffer_rewind(struct buffer *buffer, size_t size)
{
    buffer->size = size;
    buffer->failed = false;
}

/* Valid until the next write. */
static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data, buffer->size};
}

static inline void buffer_put(struct buffer *buffer, struct bytes bytes)
{
    if (bytes.size && buffer_reserve(buffer, bytes.size)) {
        bytes_copy(buffer->data + buffer->size, bytes);
        buffer->size += bytes.size;
    }
}

static inline void buffer_put_byte(struct buffer *buffer, unsigned byte)
{
    if (buffer_reserve(buffer, 1)) {
        buffer->data[buffer->size++] = (char)byte;
    }
}

/* Eight bytes, little-endian. */
static inline void buffer_put_u64(struct buffer *buffer, uint64_t number)
{
    number = htole64(number);
    buffer_put(buffer, (struct bytes){(const char *)&number, sizeof number});
}

#define VARINT_MAX 10

/* LEB128, into room for VARINT_MAX bytes. Returns the end. */
static inline char *varint_write(char *to, uint64_t number)
{
    for (; number > 0x7f; number >>= 7) {
        *to++ = (char)(number | 0x80);
    }
    *to++ = (char)number;
    return to;
}

/* A varint size, then the bytes. */
static inline char *varint_write_sized(char *to, struct bytes bytes)
{
    return bytes_copy(varint_write(to, bytes.size), bytes);
}

static inline void buffer_put_varint(struct buffer *buffer, uint64_t number)
{
    if (buffer_reserve(buffer, VARINT_MAX)) {
        buffer->size = (size_t)(varint_write(buffer->data + buffer->size, number) - buffer->data);
    }
}

static inline void buffer_put_sized(struct buffer *buffer, struct bytes bytes)
{
    if (buffer_reserve(buffer, VARINT_MAX + bytes.size)) {
        char *end = varint_write_sized(buffer->data + buffer->size, bytes);
        buffer->size = (size_t)(end - buffer->data);
    }
}

/* Reading past the end sets `failed` and gives zeroes and empty runs. */
struct reader {
    const char *at;
    size_t left;
    bool failed;
};

static inline struct reader reader_of(struct bytes bytes)
{
    return (struct reader){bytes.data, bytes.size, false};
}

__attribute__((always_inline)) static inline struct bytes read_bytes(struct reader *reader,
                                                                     uint64_t size)
{
    if (size == 0 || size > reader->left) {
        if (size) {
            *reader = (struct reader){reader->at, 0, true};
        }
        return (struct bytes){"", 0};
    }
    struct bytes bytes = {reader->at, (size_t)size};
    reader->at += size;
    reader->left -= (size_t)size;
    return bytes;
}

static inline unsigned read_byte(struct reader *reader)
{
    if (reader->left == 0) {
        reader->failed = true;
        return 0;
    }
    reader->left--;
    return (unsigned char)*reader->at++;
}

static inline uint64_t read_u64(struct reader *reader)
{
    uint64_t number = 0;
    struct bytes bytes = read_bytes(reader, sizeof number);
    if (bytes.size) {
        memcpy(&number, bytes.data, sizeof number);
    }
    return le64toh(number);
}

__attribute__((always_inline)) static inline uint64_t read_varint(struct reader *reader)
{
    if (reader->left && (unsigned char)*reader->at < 0x80) {
        return read_byte(reader);
    }
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        unsigned byte = read_byte(reader);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return number;
        }
    }
    *reader = (struct reader){reader->at, 0, true};
    return 0;
}

__attribute__((always_inline)) static inline struct bytes read_sized(struct reader *reader)
{
    return read_bytes(reader, read_varint(reader));
}

static inline struct bytes read_rest(struct reader *reader)
{
    return read_bytes(reader, reader->left);
}
