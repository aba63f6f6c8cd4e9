/* What threads hand to each other. Whoever holds a message owns it. */
#pragma once

#include "base/buffer.h"

struct message {
    struct message *next;
    int kind; /* the two ends agree on the meaning of these three */
    int tag;
    uint64_t number;
    struct buffer body;
};

/* NULL when out of memory. */
struct message *message_new(int kind, int tag, uint64_t number);

/* Frees one message, not those after it. Takes NULL. */
void message_free(struct message *message);
void message_free_all(struct message *first);
