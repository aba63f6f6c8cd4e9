#include "base/mailbox.h"

void mailbox_post(struct mailbox *mailbox, struct message *message)
{
    struct message *before = atomic_load(&mailbox->newest);
    do {
        message->next = before;
    } while (!atomic_compare_exchange_weak(&mailbox->newest, &before, message));
    if (!before) {
        mailbox->wake_up.call(mailbox->wake_up.context);
    }
}

struct message *mailbox_take(struct mailbox *mailbox)
{
    struct message *newest = atomic_exchange(&mailbox->newest, NULL);
    struct message *oldest = NULL;
    while (newest) {
        struct message *before = newest->next;
        newest->next = oldest;
        oldest = newest;
        newest = before;
    }
    return oldest;
}
