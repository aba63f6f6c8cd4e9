#include "cluster/commands.h"

#include "redis/keys.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define ID "%" PRIu64 "-%" PRIu64
/* Times go in microseconds, since Lua's numbers cannot hold nanoseconds exactly. */
#define TIME "%" PRId64

/* Made from the .lua files by .make/lua.mk. They travel whole with each call, which is one batch of
 * many rooms. So Redis has no script cache to lose. */
extern const char time_lua[], append_lua[], save_lua[];

static void put_key(struct buffer *out, const struct sync *sync, const char *name,
                    struct bytes topic)
{
    key_put(out, sync->rooms->config->redis.prefix, sync->is_cluster_mode, name, topic);
}

/* Formats a few words, parted by spaces. One that starts with `:` is a key, and gets the prefix. */
__attribute__((format(printf, 3, 4))) static void
put_words(struct buffer *out, const struct sync *sync, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *rest = text; rest;) {
        const char *word = strsep(&rest, " ");
        if (*word == ':') {
            put_key(out, sync, word, bytes_of(""));
        } else {
            buffer_put_sized(out, bytes_of(word));
        }
    }
}

static struct buffer begin_script(const struct sync *sync, const char *script, size_t more_keys)
{
    struct buffer out = {0};
    put_words(&out, sync, "EVAL");
    buffer_put_sized(&out, bytes_of(script));
    put_words(&out, sync, "%zu :stream :meta", 2 + more_keys);
    return out;
}

void script_list_add_key(struct script_list *list, const struct sync *sync, struct bytes topic)
{
    put_key(&list->keys, sync, ":frame:", topic);
    list->key_count++;
}

void script_list_add_claim(struct script_list *list, const struct sync *sync, struct bytes topic,
                           stamp limit)
{
    script_list_add_key(list, sync, topic);
    put_words(&list->arguments, sync, TIME, limit / MICROSECOND);
}

void script_list_free(struct script_list *list)
{
    buffer_free(&list->keys);
    buffer_free(&list->arguments);
    list->key_count = 0;
}

static void put_arguments(struct buffer *out, struct script_list *list)
{
    buffer_put(out, buffer_bytes(&list->arguments));
    out->failed |= list->keys.failed || list->arguments.failed;
    script_list_free(list);
}

void command_time(struct sync *sync, bool wants_released_id)
{
    struct buffer out = begin_script(sync, time_lua, wants_released_id);
    if (wants_released_id) {
        put_words(&out, sync, ":lineages");
    }
    sync_send(sync, COMMAND_TIME, false, out);
}

void command_release(struct sync *sync, uint64_t released_id)
{
    struct buffer out = {0};
    put_words(&out, sync, "SADD :lineages %" PRIu64, released_id);
    sync_send(sync, COMMAND_RELEASE, false, out);
}

void command_first(struct sync *sync)
{
    struct buffer out = {0};
    put_words(&out, sync, "XRANGE :stream - + COUNT 1");
    sync_send(sync, COMMAND_FIRST, false, out);
}

void command_scan(struct sync *sync, struct bytes cursor, size_t count)
{
    struct buffer out = {0};
    put_words(&out, sync, "HSCAN :rooms");
    buffer_put_sized(&out, cursor);
    put_words(&out, sync, "COUNT %zu", count);
    sync_send(sync, COMMAND_SCAN, false, out);
}

void command_read(struct sync *sync, struct stream_id after)
{
    struct buffer out = {0};
    put_words(&out, sync, "XREAD COUNT 64 BLOCK 1000 STREAMS :stream " ID, after.time, after.count);
    sync_send(sync, COMMAND_READ, true, out);
}

void command_append(struct sync *sync, struct bytes batch, stamp clock, struct script_list *claims,
                    bool is_forced)
{
    struct buffer out = begin_script(sync, append_lua, claims->key_count);
    buffer_put(&out, buffer_bytes(&claims->keys));
    buffer_put_sized(&out, batch);
    put_words(&out, sync, TIME, clock / MICROSECOND);
    put_arguments(&out, claims);
    put_words(&out, sync, TIME " %d", MAX_CLOCK_STEP / MICROSECOND, is_forced);
    sync_send(sync, COMMAND_APPEND, false, out);
}

void command_save(struct sync *sync, struct stream_id position, struct stream_id trim_to,
                  struct script_list *snapshots)
{
    stamp now = hlc_read(&sync->rooms->clock);
    struct buffer out = begin_script(sync, save_lua, 2 + snapshots->key_count);
    put_words(&out, sync, ":rooms :deleted");
    buffer_put(&out, buffer_bytes(&snapshots->keys));
    put_words(&out, sync, ID " %020" PRIu64 "%020" PRIu64 " " ID " " TIME " " TIME, position.time,
              position.count, position.time, position.count, trim_to.time, trim_to.count,
              now / MICROSECOND, (now - DELETION_MEMORY) / MICROSECOND);
    put_arguments(&out, snapshots);
    sync_send(sync, COMMAND_SAVE, false, out);
}
