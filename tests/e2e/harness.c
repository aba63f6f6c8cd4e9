#include "e2e/harness.h"

#include <stdlib.h>

static void fail_test(void)
{
    broker_print_logs();
    fail();
}

__attribute__((constructor)) static void pick_tests(void)
{
    const char *pattern = getenv("TEST");
    if (pattern && *pattern) {
        cmocka_set_test_filter(pattern);
    }
}

int harness_begin(void **state)
{
    (void)state;
    give_up_through(fail_test);
    return 0;
}

int harness_end(void **state)
{
    (void)state;
    client_free_all();
    bool clean = broker_free_all();
    child_kill_all();
    text_free_all();
    return clean ? 0 : -1;
}
