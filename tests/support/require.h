/* How the support modules give up: they never return an error that a test could overlook. */
#ifndef SUPPORT_REQUIRE_H
#define SUPPORT_REQUIRE_H

/* Prints the message and calls the handler, then ends the program with status 1. */
_Noreturn void give_up(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A test framework sets a handler that jumps out of the running test. */
void give_up_through(void (*handler)(void));

#define require(condition, ...) ((condition) ? (void)0 : give_up(__VA_ARGS__))

#endif
