/* The small structures that the rooms are built from. */
#include "base/memory.h"
#include "unit/core_script.h"
#include "unit/dice.h"
#include "unit/failing_malloc.h"
#include "json/decimal.h"

TEST(numbers_and_runs_read_back_as_written)
{
    struct buffer out = {0};
    for (int bit = 0; bit < 64; bit++) {
        buffer_put_varint(&out, UINT64_MAX >> bit);
        buffer_put_u64(&out, UINT64_MAX >> bit);
        buffer_put_sized(&out, quoted("%*s", bit * 3, ""));
    }
    struct reader in = reader_of(buffer_bytes(&out));
    for (int bit = 0; bit < 64; bit++) {
        assert_int_equal(read_varint(&in), UINT64_MAX >> bit);
        assert_int_equal(read_u64(&in), UINT64_MAX >> bit);
        assert_true(bytes_equal(read_sized(&in), quoted("%*s", bit * 3, "")));
    }
    assert_false(in.failed || in.left);
    buffer_free(&out);
}

TEST(a_reader_fails_for_good_at_the_end)
{
    static const char *const CUT[] = {"", "\x80", "\x03xy",
                                      "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01x"};
    for (size_t i = 0; i < COUNT_OF(CUT); i++) {
        struct reader in = reader_of(bytes_of(CUT[i]));
        assert_int_equal(read_sized(&in).size, 0);
        assert_int_equal(read_byte(&in), 0);
        assert_true(in.failed);
    }
}

TEST(a_buffer_remembers_a_failure_until_it_is_rewound)
{
    struct buffer out = {0};
    failing_malloc_arm(0);
    buffer_put_byte(&out, 'a');
    assert_true(failing_malloc_disarm());
    buffer_put_byte(&out, 'b');
    assert_true(out.failed);
    buffer_rewind(&out, 0);
    assert_false(out.failed);
    buffer_free(&out);
}

enum {
    KEYS = 3000
};

struct counter {
    struct table_entry entry;
    int visits;
    char key[];
};

static struct counter *counter_of(const struct table *table, int number)
{
    return (struct counter *)table_find(table, quoted("%d", number));
}

static void count_visit(void *unused, struct table_entry *entry)
{
    (void)unused;
    ((struct counter *)entry)->visits++;
}

static void delete_entry(void *table, struct table_entry *entry)
{
    table_delete(table, entry);
}

static void clear_table(struct table *table)
{
    for (size_t cursor = 0; table_step(table, &cursor, delete_entry, table);) {
    }
    assert_int_equal(table->count, 0);
    table_fini(table);
}

TEST(a_table_finds_exactly_what_it_holds_even_when_it_cannot_grow)
{
    struct table table;
    bool is_held[KEYS] = {0};
    dice_seed(1);
    assert_true(table_init(&table, offsetof(struct counter, key), 1));
    for (int i = 0; i < 10 * KEYS; i++) {
        int number = (int)roll(KEYS);
        struct counter *counter = counter_of(&table, number);
        assert_int_equal(counter != NULL, is_held[number]);
        if (counter) {
            assert_string_equal(counter->key, quoted("%d", number).data);
            table_delete(&table, &counter->entry);
        } else {
            failing_malloc_arm(i < KEYS / 10 ? 1 : 2);
            assert_non_null(table_add(&table, quoted("%d", number)));
            failing_malloc_disarm();
        }
        is_held[number] = !counter;
    }
    clear_table(&table);
}

TEST(a_walk_meets_every_entry_while_the_table_grows)
{
    struct table table;
    assert_true(table_init(&table, offsetof(struct counter, key), 1));
    int count = 0;
    for (size_t cursor = 0; count < KEYS / 10 || table_step(&table, &cursor, count_visit, NULL);) {
        if (count < KEYS) {
            assert_non_null(table_add(&table, quoted("%d", count++)));
        }
    }
    for (int number = 0; number < KEYS / 10; number++) {
        assert_true(counter_of(&table, number)->visits > 0);
    }
    clear_table(&table);
}

TEST(the_timers_always_offer_the_earliest)
{
    enum {
        TIMERS = 100
    };
    struct timers heap = {0};
    uint32_t timers[TIMERS] = {0};
    nanos times[TIMERS];
    dice_seed(1);
    for (size_t i = 0; i < TIMERS; i++) {
        times[i] = NEVER;
        assert_true(timers_reserve(&heap, i + 1));
    }
    for (int step = 0; step < 20000; step++) {
        size_t picked =
            heap.count && roll(3) == 0 ? (size_t)(timers_first(&heap) - timers) : roll(TIMERS);
        times[picked] = roll(4) ? (nanos)roll(1000) : NEVER;
        timers_set(&heap, &timers[picked], times[picked]);
        nanos first = NEVER;
        for (size_t i = 0; i < TIMERS; i++) {
            first = earlier(first, times[i]);
        }
        assert_int_equal(timers_first_time(&heap), first);
        assert_true(first == NEVER || times[timers_first(&heap) - timers] == first);
    }
    timers_fini(&heap);
}

TEST(lateness_is_the_99th_percentile_since_the_last_look)
{
    struct lateness stats = {0};
    for (nanos late = MICROSECOND; late < HOUR;
         late = late * 3 / 2 / MICROSECOND * MICROSECOND + MICROSECOND) {
        for (int i = 0; i < 98; i++) {
            lateness_note(&stats, -i);
        }
        lateness_note(&stats, late);
        lateness_note(&stats, NEVER);
        assert_in_range(lateness_take(&stats), late - late / 16, late + late / 16);
        assert_int_equal(lateness_take(&stats), -1);
    }
}

TEST(decimals_are_read_stored_and_written_exactly)
{
    static const struct {
        const char *text, *shortest;
    } CASES[] = {
        {"0", "0"},
        {"-0.0", "0"},
        {"+007.50", "7.5"},
        {".5", "0.5"},
        {"5.", "5"},
        {"-1e-05", "-0.00001"},
        {"1.5E+3", "1500"},
        {"100.001000000", "100.001"},
        {"0e999999999999", "0"},
        {"0.0000004", "0"},
        {"-0.9999995", "-1"},
        {"-999999999999999999999999.999999", "-999999999999999999999999.999999"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        decimal reading;
        assert_true(decimal_parse(bytes_of(CASES[i].text), &reading));
        struct buffer out = {0};
        decimal_put(&out, reading);
        struct reader in = reader_of(buffer_bytes(&out));
        decimal stored = decimal_read(&in);
        buffer_rewind(&out, 0);
        decimal_put_text(&out, stored);
        buffer_put_byte(&out, 0);
        assert_string_equal(out.data, CASES[i].shortest);
        buffer_free(&out);
    }
}

/* Stores and other brokers hold these bytes, whatever the processor. */
TEST(a_decimal_is_stored_as_the_halves_of_its_zigzag_encoding)
{
    static const struct {
        const char *text;
        uint64_t low, high;
    } CASES[] = {
        {"1", 2000000, 0},
        {"-0.000001", 1, 0},
        {"9223372036854.775807", UINT64_MAX - 1, 0},
        {"-9223372036854.775808", UINT64_MAX, 0},
        {"9223372036854.775808", 0, 1},
        {"18446744073709.5516155", 0, 2},
        {"-18446744073709.551616", UINT64_MAX, 1},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        decimal value;
        assert_true(decimal_parse(bytes_of(CASES[i].text), &value));
        struct buffer out = {0};
        decimal_put(&out, value);
        struct reader in = reader_of(buffer_bytes(&out));
        assert_true(read_varint(&in) == CASES[i].low);
        assert_true(read_varint(&in) == CASES[i].high);
        buffer_free(&out);
    }
}

TEST(a_buffer_refuses_a_size_that_would_wrap)
{
    struct buffer buffer = {0};
    buffer_put(&buffer, bytes_of("kept"));
    assert_false(buffer_reserve(&buffer, SIZE_MAX - 2));
    assert_true(buffer.failed);
    assert_true(bytes_equal(buffer_bytes(&buffer), bytes_of("kept")));
    buffer_free(&buffer);
}

TEST(other_text_is_no_decimal)
{
    static const char *const TEXTS[] = {"",     ".",  "-",    "+-1",
                                        "e5",   "1e", "1e+",  "1.2.3",
                                        "0x10", "1 ", "1e24", "1e99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++) {
        decimal reading;
        assert_false(decimal_parse(bytes_of(TEXTS[i]), &reading));
    }
}

TEST(memory_is_counted_as_it_comes_and_goes)
{
    void *block = memory_alloc(1000);
    assert_in_range(memory_used(), 1000, 1032);
    failing_malloc_arm(0);
    assert_null(memory_resize(block, 5000));
    assert_in_range(memory_used(), 1000, 1032);
    block = memory_resize(block, 5000);
    assert_in_range(memory_used(), 5000, 5032);
    memory_free(block);
    assert_int_equal(memory_used(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        core_test(numbers_and_runs_read_back_as_written),
        core_test(a_reader_fails_for_good_at_the_end),
        core_test(a_buffer_remembers_a_failure_until_it_is_rewound),
        core_test(a_table_finds_exactly_what_it_holds_even_when_it_cannot_grow),
        core_test(a_walk_meets_every_entry_while_the_table_grows),
        core_test(the_timers_always_offer_the_earliest),
        core_test(lateness_is_the_99th_percentile_since_the_last_look),
        core_test(decimals_are_read_stored_and_written_exactly),
        core_test(a_decimal_is_stored_as_the_halves_of_its_zigzag_encoding),
        core_test(a_buffer_refuses_a_size_that_would_wrap),
        core_test(other_text_is_no_decimal),
        core_test(memory_is_counted_as_it_comes_and_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
