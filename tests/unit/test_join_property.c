/* Four brokers take seeded updates. Their changes, joined in any order and any number of times,
 * give the state that the updates give in the order of their stamps. */
#include "room/flush.h"
#include "room/restore.h"
#include "state/encode.h"
#include "state/render.h"
#include "state/validate.h"
#include "support/model.h"
#include "unit/core_script.h"
#include "unit/dice.h"

#define ROOM "all"

/* The first letter of an update's topic is its kind, and further levels are its path below /a. */
#define BLOCKS                                                                                     \
    "state_topic " ROOM "\ninterval 10ms\ncreate true\nroom whole\n"                               \
    "room merge\nfield /a\nroom merge/+\nfield /a/{1}\nroom merge/+/+\nfield /a/{1}/{2}\n"         \
    "room last\nfield /a\nfold last\nroom last/+\nfield /a/{1}\nfold last\n"                       \
    "room last/+/+\nfield /a/{1}/{2}\nfold last\n"                                                 \
    "room presence\nfield /p\nfold presence\n"

/* No one config lets totals and lists meet at a member, but two brokers' configs can. */
static const char TOTALS[] = BLOCKS "room count/#\nfield /a/{1}\nfold count\n"
                                    "room sum/#\nfield /a/{1}\nfold sum\n";
static const char LISTS[] = BLOCKS "room recent/#\nfield /a/{1}\nfold recent\nkeep 3\n";

enum {
    SEEDS = 150,
    BROKERS = 4, /* the odd ones keep lists */
    UPDATES = 40,
};

enum contact {
    IN_STEP, /* each broker hears of each change at once */
    APART,   /* none hears of any */
    PATCHY,  /* they hear of some, late, and their stamps tie */
};

struct history {
    unsigned seed;
    struct core *brokers[BROKERS];
    struct buffer changes[2 * UPDATES];
    size_t count;
    json_t *model;
    unsigned present; /* a bit for each client */
};

#define check(history, condition)                                                                  \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("seed %u: not %s", (history)->seed, #condition);                              \
        }                                                                                          \
    } while (0)

/* What one update makes of the member at its field. Takes over `old`. */
static json_t *fold_in_model(char kind, json_t *old, json_t *value)
{
    json_t *result;
    if (kind == 'm') {
        return model_merge(old, value, false);
    }
    if (kind == 'l') {
        result = json_deep_copy(value);
    } else if (kind == 'r') {
        result = json_is_array(old) ? json_incref(old) : json_array();
        json_array_append(result, value);
        while (json_array_size(result) > 3) {
            json_array_remove(result, 0);
        }
    } else {
        result = json_real(json_number_value(old) + (kind == 'c' ? 1 : json_number_value(value)));
    }
    json_decref(old);
    return result;
}

/* `path` is like "/a/b". A NULL value deletes, and makes no parent. Takes over `parent`. */
static json_t *write_in_model(json_t *parent, const char *path, char kind, json_t *value)
{
    if (!json_is_object(parent)) {
        if (!value) {
            return parent;
        }
        json_decref(parent);
        parent = json_object();
    }
    char key[] = {path[1], '\0'};
    json_t *member = json_incref(json_object_get(parent, key));
    json_object_del(parent, key);
    bool nests = strchr("csr", kind);
    if (path[2]) {
        member = nests && member && !json_is_object(member) ? json_pack("{so}", "_value", member)
                                                            : member;
        member = write_in_model(member, path + 2, kind, value);
    } else if (!value || (json_is_null(value) && kind != 'r')) {
        json_decref(member);
        member = NULL;
    } else if (nests && (!member || json_is_object(member))) {
        member = member ? member : json_object();
        json_t *own = json_incref(json_object_get(member, "_value"));
        json_object_set_new(member, "_value", fold_in_model(kind, own, value));
    } else {
        member = fold_in_model(kind, member, value);
    }
    if (member) {
        json_object_set_new(parent, key, member);
    }
    return parent;
}

static void show_own_values(json_t *object)
{
    const char *key;
    json_t *member;
    json_object_foreach (object, key, member) {
        json_t *own = json_object_size(member) == 1 ? json_object_get(member, "_value") : NULL;
        if (own) {
            json_object_set(object, key, own);
        } else {
            show_own_values(member);
        }
    }
}

static bool shows_as(const json_t *model, struct bytes payload)
{
    json_t *shown = json_deep_copy(model);
    show_own_values(shown);
    bool matches = model_matches(shown, payload);
    json_decref(shown);
    return matches;
}

static void apply_to_model(struct history *history, struct publish publish)
{
    char kind = publish.topic[0];
    json_t *value = json_loadb(publish.payload.data, publish.payload.size,
                               JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    if (kind == 'w') {
        history->model =
            value ? model_merge(history->model, value, false) : (json_decref(history->model), NULL);
        history->present = value ? history->present : 0;
    } else if (kind != 'p') {
        const char *path = quoted("/a%s", strchrnul(publish.topic, '/')).data;
        history->model = write_in_model(history->model, path, kind, value);
    } else if (value || history->present & 1U << publish.client) {
        history->present &= ~(1U << publish.client);
        history->present |= (unsigned)(value != NULL) << publish.client;
        json_t *count = json_real(__builtin_popcount(history->present));
        history->model = write_in_model(history->model, "/p", 'l', count);
        json_decref(count);
    }
    json_decref(value);
}

/* What a count or a list writes depends on what its broker has heard, so the model cannot follow
 * them on brokers that are apart. */
static struct publish make_update(struct buffer *payload, unsigned broker, bool only_overwrites)
{
    unsigned client = broker + BROKERS * (unsigned)roll(2);
    const char *name = only_overwrites || roll(3) == 0 ? PICK("whole", "merge", "last")
                       : roll(4) == 0                  ? "presence"
                       : client % 2                    ? "recent"
                                                       : PICK("count", "sum");
    bool has_path = !strchr("wp", *name);
    buffer_rewind(payload, 0);
    if (strchr("wmlp", *name) && roll(5) == 0) {
        buffer_reserve(payload, 1);
    } else if (*name == 'w') {
        dice_put_object(payload, 3, false);
    } else if (strchr("mlr", *name)) {
        dice_put_value(payload, 2, false);
    } else {
        buffer_printf(payload, "%d.5", (int)roll(20) - 5);
    }
    const char *topic =
        quoted("%s%s", name, has_path ? PICK("", "/a", "/a", "/b", "/a/b") : "").data;
    return (struct publish){topic, buffer_bytes(payload), *name == 'w' || roll(2), client, false};
}

static void hear(struct core *broker, const struct buffer *change)
{
    struct room *room = rooms_obtain(broker->rooms, bytes_of(ROOM));
    bool gained;
    hlc_observe(&broker->rooms->clock, change_open(buffer_bytes(change)).header.newest);
    assert_true(room_join(broker->rooms, room, buffer_bytes(change), false, &gained));
}

/* Returns how many changes the update made: two if it first moved a value to `_value`. */
static size_t publish_and_keep(struct history *history, struct core *broker, struct publish publish)
{
    buffer_rewind(core_journal(broker), 0);
    check(history, core_publish(broker, publish));
    apply_to_model(history, publish);

    size_t before = history->count;
    for (struct reader record = reader_of(buffer_bytes(core_journal(broker))); record.left;) {
        read_byte(&record);
        read_sized(&record);
        struct buffer *change = &history->changes[history->count++];
        buffer_put(change, read_sized(&record));
        read_u64(&record);
        check(history, change_is_valid(buffer_bytes(change)));
    }
    return history->count - before;
}

static void take_update(struct history *history, unsigned taker, enum contact contact,
                        struct buffer *payload)
{
    struct publish publish =
        make_update(payload, taker, contact == APART || (contact == PATCHY && history->seed % 2));
    size_t made = publish_and_keep(history, history->brokers[taker], publish);
    for (; made > 0 && contact != APART; made--) {
        for (int i = 0; i < BROKERS; i++) {
            size_t heard = contact == IN_STEP ? history->count - made : roll(history->count);
            hear(history->brokers[i], &history->changes[heard]);
        }
    }
}

static struct history make_history(unsigned seed, enum contact contact)
{
    struct history history = {.seed = seed};
    struct buffer payload = {0};
    dice_seed(seed);
    for (int i = 0; i < BROKERS; i++) {
        history.brokers[i] = core_new_peer(i % 2 ? LISTS : TOTALS, 1 + i, CORE_EPOCH);
        rooms_resume(history.brokers[i]->rooms);
    }
    for (unsigned update = 0; update < UPDATES; update++) {
        nanos pause =
            contact == PATCHY && update % BROKERS ? 0 : (nanos)(1 + roll(9)) * MILLISECOND;
        for (int i = 0; i < BROKERS; i++) {
            core_run_for(history.brokers[i], pause);
        }
        take_update(&history, contact == PATCHY ? update % BROKERS : (unsigned)roll(BROKERS),
                    contact, &payload);
        check(&history,
              contact != IN_STEP || shows_as(history.model, core_state(history.brokers[0], ROOM)));
    }
    buffer_free(&payload);
    return history;
}

static void free_history(struct history *history)
{
    for (int i = 0; i < BROKERS; i++) {
        core_free(history->brokers[i]);
    }
    for (size_t i = 0; i < history->count; i++) {
        buffer_free(&history->changes[i]);
    }
    json_decref(history->model);
}

/* Returns whether the state gained anything. */
static bool join(struct state *state, const struct buffer *change)
{
    struct joiner joiner = {.combiner.secret = 0x9e3779b97f4a7c15};
    struct state before = state_copy(state);
    assert_true(change_is_valid(buffer_bytes(change)));
    assert_true(state_join(&joiner, state, buffer_bytes(change), KEEP_TOMBSTONES));
    bool gained = state_exceeds(state, &before);
    state_clear(&before);
    joiner_fini(&joiner);
    return gained;
}

static void join_some(struct state *state, const struct history *history)
{
    for (size_t left = roll(2 * history->count); left > 0; left--) {
        join(state, &history->changes[roll(history->count)]);
    }
}

static void join_shuffled(struct state *state, struct history *history)
{
    for (size_t left = history->count; left > 0; left--) {
        struct buffer *picked = &history->changes[roll(left)];
        struct buffer change = *picked;
        *picked = history->changes[left - 1];
        history->changes[left - 1] = change;
        join(state, &change);
    }
}

/* Joins what `from` has and `known` lacks. Returns whether there was said to be any. */
static bool join_difference(struct state *state, const struct state *from,
                            const struct state *known)
{
    struct buffer change = {0};
    bool differs = state_encode(from, &(struct encoding){.known = known}, &change);
    join(state, &change);
    buffer_free(&change);
    return differs;
}

/* In what they show, in their size and in every stamp. */
static bool are_equal(const struct state *a, const struct state *b)
{
    struct buffer forms[2] = {0};
    for (int i = 0; i < 2; i++) {
        state_render(i ? a : b, SIZE_MAX, &forms[i]);
        state_encode(i ? a : b, &(struct encoding){0}, &forms[i]);
    }
    bool equal = bytes_equal(buffer_bytes(&forms[0]), buffer_bytes(&forms[1]));
    buffer_free(&forms[0]);
    buffer_free(&forms[1]);
    return equal && state_size(a) == state_size(b);
}

static int by_stamp(const void *a, const void *b)
{
    stamp left = change_open(buffer_bytes(a)).header.newest;
    stamp right = change_open(buffer_bytes(b)).header.newest;
    return (left > right) - (left < right);
}

static void check_any_order(struct history history, enum contact contact)
{
    struct state *in_order = &(struct state){0};
    qsort(history.changes, history.count, sizeof *history.changes, by_stamp);
    for (size_t i = 0; i < history.count; i++) {
        join(in_order, &history.changes[i]);
    }
    struct buffer shown = {0};
    state_render(in_order, SIZE_MAX, &shown);
    check(&history, contact == PATCHY ? !shown.size || model_is_json(buffer_bytes(&shown))
                                      : shows_as(history.model, buffer_bytes(&shown)));
    for (int round = 0; round < 4; round++) {
        struct state *shuffled = &(struct state){0};
        join_some(shuffled, &history);
        join_shuffled(shuffled, &history);
        check(&history, are_equal(shuffled, in_order));
        check(&history, !join(shuffled, &history.changes[0]));
        state_clear(shuffled);
    }
    buffer_free(&shown);
    state_clear(in_order);
    free_history(&history);
}

static void check_histories(enum contact contact)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        check_any_order(make_history(seed, contact), contact);
    }
}

TEST(every_fold_gives_the_models_state_in_any_order)
{
    check_histories(IN_STEP);
}

TEST(writes_of_brokers_that_are_apart_give_the_models_state_in_any_order)
{
    check_histories(APART);
}

TEST(conflicts_and_ties_end_the_same_in_any_order)
{
    check_histories(PATCHY);
}

TEST(a_state_and_a_difference_survive_encoding)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct history history = make_history(seed, PATCHY);
        struct state *ours = &(struct state){0};
        struct state *theirs = &(struct state){0};
        struct state *copy = &(struct state){0};
        join_some(ours, &history);
        join_some(theirs, &history);
        join_difference(copy, theirs, NULL);
        check(&history, are_equal(copy, theirs));

        join_difference(copy, ours, NULL);
        join_difference(theirs, ours, theirs);
        check(&history, are_equal(copy, theirs));
        check(&history, !join_difference(copy, theirs, copy));
        state_clear(ours);
        state_clear(theirs);
        state_clear(copy);
        free_history(&history);
    }
}

static void count_at(struct history *history, int broker, nanos time)
{
    core_run_until(history->brokers[broker], time);
    assert_true(core_publish(history->brokers[broker], PUBLISH("count", "")));
}

TEST(a_set_that_arrives_late_spares_what_was_counted_after_it)
{
    const char *options = BLOCKS "room count\nfield /a\nfold count\n";
    struct history history = {
        .brokers = {core_new_peer(options, 1, CORE_EPOCH), core_new_peer(options, 2, CORE_EPOCH)}};
    for (int second = 1; second <= 1000; second++) {
        count_at(&history, 0, second * SECOND);
    }
    assert_string_equal(core_state(history.brokers[0], ROOM).data, "{\"a\":1000}");

    struct core *host = history.brokers[1];
    core_run_until(host, 998 * SECOND + 1);
    assert_true(core_publish(host, PUBLISH("last", "50")));
    struct buffer set = {0};
    state_encode(&rooms_find(host->rooms, bytes_of(ROOM))->state, &(struct encoding){0}, &set);
    hear(history.brokers[0], &set);
    assert_string_equal(core_state(history.brokers[0], ROOM).data, "{\"a\":52}");
    count_at(&history, 0, 1001 * SECOND);
    assert_string_equal(core_state(history.brokers[0], ROOM).data, "{\"a\":53}");
    buffer_free(&set);
    free_history(&history);
}

/* Each broker is one run of a node, and takes over half-way through its updates. */
static struct history make_history_of_runs(unsigned seed)
{
    struct history history = {.seed = seed};
    dice_seed(seed);
    for (unsigned run = 0; run < BROKERS; run++) {
        struct core *broker = history.brokers[run] = core_new_peer(TOTALS, 1 + run, CORE_EPOCH);
        rooms_resume(broker->rooms);
        for (size_t i = 0; i < history.count; i++) {
            hear(broker, &history.changes[i]);
        }
        for (size_t left = UPDATES / BROKERS, takes_over = roll(left); left > 0; left--) {
            if (left == takes_over) {
                broker->rooms->identity.author.took_over = hlc_next(&broker->rooms->clock);
            }
            core_run_for(broker, (nanos)roll(20) * MILLISECOND);
            publish_and_keep(&history, broker,
                             PUBLISH(roll(12) ? PICK("count", "sum") : "last", "2.5"));
        }
    }
    return history;
}

TEST(runs_that_take_over_give_the_models_state_in_any_order)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        check_any_order(make_history_of_runs(seed), IN_STEP);
    }
}

TEST(a_lone_broker_ends_on_a_frame_with_the_models_state)
{
    struct buffer payload = {0};
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct history history = {.seed = seed, .brokers = {core_new(seed % 2 ? LISTS : TOTALS)}};
        dice_seed(seed);
        for (int i = 0; i < 2 * UPDATES; i++) {
            struct publish publish = make_update(&payload, seed % 2, roll(2));
            check(&history, core_publish(history.brokers[0], publish));
            apply_to_model(&history, publish);
            core_run_for(history.brokers[0], MILLISECOND);
        }
        core_run_for(history.brokers[0], SECOND);
        const struct sent_frame *last = core_last_frame(history.brokers[0], ROOM);
        check(&history, shows_as(history.model, bytes_of(last->payload)));
        free_history(&history);
    }
    buffer_free(&payload);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(every_fold_gives_the_models_state_in_any_order),
        core_test(writes_of_brokers_that_are_apart_give_the_models_state_in_any_order),
        core_test(conflicts_and_ties_end_the_same_in_any_order),
        core_test(a_state_and_a_difference_survive_encoding),
        core_test(a_set_that_arrives_late_spares_what_was_counted_after_it),
        core_test(runs_that_take_over_give_the_models_state_in_any_order),
        core_test(a_lone_broker_ends_on_a_frame_with_the_models_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
