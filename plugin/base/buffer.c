#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

bool buffer_grow(struct buffer *buffer, size_t extra)
{
    size_t capacity = buffer->capacity * 2 + 64;
    if (capacity <= buffer->size + extra) {
        capacity = buffer->size + extra + 64;
    }
    /* No block exceeds PTRDIFF_MAX. Beyond it, the sums above could have wrapped. */
    size_t most = (size_t)PTRDIFF_MAX - 64;
    bool can_fit = buffer->capacity < most && extra < most - buffer->size;
    char *data = can_fit ? realloc(buffer->data, capacity) : NULL;
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (buffer_reserve(buffer, size + 1)) {
        va_start(arguments, format);
        vsnprintf(buffer->data + buffer->size, size + 1, format, arguments);
        va_end(arguments);
        buffer->size += size;
    }
}
