/* Any payloads give what the jansson model gives, and the sizes that the limits go by are right.
 *
 * The input is payloads with a form feed between them. If it starts with one, nulls are kept. */
#include "unit/merge_trial.h"

#include <err.h>
#include <stdlib.h>

static void check(const char *fault)
{
    if (fault) {
        errx(1, "%s", fault);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct merge_trial trial = merge_trial_begin(size && data[0] == '\f');
    for (struct reader in = reader_of((struct bytes){(const char *)data, size}); in.left;
         read_byte(&in)) {
        const char *end = memchr(in.at, '\f', in.left);
        struct bytes payload = read_bytes(&in, end ? (size_t)(end - in.at) : in.left);
        /* In a block of its own size, so that reading past it is caught. */
        char *copy = memcpy(malloc(payload.size + !payload.size), payload.data, payload.size);
        check(merge_trial_update(&trial, (struct bytes){copy, payload.size}));
        free(copy);
    }
    check(merge_trial_end(&trial));
    return 0;
}
