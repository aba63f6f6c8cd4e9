/* Any payloads give what the jansson model gives, and the sizes that the limits go by are right.
 *
 * The input is payloads with a form feed between them. If it starts with one, nulls are kept. If it
 * ends with one, the room is first filled with two levels of pages. */
#include "unit/merge_trial.h"

#include <assert.h>
#include <err.h>
#include <stdlib.h>

static void check(const char *fault)
{
    if (fault) {
        errx(1, "%s", fault);
    }
}

/* Its keys are single characters, so that the input's own often meet them. */
static void put_large_object(struct buffer *out, const char *keys, bool nests)
{
    for (const char *key = keys; *key; key++) {
        buffer_printf(out, "%c\"%c\":", key == keys ? '{' : ',', *key);
        if (nests && *key == 'a') {
            put_large_object(out, "abcdef", false);
        } else {
            buffer_printf(out, "\"%*s\"", *key % 3 ? 40 : PAGE_BYTES, "");
        }
    }
    buffer_put_byte(out, '}');
}

static void fill(struct merge_trial *trial)
{
    struct buffer object = {0};
    put_large_object(&object, "0123456789ABCDEFGHIJKLabcdefghijklmnopqrstuvwxyz", true);
    check(merge_trial_update(trial, buffer_bytes(&object)));
    buffer_free(&object);
    struct node top = state_top(&rooms_find(trial->core->rooms, bytes_of("room/a"))->state);
    assert(run_link_count(top.children) && run_link_count(page_run(run_link(top.children, 0))));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct merge_trial trial = merge_trial_begin(size && data[0] == '\f');
    if (size && data[size - 1] == '\f') {
        fill(&trial);
    }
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
