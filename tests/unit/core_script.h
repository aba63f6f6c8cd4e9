/* The words in which tests of one core are written. In every text given here, ' stands for ". */
#pragma once

#include "unit/config_assert.h"
#include "unit/core.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* An entry of a cmocka table. The test fails if the core does not give all its memory back. */
#define core_test(name) cmocka_unit_test_teardown(name, script_end)
int script_end(void **state);

extern struct core *core;

/* Replaces `core`. */
void start(const char *options);
void run_until_ms(nanos milliseconds);

/* The text with " for '. It lasts for the next few calls. */
struct bytes quoted(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* accepted("a/b", "{'x':1}", .retained = true) */
#define PUBLISH(to, text, ...)                                                                     \
    ((struct publish){.topic = (to), .payload = quoted("%s", text), __VA_ARGS__})
#define accepted(...) expect_accepted(PUBLISH(__VA_ARGS__), __FILE__, __LINE__)
void expect_accepted(struct publish publish, const char *file, int line);

/* The cause must contain `cause`. */
#define refused(cause, ...) expect_refused(cause, PUBLISH(__VA_ARGS__), __FILE__, __LINE__)
void expect_refused(const char *cause, struct publish publish, const char *file, int line);

#define assert_state(topic, expected)                                                              \
    assert_string_equal(core_state(core, topic).data, quoted("%s", expected).data)

/* The frames since the last look, each as "MILLISECONDS TOPIC #SEQ PAYLOAD\n". */
#define assert_frames(expected) assert_string_equal(new_frames(), quoted("%s", expected).data)
const char *new_frames(void);
