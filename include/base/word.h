/* Words, such as ON, TOGGLE or ready: how devices spell commands, pulses and births. Any thread. */
#pragma once

#include "base/bytes.h"

#define LONGEST_WORD 32

/* Up to 32 ASCII letters, digits, _ and -, starting with a letter. No <ctype.h>, whose answers
 * follow the broker's locale. */
static inline bool is_word(struct bytes text)
{
    if (text.size == 0 || text.size > LONGEST_WORD) {
        return false;
    }
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        bool is_letter = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
        bool may_follow = (byte >= '0' && byte <= '9') || byte == '_' || byte == '-';
        if (!is_letter && !(i > 0 && may_follow)) {
            return false;
        }
    }
    return true;
}
