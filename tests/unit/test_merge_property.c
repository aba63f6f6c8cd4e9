/* Seeded updates, some of them garbled, give what the model gives. */
#include "unit/core_script.h"
#include "unit/dice.h"
#include "unit/merge_trial.h"

/* Many keys that come and go, at two depths. */
static void make_wide_payload(struct buffer *payload)
{
    bool is_nested = roll(2);
    buffer_rewind(payload, 0);
    buffer_printf(payload, "%s{", is_nested ? "{\"a\":" : "");
    for (size_t left = 1 + roll(40); left > 0; left--) {
        buffer_printf(payload, "\"%s%zu\":", PICK("", "temperature_"), roll(60));
        dice_put_value(payload, 0, false);
        buffer_put_byte(payload, left > 1 ? ',' : '}');
    }
    buffer_printf(payload, "%s", !is_nested ? "" : PICK("}", "}", "}", "}", "}", ",\"a\":1}"));
}

static void make_payload(struct buffer *payload)
{
    if (payload->size && roll(4) == 0) {
        /* As most devices do: the same keys again, with other numbers. */
        for (char *at = payload->data + 1; at < payload->data + payload->size; at++) {
            *at = (char)(at[-1] == ':' && *at > '0' && *at < '9' ? *at + 1 : *at);
        }
        return;
    }
    buffer_rewind(payload, 0);
    dice_put_object(payload, 3, true);
    switch (roll(16)) {
    case 0:
        payload->size = roll(2) ? roll(payload->size) : 0;
        break;
    case 1:
        payload->data[roll(payload->size)] = (char)roll(256);
        break;
    case 2:
        payload->data[roll(payload->size)] = *PICK("{", "}", "[", "]", ",", ":", "\"", "\\", "0");
        break;
    default:
        break;
    }
}

static void check_seeds(unsigned seeds, void (*make)(struct buffer *payload))
{
    struct buffer payload = {0};
    for (unsigned seed = 0; seed < seeds; seed++) {
        dice_seed(seed);
        struct merge_trial trial = merge_trial_begin(seed % 4 == 0);
        for (int i = 0; i < 40; i++) {
            make(&payload);
            const char *fault = merge_trial_update(&trial, buffer_bytes(&payload));
            if (fault) {
                fail_msg("seed %u, update %.*s: %s", seed, (int)payload.size, payload.data, fault);
            }
        }
        const char *fault = merge_trial_end(&trial);
        if (fault) {
            fail_msg("seed %u: %s", seed, fault);
        }
    }
    buffer_free(&payload);
}

TEST(merging_agrees_with_the_model)
{
    check_seeds(300, make_payload);
}

TEST(merging_into_wide_objects_agrees_with_the_model)
{
    check_seeds(40, make_wide_payload);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(merging_agrees_with_the_model),
        core_test(merging_into_wide_objects_agrees_with_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
