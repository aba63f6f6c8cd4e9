/* Seeded updates, some of them garbled, give what the model gives. */
#include "unit/core_script.h"
#include "unit/dice.h"
#include "unit/merge_trial.h"

static void make_payload(struct buffer *payload)
{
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

TEST(merging_agrees_with_the_model)
{
    struct buffer payload = {0};
    for (unsigned seed = 0; seed < 300; seed++) {
        dice_seed(seed);
        struct merge_trial trial = merge_trial_begin(seed % 4 == 0);
        for (int i = 0; i < 40; i++) {
            make_payload(&payload);
            const char *fault = merge_trial_update(&trial, buffer_bytes(&payload));
            if (fault) {
                fail_msg("seed %u, update %.*s: %s", seed, (int)payload.size, payload.data, fault);
            }
            if (roll(8) == 0) {
                rooms_pack_oldest(trial.core->rooms);
            }
        }
        merge_trial_end(&trial);
    }
    buffer_free(&payload);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(merging_agrees_with_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
