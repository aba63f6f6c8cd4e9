/* Drives one link to Redis as the cluster logic would. For the main thread. */
#pragma once

#include "e2e/harness.h"
#include "redis/link.h"
#include "redis/messages.h"
#include "support/redis_server.h"

/* Like e2e_test, and ends the link too. */
#define link_test(function) cmocka_unit_test_setup_teardown(function, harness_begin, driver_end)
int driver_end(void **state);

/* What the link said. A reply's values have a space between two. `body` is a text (text.h). */
struct report {
    int kind, tag;
    uint64_t number;
    const char *body;
};

struct endpoint loopback(int port);

/* driver_open(.server = loopback(port)). Ends the link before it, if any. */
#define driver_open(...) driver_open_with((struct redis_settings){__VA_ARGS__})
void driver_open_with(struct redis_settings settings);
void driver_close(void);

/* Requires link_create to fail, and gives the problem. */
#define driver_refused(...) driver_refused_with((struct redis_settings){__VA_ARGS__})
const char *driver_refused_with(struct redis_settings settings);

/* Holds up the link's thread at its next wake-up call. */
void driver_pause_thread(int milliseconds);

/* A command made of the words up to a NULL. */
struct message *command_new(int kind, int tag, uint64_t number, const char *const *words);

/* Sends on the connection of the last LINK_UP seen, or on another. */
void driver_send(int kind, int tag, const char *const *words);
void driver_send_message(struct message *command);

bool driver_has_report(void);
/* Requires the next report to be of this kind. */
struct report driver_expect(int kind);
/* Passes over failed attempts. */
struct report driver_await_up(void);
/* Requires the next report to be a LINK_DOWN that holds `piece`, and gives its cause. */
const char *driver_expect_down(const char *piece);
/* Sends a command and gives its reply. */
const char *driver_ask(const char *const *words);
