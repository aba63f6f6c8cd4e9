/* States of many pages, against the model: however they grow and shrink, and in whichever order
 * their changes are joined. */
#include "base/checksum.h"
#include "base/memory.h"
#include "state/encode.h"
#include "state/patch.h"
#include "state/render.h"
#include "state/total.h"
#include "state/validate.h"
#include "support/model.h"
#include "unit/core_script.h"
#include "unit/dice.h"
#include "unit/failing_malloc.h"

enum {
    SEEDS = 12,
    CHANGES = 40, /* in a history */
    MEMBERS = 2000,
    PADDING = 400, /* with so many bytes each, MEMBERS fill three levels of pages */
};

static struct joiner joiner = {.combiner.secret = 0x9e3779b97f4a7c15};
static unsigned seed;

#define check(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("seed %u: not %s", seed, #condition);                                         \
        }                                                                                          \
    } while (0)

static void join(struct state *state, struct bytes changes, stamp horizon)
{
    check(state_join(&joiner, state, changes, horizon));
}

/* Appends the patch as a change, merges it into the model if there is one, and empties `text`. */
static void put_patch(struct buffer *out, stamp at, struct buffer *text, json_t **model)
{
    struct json_error error;
    change_put_header(out, (struct change_header){.newest = at});
    check(patch_put_entry(out, bytes_of(""), buffer_bytes(text), 0, &error));
    if (model) {
        json_t *patch = model_load(buffer_bytes(text));
        *model = model_merge(*model, patch, false);
        json_decref(patch);
    }
    buffer_free(text);
}

/* Returns the levels of pages under the run, which must be the same for all its nodes. */
static size_t levels_of(struct bytes run)
{
    size_t levels = 0;
    check(run_link_count(run) <= PAGE_LINKS);
    for (size_t i = 0; i < run_link_count(run); i++) {
        size_t below = 1 + levels_of(page_run(run_link(run, i)));
        check(i == 0 || below == levels);
        levels = below;
    }
    return levels;
}

/* Every node is in order, and a search finds it. Returns how many there are, at all depths. */
static size_t check_children(const struct node *parent)
{
    size_t count = 0;
    struct bytes before = {0};
    struct cursor cursor;
    levels_of(parent->children);
    cursor_open(&cursor, parent->children);
    for (struct node node, found; cursor_next(&cursor, &node); before = node.entry.key) {
        check(count == 0 || bytes_compare(before, node.entry.key) < 0);
        check(node_find(parent, node.entry.key, &found));
        check(found.entry.key.data == node.entry.key.data);
        count += 1 + check_children(&node);
    }
    return count;
}

static void check_state(const struct state *state, const json_t *model)
{
    struct buffer shown = {0};
    struct node top = state_top(state);
    state_render(state, SIZE_MAX, &shown);
    check(model_matches(model, buffer_bytes(&shown)));
    check(state_summary(state)->kinds || state_size(state) == shown.size);
    check(state_summary(state)->nodes == 1 + check_children(&top));
    buffer_free(&shown);
}

/* Of what it shows, its size and every stamp. */
static uint64_t digest_of(const struct state *state)
{
    struct buffer forms = {0};
    state_render(state, SIZE_MAX, &forms);
    state_encode(state, &(struct encoding){0}, &forms);
    uint64_t digest = checksum(buffer_bytes(&forms), state_size(state));
    buffer_free(&forms);
    return digest;
}

enum order {
    RISING,
    FALLING,
    SCATTERED,
    INWARDS,
    ORDERS
};

static size_t nth(enum order order, size_t i)
{
    size_t places[] = {i, MEMBERS - 1 - i, i * 773 % MEMBERS, i % 2 ? MEMBERS - 1 - i / 2 : i / 2};
    return places[order];
}

/* Sets or deletes the members from the nth to before the `end`th, some at a time. */
static void sweep(struct state *state, json_t **model, enum order order, size_t i, size_t end,
                  bool deletes)
{
    while (i < end) {
        struct buffer text = {0};
        struct buffer change = {0};
        for (size_t left = 1 + roll(roll(20) ? 6 : 300); left > 0 && i < end; left--) {
            buffer_printf(&text, "%c\"%04zu\":", text.size ? ',' : '{', nth(order, i++));
            buffer_printf(&text, deletes ? "null" : "\"%*s\"", PADDING, "");
        }
        buffer_put_byte(&text, '}');
        put_patch(&change, state->header.newest + 10, &text, model);
        join(state, buffer_bytes(&change), DROP_TOMBSTONES);
        buffer_free(&change);
    }
    check_state(state, *model);
}

TEST(a_tree_gains_and_loses_three_levels_in_every_order)
{
    for (seed = 0; seed < ORDERS * ORDERS; seed++) {
        struct state tree = {0};
        json_t *model = NULL;
        dice_seed(seed);
        sweep(&tree, &model, seed % ORDERS, 0, MEMBERS, false);
        check(levels_of(state_top(&tree).children) == 3);
        check(memory_used() < state_size(&tree) * 5 / 4);
        sweep(&tree, &model, seed / ORDERS, 0, MEMBERS - 100, true);
        sweep(&tree, &model, seed / ORDERS, MEMBERS - 100, MEMBERS - 1, true);
        check(levels_of(state_top(&tree).children) == 0 && memory_used() < PAGE_BYTES);
        state_clear(&tree);
        json_decref(model);
    }
}

TEST(a_write_to_a_large_state_and_its_difference_cost_a_few_pages)
{
    struct state tree = {0};
    json_t *model = NULL;
    dice_seed(seed = 0);
    sweep(&tree, &model, SCATTERED, 0, MEMBERS, false);
    struct state before = state_copy(&tree);
    size_t used = memory_used();
    sweep(&tree, &model, RISING, MEMBERS / 2, MEMBERS / 2 + 1, false);
    assert_in_range(memory_used() - used, PADDING, 3 * PAGE_BYTES);

    struct buffer difference = {0};
    check(state_encode(&tree, &(struct encoding){.known = &before}, &difference));
    assert_in_range(difference.size, PADDING, PADDING + 40);
    buffer_free(&difference);
    state_clear(&before);
    state_clear(&tree);
    json_decref(model);
}

/* Of any size up to some pages, and mostly a stretch of neighbours. A few members are such objects
 * themselves, and a few keys and values are larger than a page. */
static void put_object(struct buffer *out, unsigned depth)
{
    size_t deletions = roll(3) * 4;
    size_t step = roll(3) ? 1 : 1 + roll(50);
    size_t number = roll(600);
    buffer_put_byte(out, '{');
    for (size_t left = roll(roll(3) ? 12 : 300); left > 0; left--, number += step) {
        int padding = number % 97 == 0 ? 2 * PAGE_BYTES : number % 5 == 0 ? 200 : 0;
        buffer_printf(out, "\"%03zu%*s\":", number % 600, padding, number % 7 ? "" : "\\u0001\\\"");
        if (roll(10) < deletions) {
            buffer_put(out, bytes_of("null"));
        } else if (roll(8) == 0) {
            buffer_printf(out, "\"%*s\"", (int)roll(roll(4) ? PAGE_BYTES : 4 * PAGE_BYTES), "");
        } else {
            dice_put_value(out, 1, false);
        }
        buffer_put_byte(out, ',');
    }
    buffer_printf(out, "\"%s\":", PICK("", "300 nested", "nested"));
    if (depth && roll(12)) {
        put_object(out, depth - 1);
    } else {
        buffer_put(out, bytes_of(PICK("null", "1", "{}")));
    }
    buffer_put_byte(out, '}');
}

struct history {
    struct buffer changes[CHANGES];
    struct state states[CHANGES]; /* after each change, so they share pages */
    struct state *last;
    json_t *model;
};

static stamp stamp_of(size_t change)
{
    return 10 * (stamp)(change + 1);
}

static void make_history(struct history *history)
{
    *history = (struct history){.last = &history->states[CHANGES - 1]};
    dice_seed(seed);
    for (size_t i = 0; i < CHANGES; i++) {
        struct buffer text = {0};
        put_object(&text, 2);
        put_patch(&history->changes[i], stamp_of(i), &text, &history->model);
        history->states[i] = state_copy(&history->states[i ? i - 1 : 0]);
        join(&history->states[i], buffer_bytes(&history->changes[i]), KEEP_TOMBSTONES);
    }
}

static void check_histories(void (*check_history)(struct history *history), unsigned seeds)
{
    for (seed = 0; seed < seeds; seed++) {
        struct history history;
        make_history(&history);
        check_history(&history);
        for (size_t i = 0; i < CHANGES; i++) {
            buffer_free(&history.changes[i]);
            state_clear(&history.states[i]);
        }
        json_decref(history.model);
        check(memory_used() == 0);
    }
}

/* Joins all the changes, shuffled, some twice, and several at a time. */
static void join_shuffled(struct state *state, const struct buffer *changes, size_t count)
{
    size_t *order = calloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++) {
        size_t other = roll(i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    struct buffer batch = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_put(&batch, buffer_bytes(&changes[order[i]]));
        buffer_put(&batch, roll(4) ? bytes_of("") : buffer_bytes(&changes[roll(count)]));
        if (roll(2) || i + 1 == count) {
            join(state, buffer_bytes(&batch), KEEP_TOMBSTONES);
            buffer_free(&batch);
        }
    }
    free(order);
}

static void check_any_order(struct history *history)
{
    check(levels_of(state_top(history->last).children) >= 2);
    check_state(history->last, history->model);
    for (int round = 0; round < 3; round++) {
        struct state shuffled = {0};
        join_shuffled(&shuffled, history->changes, CHANGES);
        check(digest_of(&shuffled) == digest_of(history->last));
        check(!state_exceeds(&shuffled, history->last) && !state_exceeds(history->last, &shuffled));
        state_clear(&shuffled);
    }
}

TEST(large_patches_give_the_models_state_in_any_order)
{
    check_histories(check_any_order, SEEDS);
}

static void check_copies(struct history *history)
{
    struct state alone = {0};
    for (size_t i = 0; i < CHANGES; i++) {
        join(&alone, buffer_bytes(&history->changes[i]), KEEP_TOMBSTONES);
        check(digest_of(&alone) == digest_of(&history->states[i]));
        state_clear(&history->states[roll(i + 1)]);
    }
    state_clear(&alone);
}

TEST(a_copy_stays_as_it_was_while_others_are_written_and_freed)
{
    check_histories(check_copies, SEEDS / 2);
}

static struct state rebuilt(const struct state *state)
{
    struct buffer change = {0};
    struct state copy = {0};
    state_encode(state, &(struct encoding){0}, &change);
    check(change_is_valid(buffer_bytes(&change)));
    join(&copy, buffer_bytes(&change), KEEP_TOMBSTONES);
    buffer_free(&change);
    return copy;
}

/* Pages that the two share must not show in the difference, and it must lack nothing. */
static void check_difference(const struct state *ours, const struct state *known)
{
    struct state unshared = rebuilt(known);
    struct buffer differences[2] = {0};
    bool differs = state_encode(ours, &(struct encoding){.known = known}, &differences[0]);
    state_encode(ours, &(struct encoding){.known = &unshared}, &differences[1]);
    check(bytes_equal(buffer_bytes(&differences[0]), buffer_bytes(&differences[1])));
    check(state_exceeds(ours, known) == differs);

    struct state patched = state_copy(known);
    join(&patched, buffer_bytes(&differences[0]), KEEP_TOMBSTONES);
    buffer_rewind(&differences[1], 0);
    state_encode(ours, &(struct encoding){0}, &differences[1]);
    join(&unshared, buffer_bytes(&differences[1]), KEEP_TOMBSTONES);
    check(digest_of(&patched) == digest_of(&unshared));
    state_clear(&patched);
    state_clear(&unshared);
    buffer_free(&differences[0]);
    buffer_free(&differences[1]);
}

static void check_differences(struct history *history)
{
    for (int round = 0; round < 10; round++) {
        size_t fork = roll(CHANGES - 3);
        struct state branch = state_copy(&history->states[fork]);
        join(&branch, buffer_bytes(&history->changes[roll(CHANGES)]), KEEP_TOMBSTONES);
        check_difference(&branch, &history->states[fork + roll(4)]);
        check_difference(&history->states[fork + roll(4)], &branch);
        state_clear(&branch);
    }
}

TEST(a_difference_is_the_same_whether_or_not_the_states_share_pages)
{
    check_histories(check_differences, SEEDS);
}

static size_t count_tombstones(const struct node *node, stamp since)
{
    const struct entry *entry = &node->entry;
    size_t count = !node_shows(node) && !entry->has_children && entry->cleared >= since;
    struct cursor cursor;
    cursor_open(&cursor, node->children);
    for (struct node child; cursor_next(&cursor, &child);) {
        count += count_tombstones(&child, since);
    }
    return count;
}

static void check_purges(struct history *history)
{
    struct node top = state_top(history->last);
    struct state purged = state_copy(history->last);
    check(count_tombstones(&top, 0) > 0);
    for (size_t i = 0; i <= CHANGES; i += CHANGES / 4) {
        join(&purged, bytes_of(""), stamp_of(i));
        check(state_summary(&purged)->tombstones == count_tombstones(&top, stamp_of(i)));
        check_state(&purged, history->model);
    }
    struct state lone = {0};
    for (size_t i = 0; i < CHANGES; i++) {
        join(&lone, buffer_bytes(&history->changes[i]), DROP_TOMBSTONES);
    }
    check_state(&lone, history->model);
    check(state_summary(&lone)->tombstones == 0);
    state_clear(&lone);
    state_clear(&purged);
}

TEST(a_purge_drops_just_the_tombstones_before_its_horizon)
{
    check_histories(check_purges, SEEDS / 2);
}

/* Each try has a new joiner, so that its scratch space can fail too. */
static void check_failing_join(const struct state *before, struct bytes changes)
{
    struct state expected = state_copy(before);
    join(&expected, changes, KEEP_TOMBSTONES);
    size_t used = memory_used();
    bool failed = true;
    for (long successes = 0; failed; successes++) {
        struct state state = state_copy(before);
        struct joiner fresh = {0};
        failing_malloc_arm(successes);
        bool is_joined = state_join(&fresh, &state, changes, KEEP_TOMBSTONES);
        failed = failing_malloc_disarm();
        check(is_joined ? digest_of(&state) == digest_of(&expected)
                        : failed && state.root == before->root &&
                              state.header.newest == before->header.newest);
        state_clear(&state);
        joiner_fini(&fresh);
        check(memory_used() == used);
    }
    state_clear(&expected);
}

static void check_failing_joins(struct history *history)
{
    size_t i = roll(CHANGES - 2);
    uint64_t digest = digest_of(&history->states[i]);
    struct buffer text = {0};
    struct buffer *changes = &history->changes[i + 1];
    buffer_put(changes, buffer_bytes(&history->changes[i + 2]));
    buffer_put(&text, bytes_of("{\"nested\":{\"a\":1},\"nested\":null}"));
    put_patch(changes, stamp_of(CHANGES), &text, NULL);
    check_failing_join(&history->states[i], buffer_bytes(changes));
    check(digest_of(&history->states[i]) == digest);
}

TEST(a_join_without_memory_leaves_no_trace)
{
    check_histories(check_failing_joins, SEEDS / 2);
}

enum {
    NODES = 300,
    RUNS = 3,
    SHARES = NODES * RUNS,
};

/* The share of one run of a node in /n. A run that takes over has the earlier ones' amounts. */
static void put_share(struct buffer *out, enum share_kind kind, size_t node, size_t run)
{
    stamp at = stamp_of(run * NODES + node);
    bool takes_over = node % 2 && run > 0;
    uint64_t amount = takes_over ? run + 1 : 1;
    struct buffer value = {0};
    if (kind == SHARE_TOTAL) {
        span_put(&value, (struct span){0, decimal_of(amount)});
    } else {
        buffer_put_varint(&value, amount);
    }
    char key[SHARE_KEY_SIZE];
    struct share_id id = {at, (uint64_t)node << 32 | run, kind};
    struct entry entries[] = {{.object_at = 1, .has_children = true},
                              {.key = bytes_of("n"), .has_children = true},
                              {.key = share_key(id, key),
                               .value = buffer_bytes(&value),
                               .value_at = at,
                               .cleared = takes_over ? at : 0}};
    change_put_header(out, (struct change_header){.newest = at});
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        change_put_entry(out, at, &entries[i]);
    }
    change_put_end(out);
    change_put_end(out);
    check(change_is_valid(buffer_bytes(out)));
    buffer_free(&value);
}

static void check_shows(const struct state *state, const char *expected)
{
    json_t *model = model_load(quoted("%s", expected));
    check_state(state, model);
    json_decref(model);
}

static void check_shares(enum share_kind kind)
{
    struct buffer changes[SHARES] = {0};
    struct buffer all = {0};
    for (size_t i = 0; i < SHARES; i++) {
        put_share(&changes[i], kind, i % NODES, i / NODES);
        buffer_put(&all, buffer_bytes(&changes[i]));
    }
    struct state first = {0};
    join(&first, buffer_bytes(&changes[1]), KEEP_TOMBSTONES);
    check_failing_join(&first, buffer_bytes(&all));

    struct state total = state_copy(&first);
    join(&total, buffer_bytes(&all), KEEP_TOMBSTONES);
    check_shows(&total, "{'n':900}");
    struct node member = state_top(&total);
    check(node_find(&member, bytes_of("n"), &member) && levels_of(member.children) > 0);
    check(run_summary(member.children).shares == NODES / 2 * (RUNS + 1));
    check_difference(&total, &first);
    for (size_t i = 0; i < SHARES; i += 20) {
        join(&first, buffer_bytes(&changes[i * 7 % SHARES]), KEEP_TOMBSTONES);
    }
    join(&first, buffer_bytes(&all), KEEP_TOMBSTONES);
    check(digest_of(&first) == digest_of(&total));

    /* An object deletes the shares up to its stamp: here all but the last runs'. */
    struct buffer text = {0};
    buffer_put(&text, bytes_of("{\"n\":{}}"));
    buffer_rewind(&all, 0);
    put_patch(&all, stamp_of(SHARES - NODES) - 1, &text, NULL);
    join(&total, buffer_bytes(&all), KEEP_TOMBSTONES);
    check_shows(&total, "{'n':600}");

    for (size_t i = 0; i < SHARES; i++) {
        buffer_free(&changes[i]);
    }
    buffer_free(&all);
    state_clear(&first);
    state_clear(&total);
}

TEST(shares_on_many_pages_add_up_are_taken_over_and_are_deleted)
{
    check_shares(SHARE_TOTAL);
    check_shares(SHARE_HEADCOUNT);
}

static void check_room(const json_t *model)
{
    core_state(core, "all");
    check_state(&rooms_find(core->rooms, bytes_of("all"))->state, model);
}

TEST(a_long_list_keeps_just_its_newest_items)
{
    start("state_topic all\ncreate true\nroom in\nfield /list\nfold recent\nkeep 1000\n"
          "max_update 8K\n");
    json_t *model = json_pack("{s[]}", "list");
    json_t *list = json_object_get(model, "list");
    dice_seed(seed = 0);
    for (int i = 1; i <= 4000; i++) {
        struct bytes item = quoted("'%*d'", (int)roll(roll(50) ? 300 : 3 * PAGE_BYTES), i);
        assert_true(core_publish(core, (struct publish){"in", item, .at_qos_0 = roll(40)}));
        json_array_append_new(list, model_load(item));
        if (i > 1000) {
            json_array_remove(list, 0);
        }
        if (i % 250 < 2) {
            check_room(model);
        }
    }
    json_decref(model);
}

/* With peers the deleted children stay as tombstones, on pages before and after `_value`. */
TEST(an_own_value_shows_plain_once_pages_of_children_are_gone)
{
    static const char *const FOLDS[] = {"last", "recent\nkeep 1"};
    for (size_t i = 0; i < COUNT_OF(FOLDS); i++) {
        core_free(core);
        core = core_new_peer(quoted("state_topic all\ncreate true\nroom in/#\nfield /{1}\nfold %s\n"
                                    "room out/+\nfield /a/{1}\n",
                                    FOLDS[i])
                                 .data,
                             1, CORE_EPOCH);
        const char *own = i ? "[7]" : "7";
        accepted("in/a", "7");
        for (int child = 0; child < 1000; child++) {
            accepted(quoted("out/%c%d", "Az"[child % 2], child).data, "1");
        }
        for (int child = 0; child < 999; child++) {
            accepted(quoted("out/%c%d", "Az"[child % 2], child).data, "");
        }
        const struct state *tree = &rooms_find(core->rooms, bytes_of("all"))->state;
        check_shows(tree, quoted("{'a':{'_value':%s,'z999':1}}", own).data);
        accepted("out/z999", "");
        check_shows(tree, quoted("{'a':%s}", own).data);
        assert_int_equal(state_summary(tree)->tombstones, 1000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(a_tree_gains_and_loses_three_levels_in_every_order),
        core_test(a_write_to_a_large_state_and_its_difference_cost_a_few_pages),
        core_test(large_patches_give_the_models_state_in_any_order),
        core_test(a_copy_stays_as_it_was_while_others_are_written_and_freed),
        core_test(a_difference_is_the_same_whether_or_not_the_states_share_pages),
        core_test(a_purge_drops_just_the_tombstones_before_its_horizon),
        core_test(a_join_without_memory_leaves_no_trace),
        core_test(shares_on_many_pages_add_up_are_taken_over_and_are_deleted),
        core_test(a_long_list_keeps_just_its_newest_items),
        core_test(an_own_value_shows_plain_once_pages_of_children_are_gone),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    joiner_fini(&joiner);
    return failures;
}
