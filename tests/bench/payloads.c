#include "bench/payloads.h"

#include "bench/meter.h"

#define MEMBERS_PER_UPDATE 6
#define KEY_LIFE 5

struct reading {
    const char *key;
    /* Below this, in units of the last decimal; 0 for a word. */
    unsigned range;
    bool decimal;
};

static const struct reading readings[] = {
    {"temp", 400, true},       {"humidity", 1000, true},  {"power", 3000, false},
    {"voltage", 2500, true},   {"energy", 90000, true},   {"rssi", 110, false},
    {"state", 0, false},       {"uptime", 200000, false}, {"battery", 101, false},
    {"current", 160, true},    {"lux", 20000, false},     {"co2", 2000, false},
    {"pressure", 11000, true}, {"mode", 0, false},        {"voc", 500, false},
    {"position", 101, false},  {"fan", 0, false},         {"dewpoint", 250, true},
    {"noise", 900, true},      {"link", 256, false},
};
#define USUAL_READINGS 8

static const char *const words[] = {"on",      "off",     "idle", "auto",
                                    "heating", "standby", "eco",  "low"};

static void put_text(struct buffer *out, const char *text)
{
    buffer_put(out, bytes_of(text));
}

void put_number(struct buffer *out, uint64_t number)
{
    char digits[20];
    char *end = digits + sizeof digits;
    char *first = end;
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    buffer_put(out, bytes_between(first, end));
}

static void put_value(struct buffer *out, const struct reading *reading, uint64_t random)
{
    if (!reading->range) {
        buffer_put_byte(out, '"');
        put_text(out, words[random % LENGTH(words)]);
        buffer_put_byte(out, '"');
        return;
    }
    unsigned value = (uint32_t)random % reading->range;
    put_number(out, reading->decimal ? value / 10 : value);
    if (reading->decimal) {
        buffer_put_byte(out, '.');
        put_number(out, value % 10);
    }
}

/* Every member is written with a comma after it; the last one becomes the brace. */
static void close_object(struct buffer *out)
{
    out->size--;
    buffer_put_byte(out, '}');
}

static void open_key(struct buffer *out, const char *start)
{
    buffer_put_byte(out, '"');
    put_text(out, start);
}

static void close_key_with_value(struct buffer *out, const struct reading *reading, uint64_t seed)
{
    put_text(out, "\":");
    put_value(out, reading, scramble(seed));
    buffer_put_byte(out, ',');
}

static void put_numbered_member(struct buffer *out, const char *start, uint64_t key, uint64_t seed)
{
    open_key(out, start);
    put_number(out, key);
    close_key_with_value(out, &readings[key % LENGTH(readings)], seed);
}

/* The readings whose bits are set in `choice`. */
static void put_reading_members(struct buffer *out, uint32_t choice, uint64_t seed)
{
    for (size_t i = 0; i < LENGTH(readings); i++) {
        if (choice >> i & 1) {
            open_key(out, readings[i].key);
            close_key_with_value(out, &readings[i], seed * LENGTH(readings) + i);
        }
    }
}

static void put_readings(struct buffer *out, uint32_t choice, uint64_t seed)
{
    buffer_put_byte(out, '{');
    put_reading_members(out, choice, seed);
    close_object(out);
}

void payload_readings(struct buffer *payload, struct update update)
{
    put_readings(payload, (1U << USUAL_READINGS) - 1, update.number);
}

static uint32_t choose_readings(uint64_t random)
{
    uint32_t choice = 0;
    while (__builtin_popcount(choice) < USUAL_READINGS) {
        random = scramble(random);
        choice |= 1U << random % LENGTH(readings);
    }
    return choice;
}

void payload_some_readings(struct buffer *payload, struct update update)
{
    put_readings(payload, choose_readings(update.number), update.number);
}

void payload_some_nested_readings(struct buffer *payload, struct update update)
{
    uint32_t choice = choose_readings(update.number);
    uint32_t top = choice & 0x3ff;
    uint32_t air = choice & 0x7c00;
    uint32_t unit = choice & 0xf8000;
    buffer_put_byte(payload, '{');
    put_reading_members(payload, top, update.number);
    if (air) {
        put_text(payload, "\"air\":");
        put_readings(payload, air, update.number);
        put_text(payload, ",");
    }
    if (unit) {
        put_text(payload, "\"units\":{\"a\":");
        put_readings(payload, unit, update.number);
        put_text(payload, "},");
    }
    close_object(payload);
}

void payload_reading_sets(struct buffer *payload, struct update update)
{
    buffer_put_byte(payload, '{');
    for (unsigned set = 0; set < update.size; set++) {
        open_key(payload, "u");
        put_number(payload, set);
        put_text(payload, "\":");
        payload_readings(payload, (struct update){.number = update.number * update.size + set});
        buffer_put_byte(payload, ',');
    }
    close_object(payload);
}

void payload_all_members(struct buffer *payload, const char *key_start, unsigned count)
{
    buffer_put_byte(payload, '{');
    for (unsigned key = 0; key < count; key++) {
        put_numbered_member(payload, key_start, key, key);
    }
    close_object(payload);
}

/* One member from each sixth of the keys, so that none comes twice. */
static void put_scattered_members(struct buffer *out, const char *key_start, struct update update)
{
    buffer_put_byte(out, '{');
    for (unsigned i = 0; i < MEMBERS_PER_UPDATE; i++) {
        unsigned first = update.size * i / MEMBERS_PER_UPDATE;
        unsigned end = update.size * (i + 1) / MEMBERS_PER_UPDATE;
        uint64_t random = scramble(update.number * MEMBERS_PER_UPDATE + i);
        put_numbered_member(out, key_start, first + random % (end - first), random);
    }
    close_object(out);
}

void payload_members(struct buffer *payload, struct update update)
{
    put_scattered_members(payload, MEMBER_KEY, update);
}

void payload_colliding_members(struct buffer *payload, struct update update)
{
    put_scattered_members(payload, COLLIDING_KEY, update);
}

void payload_nested(struct buffer *payload, struct update update)
{
    for (unsigned level = 1; level < update.size; level++) {
        put_text(payload, "{\"part\":");
    }
    payload_readings(payload, update);
    for (unsigned level = 1; level < update.size; level++) {
        buffer_put_byte(payload, '}');
    }
}

static void put_repetitive_keys(struct buffer *out, const char *piece, unsigned pieces,
                                uint64_t seed)
{
    buffer_put_byte(out, '{');
    for (unsigned key = 0; key < 4; key++) {
        open_key(out, readings[key].key);
        for (unsigned i = 0; i < pieces; i++) {
            put_text(out, piece);
        }
        close_key_with_value(out, &readings[key], seed * 4 + key);
    }
    close_object(out);
}

void payload_long_keys(struct buffer *payload, struct update update)
{
    put_repetitive_keys(payload, "_of_boiler", update.size / 10, update.number);
}

void payload_escaped_keys(struct buffer *payload, struct update update)
{
    put_repetitive_keys(payload, "\\u6e29\\u00b0", update.size / 2, update.number);
}

void payload_passing_keys(struct buffer *payload, struct update update)
{
    buffer_put_byte(payload, '{');
    for (unsigned i = 0; i < update.size; i++) {
        uint64_t leaving = update.turn * update.size + i;
        uint64_t coming = leaving + KEY_LIFE * update.size;
        put_numbered_member(payload, "job", (uint32_t)scramble(coming), update.number + i);
        open_key(payload, "job");
        put_number(payload, (uint32_t)scramble(leaving));
        put_text(payload, "\":null,");
    }
    close_object(payload);
}

void payload_nothing(struct buffer *payload, struct update update)
{
    (void)payload, (void)update;
}

void payload_decimal(struct buffer *payload, struct update update)
{
    put_value(payload, &(struct reading){.range = 5000, .decimal = true}, scramble(update.number));
}

void payload_chat(struct buffer *payload, struct update update)
{
    static const char line[] = "What a goal! I did not think they would come back from two down, "
                               "and with ten players too. Is anyone else watching from Lisbon?";
    uint64_t random = scramble(update.number);
    put_text(payload, "{\"from\":\"viewer");
    put_number(payload, (random >> 32) % 20000);
    put_text(payload, "\",\"text\":\"");
    buffer_put(payload, (struct bytes){line, 35 + random % (sizeof line - 35)});
    put_text(payload, "\"}");
}

void payload_visit(struct buffer *payload, struct update update)
{
    if (scramble(update.number) & 1) {
        put_text(payload, "here");
    }
}
