/* A few rooms' lives, with every fold, for tests that interrupt them at each step. */
#pragma once

#include "unit/core_script.h"

extern const char STORY_OPTIONS[];
extern const size_t STORY_STEPS;

/* Takes one step on `core`. False if it is an update, and was refused. */
bool story_take(size_t index);
void story_take_steps(size_t first, size_t end);

/* Starts a core that keeps records, and takes the first steps. */
void story_start(size_t steps);

/* The rooms' states, one a line. The caller frees the text. */
char *story_states(void);
void assert_story_states(const char *expected);

/* Requires that each room's last frame is its state. */
void assert_story_is_sent(void);

/* Every unsaved room, as rooms_save_next lists them. The caller frees the buffer. */
struct buffer story_save(void);
