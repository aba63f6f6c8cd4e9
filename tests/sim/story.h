/* A simulated cluster of three with stores, for tests that tell an exact order of events. */
#pragma once

#include "sim/world.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum {
    NODES = 3,
    ROOMS = 4
};

extern const char OPTIONS[];
extern struct world *world;

/* Each node's last frame of each room. Rooms are told apart by the digit that ends their topic. */
extern struct sent {
    char payload[200];
    int count;
    nanos at;
} sent[NODES][ROOMS];

/* An entry of a cmocka table. */
#define STORY(name) cmocka_unit_test_setup_teardown(name, story_start, story_finish)
int story_start(void **state);
void story_start_with(const char *options);
int story_finish(void **state);

void publish(int node, const char *topic, const char *payload, nanos then_wait);
void assert_all_sent(int room, const char *payload);
