/* The names of keys. Any thread. */
#pragma once

#include "base/buffer.h"

/* Writes PREFIX, `name` and `topic` as one word of a command. In cluster mode the prefix goes in
 * braces, so that all keys share a slot, unless it holds such a hash tag already. */
static inline void key_put(struct buffer *out, const char *prefix, bool is_cluster_mode,
                           const char *name, struct bytes topic)
{
    const char *brace = is_cluster_mode ? strchr(prefix, '{') : NULL;
    size_t wraps = is_cluster_mode && !(brace && brace[1] != '}' && strchr(brace, '}'));
    buffer_put_varint(out, strlen(prefix) + 2 * wraps + strlen(name) + topic.size);
    buffer_put(out, (struct bytes){"{", wraps});
    buffer_put(out, bytes_of(prefix));
    buffer_put(out, (struct bytes){"}", wraps});
    buffer_put(out, bytes_of(name));
    buffer_put(out, topic);
}
