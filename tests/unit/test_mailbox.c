#include "base/mailbox.h"
#include "base/thread.h"

#include <poll.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    PRODUCERS = 8,
    MESSAGES_EACH = 20000,
    PATIENCE_MS = 20000,
};

static void count_wake_up(void *count)
{
    ++*(int *)count;
}

static void a_batch_comes_oldest_first_after_one_wake_up(void **state)
{
    (void)state;
    int wake_ups = 0;
    struct mailbox mailbox = {.wake_up = {count_wake_up, &wake_ups}};
    for (int batch = 1; batch <= 3; batch++) {
        assert_null(mailbox_take(&mailbox));
        for (int i = 0; i < batch; i++) {
            mailbox_post(&mailbox, message_new(0, i, 0));
            assert_int_equal(wake_ups, batch);
        }
        struct message *first = mailbox_take(&mailbox);
        int taken = 0;
        for (const struct message *message = first; message; message = message->next) {
            assert_int_equal(message->tag, taken++);
        }
        assert_int_equal(taken, batch);
        message_free_all(first);
    }
}

struct producer {
    pthread_t thread;
    struct mailbox *mailbox;
    int index;
    uint64_t received; /* the consumer's */
};

static void *produce(void *context)
{
    const struct producer *producer = context;
    for (uint64_t number = 0; number < MESSAGES_EACH; number++) {
        mailbox_post(producer->mailbox, message_new(0, producer->index, number));
        if (number % 512 == 0) {
            sched_yield(); /* lets the box run empty, which is when a message could be stranded */
        }
    }
    return NULL;
}

static void ring(void *doorbell)
{
    eventfd_write(*(int *)doorbell, 1);
}

/* The consumer takes only when woken, so a stranded message leaves it waiting. */
static void many_producers_keep_their_order_and_strand_nothing(void **state)
{
    (void)state;
    static int doorbell;
    static struct mailbox mailbox = {.wake_up = {ring, &doorbell}};
    static struct producer producers[PRODUCERS];
    doorbell = eventfd(0, EFD_NONBLOCK);
    for (int i = 0; i < PRODUCERS; i++) {
        producers[i] = (struct producer){.mailbox = &mailbox, .index = i};
        assert_int_equal(thread_start(&producers[i].thread, "producer", produce, &producers[i]), 0);
    }

    uint64_t wake_ups = 0;
    uint64_t batches = 0;
    for (int left = PRODUCERS * MESSAGES_EACH; left > 0; batches++) {
        assert_int_equal(poll(&(struct pollfd){doorbell, POLLIN, 0}, 1, PATIENCE_MS), 1);
        eventfd_t rings = 0;
        eventfd_read(doorbell, &rings);
        wake_ups += rings;
        struct message *first = mailbox_take(&mailbox);
        assert_non_null(first);
        for (const struct message *message = first; message; message = message->next, left--) {
            assert_int_equal(message->number, producers[message->tag].received++);
        }
        message_free_all(first);
    }

    for (int i = 0; i < PRODUCERS; i++) {
        pthread_join(producers[i].thread, NULL);
    }
    assert_int_equal(wake_ups, batches);
    assert_int_equal(eventfd_read(doorbell, &(eventfd_t){0}), -1);
    assert_null(mailbox_take(&mailbox));
    close(doorbell);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_comes_oldest_first_after_one_wake_up),
        cmocka_unit_test(many_producers_keep_their_order_and_strand_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
