#include "sim/model_redis.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_WORDS = 1100,
    SCAN_PAGE = 2,
    READ_PAGE = 5
};

struct call {
    struct model_redis *redis;
    nanos wall_clock;
    struct bytes words[MAX_WORDS];
    size_t count;
    struct buffer *reply;
};

static int64_t number_of(struct bytes word)
{
    char text[32];
    snprintf(text, sizeof text, "%.*s", (int)word.size, word.data);
    return strtoll(text, NULL, 10);
}

static struct stream_id id_of(struct bytes word)
{
    struct stream_id id;
    bool parsed = stream_id_parse(word, &id);
    assert(parsed);
    return id;
}

static void put_number(struct buffer *reply, int64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, number);
    buffer_put_sized(reply, bytes_of(text));
}

static void put_id(struct buffer *reply, struct stream_id id)
{
    char text[48];
    snprintf(text, sizeof text, "%" PRIu64 "-%" PRIu64, id.time, id.count);
    buffer_put_sized(reply, bytes_of(text));
}

static void put_entry(struct buffer *reply, struct model_entry entry)
{
    put_id(reply, entry.id);
    buffer_put_sized(reply, bytes_of("prev"));
    put_id(reply, entry.previous);
    if (entry.batch.size) {
        buffer_put_sized(reply, bytes_of("prev_clock"));
        put_number(reply, entry.previous_clock);
        buffer_put_sized(reply, bytes_of("batch"));
        buffer_put_sized(reply, entry.batch);
        buffer_put_sized(reply, bytes_of("wins"));
        buffer_put_sized(reply, entry.wins);
    }
}

static struct model_entry *entry_at(struct model_redis *redis, size_t index)
{
    return &redis->entries[index % MODEL_ENTRIES];
}

static struct model_room *room_of(struct model_redis *redis, struct bytes topic)
{
    for (size_t i = 0; i < redis->room_count; i++) {
        if (bytes_equal(redis->rooms[i].topic, topic)) {
            return &redis->rooms[i];
        }
    }
    assert(redis->room_count < MODEL_ROOMS);
    redis->rooms[redis->room_count] = (struct model_room){.topic = topic};
    return &redis->rooms[redis->room_count++];
}

static struct stream_id add_entry(struct call *call, struct bytes batch, struct bytes wins)
{
    struct model_redis *redis = call->redis;
    struct stream_id last =
        redis->end ? entry_at(redis, redis->end - 1)->id : (struct stream_id){0};
    uint64_t time = (uint64_t)(call->wall_clock / MILLISECOND);
    struct stream_id id = {time > last.time ? time : last.time,
                           time > last.time ? 0 : last.count + 1};
    assert(redis->end - redis->first < MODEL_ENTRIES);
    *entry_at(redis, redis->end++) = (struct model_entry){id, last, redis->clock, batch, wins};
    return id;
}

static void append(struct call *call, size_t key_count, char *wins)
{
    struct model_redis *redis = call->redis;
    const struct bytes *arguments = &call->words[3 + key_count];
    bool is_full = redis->max_memory && model_memory_used(redis) >= redis->max_memory;
    put_number(call->reply, is_full);
    if (is_full && !number_of(call->words[call->count - 1])) {
        return;
    }
    if (!redis->end) {
        redis->born = add_entry(call, bytes_of(""), bytes_of(""));
    }
    int64_t clock = number_of(arguments[1]);
    for (size_t i = 0; i + 2 < key_count; i++) {
        struct reader key = reader_of(call->words[5 + i]);
        read_bytes(&key, strlen("roomstate:frame:"));
        struct model_room *room = room_of(redis, read_rest(&key));
        bool won = room->frame_time <= number_of(arguments[2 + i]) ||
                   redis->sabotage == SABOTAGE_EVERY_CLAIM_WINS;
        room->frame_time = won ? clock : room->frame_time;
        wins[i] = won && !(redis->sabotage == SABOTAGE_SILENT_WINS && clock % 8 == 0) ? '1' : '0';
    }
    put_id(call->reply, add_entry(call, arguments[0], (struct bytes){wins, key_count - 2}));
    put_id(call->reply, redis->born);
    if (clock - redis->clock > number_of(call->words[call->count - 2])) {
        redis->steady = later(redis->steady, clock);
    }
    put_number(call->reply, redis->steady);
    redis->clock = clock;
}

static bool save(struct call *call, size_t key_count)
{
    struct model_redis *redis = call->redis;
    const struct bytes *arguments = &call->words[3 + key_count];
    struct stream_id position = id_of(arguments[0]);
    bool exists = false;
    for (size_t i = redis->first; i < redis->end; i++) {
        exists |= stream_id_compare(entry_at(redis, i)->id, position) == 0;
    }
    if (!exists || stream_id_compare(redis->saved, position) > 0) {
        return false;
    }
    redis->saved = position;
    for (size_t i = 0; 3 + key_count + 5 + 2 * i < call->count; i++) {
        struct model_room *room = room_of(redis, arguments[5 + 2 * i]);
        if (redis->sabotage != SABOTAGE_DROP_SNAPSHOTS) {
            room->snapshot = arguments[6 + 2 * i];
        }
        room->deleted_at = i + 4 < key_count ? number_of(arguments[3]) : 0;
    }
    for (struct model_room *room = redis->rooms; room < redis->rooms + redis->room_count; room++) {
        if (room->deleted_at && room->deleted_at <= number_of(arguments[4])) {
            *room = (struct model_room){.topic = room->topic};
        }
    }
    while (stream_id_compare(entry_at(redis, redis->first)->id, id_of(arguments[2])) < 0) {
        redis->first++;
    }
    return true;
}

static void run_script(struct call *call, char *wins)
{
    struct bytes script = call->words[1];
    size_t key_count = (size_t)number_of(call->words[2]);
    if (memmem(script.data, script.size, "GETSET", 6)) {
        append(call, key_count, wins);
    } else if (memmem(script.data, script.size, "XTRIM", 5)) {
        put_number(call->reply, save(call, key_count));
    } else {
        put_number(call->reply, call->wall_clock / SECOND);
        put_number(call->reply, call->wall_clock % SECOND / MICROSECOND);
        put_number(call->reply, call->redis->clock);
        if (key_count > 2 && call->redis->released_count) {
            buffer_put_sized(call->reply, call->redis->released_ids[--call->redis->released_count]);
        }
    }
}

static void scan(struct call *call)
{
    size_t from = (size_t)number_of(call->words[2]);
    size_t count = call->redis->room_count;
    put_number(call->reply, from + SCAN_PAGE < count ? (int64_t)(from + SCAN_PAGE) : 0);
    for (size_t i = from; i < from + SCAN_PAGE && i < count; i++) {
        if (call->redis->rooms[i].snapshot.size) {
            buffer_put_sized(call->reply, call->redis->rooms[i].topic);
            buffer_put_sized(call->reply, call->redis->rooms[i].snapshot);
        }
    }
}

static bool read_stream(struct call *call)
{
    struct model_redis *redis = call->redis;
    struct stream_id after = id_of(call->words[call->count - 1]);
    size_t from = redis->end;
    while (from > redis->first && stream_id_compare(entry_at(redis, from - 1)->id, after) > 0) {
        from--;
    }
    if (from == redis->end) {
        return false;
    }
    buffer_put_sized(call->reply, call->words[call->count - 2]);
    for (size_t i = from; i < redis->end && i < from + READ_PAGE; i++) {
        put_entry(call->reply, *entry_at(redis, i));
    }
    return true;
}

bool model_execute(struct model_redis *redis, nanos wall_clock, struct bytes command, char *wins,
                   struct buffer *reply)
{
    static struct call call;
    call.redis = redis;
    call.wall_clock = wall_clock;
    call.reply = reply;
    call.count = 0;
    for (struct reader in = reader_of(command); in.left;) {
        assert(call.count < MAX_WORDS);
        call.words[call.count++] = read_sized(&in);
    }
    if (bytes_equal(call.words[0], bytes_of("XREAD"))) {
        return read_stream(&call);
    }
    if (bytes_equal(call.words[0], bytes_of("EVAL"))) {
        run_script(&call, wins);
    } else if (bytes_equal(call.words[0], bytes_of("HSCAN"))) {
        scan(&call);
    } else if (bytes_equal(call.words[0], bytes_of("SADD"))) {
        assert(redis->released_count < MODEL_RELEASED_IDS);
        redis->released_ids[redis->released_count++] = call.words[2];
    } else if (redis->end) {
        put_entry(reply, *entry_at(redis, redis->first));
    }
    return true;
}

void model_flush(struct model_redis *redis)
{
    redis->first = redis->end = redis->room_count = redis->released_count = 0;
    redis->born = redis->saved = (struct stream_id){0};
    redis->clock = redis->steady = 0;
}

size_t model_memory_used(const struct model_redis *redis)
{
    size_t used = 1;
    for (size_t i = redis->first; i < redis->end; i++) {
        used += redis->entries[i % MODEL_ENTRIES].batch.size;
    }
    for (size_t i = 0; i < redis->room_count; i++) {
        used += redis->rooms[i].snapshot.size;
    }
    return used;
}

size_t model_snapshot_count(const struct model_redis *redis)
{
    size_t count = 0;
    for (size_t i = 0; i < redis->room_count; i++) {
        count += redis->rooms[i].snapshot.size > 0;
    }
    return count;
}
