#include "redis/address.h"

#include <stdlib.h>

#define DIGITS "0123456789"
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_:%" DIGITS

/* `word` must be zeroed. */
static bool copy_word(char *word, size_t capacity, struct bytes bytes, const char *allowed)
{
    if (bytes.size == 0 || bytes.size >= capacity) {
        return false;
    }
    memcpy(word, bytes.data, bytes.size);
    return strspn(word, allowed) == bytes.size;
}

bool address_parse(struct address *address, struct bytes host, struct bytes port)
{
    struct address parsed = {0};
    char digits[6] = "";
    if (!copy_word(parsed.host, sizeof parsed.host, host, HOST_CHARACTERS) ||
        !copy_word(digits, sizeof digits, port, DIGITS)) {
        return false;
    }
    parsed.port = (int)strtol(digits, NULL, 10);
    if (parsed.port == 0 || parsed.port > UINT16_MAX) {
        return false;
    }
    *address = parsed;
    return true;
}
