#include "base/message.h"

#include <stdlib.h>

struct message *message_new(int kind, int tag, uint64_t number)
{
    struct message *message = malloc(sizeof *message);
    if (message) {
        *message = (struct message){.kind = kind, .tag = tag, .number = number};
    }
    return message;
}

void message_free(struct message *message)
{
    if (message) {
        buffer_free(&message->body);
        free(message);
    }
}

void message_free_all(struct message *first)
{
    while (first) {
        struct message *next = first->next;
        message_free(first);
        first = next;
    }
}
