/* What every end-to-end test includes: cmocka, joined to the support modules. */
#ifndef E2E_HARNESS_H
#define E2E_HARNESS_H

#include "support/broker.h"
#include "support/child.h"
#include "support/client.h"
#include "support/port.h"
#include "support/scratch.h"
#include "support/text.h"
#include "support/wait.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* An entry of a cmocka table. When the test ends, its clients, brokers, children and texts go,
 * and it fails if a broker did not stop cleanly. TEST=pattern in the environment picks tests. */
#define e2e_test(function) cmocka_unit_test_setup_teardown(function, harness_begin, harness_end)
int harness_begin(void **state);
int harness_end(void **state);

/* Defines a test that has no use for cmocka's state. */
#define E2E_TEST(name) static void name(void **state __attribute__((unused)))

#define assert_contains(whole, piece)                                                              \
    require(text_count(whole, piece) > 0, "%s:%d: no \"%s\" in:\n%s", __FILE__, __LINE__, piece,   \
            whole)

#endif
