#include "cluster/commands.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* The scripts travel whole with each call, which is one batch of many rooms. So Redis has no
 * script cache to lose.
 *
 * A full Redis refuses a script's first write if that could take memory, but never a later one.
 * So a script that has to get through begins with XTRIM, even if there is nothing to trim. */

static const char TIME_SCRIPT[] =
    "return {redis.call('TIME'), redis.call('HGET', KEYS[2], 'clock') or '0',\n"
    "  KEYS[3] and redis.call('SPOP', KEYS[3]) or ''}\n";

/* Steps two and three of deciding a frame: read the shared last-frame times, then GETSET those
 * that are old. Being one script, no loser overwrites a time and no winner dies half-way. Each
 * entry names the one before it, so that a reader notices anything that Redis lost. */
static const char APPEND_SCRIPT[] =
    "local stream, meta, now = KEYS[1], KEYS[2], ARGV[2]\n"
    "local max_step, is_forced = tonumber(ARGV[#ARGV - 1]), ARGV[#ARGV] == '1'\n"
    "local last, born, clock, steady =\n"
    "  unpack(redis.call('HMGET', meta, 'last', 'born', 'clock', 'steady'))\n"
    "steady = tonumber(steady) and steady or now\n"
    "if now - (tonumber(clock) or 0) > max_step and now - steady > 0 then steady = now end\n"
    "local written = redis.pcall('HSET', meta, 'steady', steady)\n"
    "local is_full = type(written) == 'table'\n"
    "if is_full then\n"
    "  if not written.err:find('OOM ') then return written end\n"
    "  if not is_forced then return 1 end\n"
    "  redis.call('XTRIM', stream, 'MINID', 0)\n"
    "end\n"
    "if not last or not born or redis.call('EXISTS', stream) == 0 then\n"
    "  last = redis.call('XADD', stream, '*', 'prev', '0-0')\n"
    "  born = last\n"
    "  redis.call('HSET', meta, 'born', born, 'saved', '')\n"
    "end\n"
    "local function is_old(time, limit)\n"
    "  return time == limit or (tonumber(time) or 0) <= tonumber(limit)\n"
    "end\n"
    "local wins = {}\n"
    "if #KEYS > 2 then\n"
    "  local times = redis.call('MGET', unpack(KEYS, 3))\n"
    "  for i = 1, #times do\n"
    "    local limit = ARGV[i + 2]\n"
    "    wins[i] = is_old(times[i], limit)\n"
    "      and is_old(redis.call('GETSET', KEYS[i + 2], now), limit) and '1' or '0'\n"
    "  end\n"
    "end\n"
    "last = redis.call('XADD', stream, '*', 'prev', last, 'prev_clock', clock or '0',\n"
    "  'batch', ARGV[1], 'wins', table.concat(wins))\n"
    "redis.call('HSET', meta, 'last', last, 'clock', now, 'steady', steady)\n"
    "return {is_full and 1 or 0, last, born, steady}\n";

/* Snapshots only ever move forward, and only from a broker that read this very Stream. So two
 * brokers may tidy at once, and none needs a lease. */
static const char TIDY_SCRIPT[] =
    "local stream, meta, rooms, deleted = unpack(KEYS, 1, 4)\n"
    "local position, order, trim_to, now, horizon = unpack(ARGV, 1, 5)\n"
    "if #redis.call('XRANGE', stream, position, position) == 0\n"
    "  or (redis.call('HGET', meta, 'saved') or '') > order then return 0 end\n"
    "redis.call('XTRIM', stream, 'MINID', 0)\n"
    "redis.call('HSET', meta, 'saved', order)\n"
    "local living = {}\n"
    "for i = 1, (#ARGV - 5) / 2 do\n"
    "  local topic, time_key = ARGV[4 + 2 * i], KEYS[4 + i]\n"
    "  if time_key then\n"
    "    redis.call('ZADD', deleted, now, topic)\n"
    "    redis.call('PEXPIRE', time_key, 60000)\n"
    "  else\n"
    "    living[#living + 1] = topic\n"
    "  end\n"
    "end\n"
    "if #ARGV > 5 then redis.call('HSET', rooms, unpack(ARGV, 6)) end\n"
    "if #living > 0 then redis.call('ZREM', deleted, unpack(living)) end\n"
    "local old = redis.call('ZRANGEBYSCORE', deleted, '-inf', horizon, 'LIMIT', 0, 2000)\n"
    "if #old > 0 then\n"
    "  redis.call('HDEL', rooms, unpack(old))\n"
    "  redis.call('ZREM', deleted, unpack(old))\n"
    "end\n"
    "redis.call('XTRIM', stream, 'MINID', trim_to)\n"
    "return 1\n";

static void put_word(struct buffer *out, const char *word)
{
    buffer_put_sized(out, bytes_of(word));
}

__attribute__((format(printf, 2, 3))) static void put_formatted(struct buffer *out,
                                                                const char *format, ...)
{
    char word[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(word, sizeof word, format, arguments);
    va_end(arguments);
    put_word(out, word);
}

static void put_id(struct buffer *out, struct stream_id id)
{
    put_formatted(out, "%" PRIu64 "-%" PRIu64, id.time, id.count);
}

/* Lua's numbers hold microseconds exactly, but not nanoseconds. */
static void put_time(struct buffer *out, stamp time)
{
    put_formatted(out, "%" PRId64, time / MICROSECOND);
}

static void put_key(struct buffer *out, const char *prefix, const char *name, struct bytes topic)
{
    buffer_put_varint(out, strlen(prefix) + strlen(name) + topic.size);
    buffer_put(out, bytes_of(prefix));
    buffer_put(out, bytes_of(name));
    buffer_put(out, topic);
}

static void put_fixed_key(struct buffer *out, const char *prefix, const char *name)
{
    put_key(out, prefix, name, bytes_of(""));
}

static void add_time_key(struct words *keys, const char *prefix, struct bytes topic)
{
    put_key(&keys->buffer, prefix, ":frame:", topic);
    keys->count++;
}

static void put_words(struct buffer *out, const struct words *words)
{
    buffer_put(out, buffer_bytes(&words->buffer));
    out->failed |= words->buffer.failed;
}

static void put_script(struct buffer *out, const char *prefix, const char *script, size_t key_count)
{
    put_word(out, "EVAL");
    put_word(out, script);
    put_formatted(out, "%zu", key_count);
    put_fixed_key(out, prefix, ":stream");
    put_fixed_key(out, prefix, ":meta");
}

void words_clear(struct words *words)
{
    buffer_rewind(&words->buffer, 0);
    words->count = 0;
}

void claims_add(struct claims *claims, const char *prefix, struct bytes topic, stamp limit)
{
    add_time_key(&claims->keys, prefix, topic);
    put_time(&claims->limits.buffer, limit);
}

void snapshots_add(struct snapshots *snapshots, const char *prefix, struct bytes topic,
                   struct bytes snapshot, bool is_deleted)
{
    struct words *words = is_deleted ? &snapshots->deleted : &snapshots->living;
    buffer_put_sized(&words->buffer, topic);
    buffer_put_sized(&words->buffer, snapshot);
    if (is_deleted) {
        add_time_key(&snapshots->deleted_keys, prefix, topic);
    }
}

void command_time(struct buffer *out, const char *prefix, bool inherits)
{
    put_script(out, prefix, TIME_SCRIPT, inherits ? 3 : 2);
    if (inherits) {
        put_fixed_key(out, prefix, ":lineages");
    }
}

void command_bequeath(struct buffer *out, const char *prefix, uint64_t bequest)
{
    put_word(out, "SADD");
    put_fixed_key(out, prefix, ":lineages");
    put_formatted(out, "%" PRIu64, bequest);
}

void command_append(struct buffer *out, const char *prefix, struct bytes batch, stamp clock,
                    const struct claims *claims, bool is_forced)
{
    put_script(out, prefix, APPEND_SCRIPT, 2 + claims->keys.count);
    put_words(out, &claims->keys);
    buffer_put_sized(out, batch);
    put_time(out, clock);
    put_words(out, &claims->limits);
    put_time(out, MAX_CLOCK_STEP);
    put_word(out, is_forced ? "1" : "0");
}

void command_first(struct buffer *out, const char *prefix)
{
    put_word(out, "XRANGE");
    put_fixed_key(out, prefix, ":stream");
    put_word(out, "-");
    put_word(out, "+");
    put_word(out, "COUNT");
    put_word(out, "1");
}

void command_scan(struct buffer *out, const char *prefix, struct bytes cursor, size_t count)
{
    put_word(out, "HSCAN");
    put_fixed_key(out, prefix, ":rooms");
    buffer_put_sized(out, cursor);
    put_word(out, "COUNT");
    put_formatted(out, "%zu", count);
}

void command_read(struct buffer *out, const char *prefix, struct stream_id after)
{
    static const char *const WORDS[] = {"XREAD", "COUNT", "64", "BLOCK", "1000", "STREAMS"};
    for (size_t i = 0; i < sizeof WORDS / sizeof *WORDS; i++) {
        put_word(out, WORDS[i]);
    }
    put_fixed_key(out, prefix, ":stream");
    put_id(out, after);
}

void command_tidy(struct buffer *out, const char *prefix, struct stream_id position,
                  struct stream_id trim_to, stamp clock, const struct snapshots *snapshots)
{
    put_script(out, prefix, TIDY_SCRIPT, 4 + snapshots->deleted_keys.count);
    put_fixed_key(out, prefix, ":rooms");
    put_fixed_key(out, prefix, ":deleted");
    put_words(out, &snapshots->deleted_keys);
    put_id(out, position);
    put_formatted(out, "%020" PRIu64 "%020" PRIu64, position.time, position.count);
    put_id(out, trim_to);
    put_time(out, clock);
    put_time(out, clock - DELETION_MEMORY);
    put_words(out, &snapshots->deleted);
    put_words(out, &snapshots->living);
}
