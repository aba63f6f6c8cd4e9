#include "state/object.h"

#include "state/patch.h"
#include "json/string.h"

bool object_open(struct bytes bytes, struct change_header header, struct buffer *out)
{
    if (!json_starts_object(bytes)) {
        return false;
    }
    size_t start = out->size;
    struct json_error error;
    change_put_header(out, header);
    bool is_object = patch_put_entry(out, bytes_of(""), json_trim(bytes), PATCH_KEEP_NULLS, &error);
    out->size = is_object ? out->size : start;
    return is_object && !out->failed;
}

bool object_open_stored(const struct state *state, struct buffer *out)
{
    struct entry top = state_top(state).entry;
    return object_open(top.value, (struct change_header){.newest = top.value_at}, out);
}

static void put_json(struct change_reader *reader, const struct entry *entry, struct buffer *out)
{
    if (!entry->has_children) {
        buffer_put(out, entry->value);
        return;
    }
    char separator = '{';
    for (struct entry member; change_read_entry(reader, &member); separator = ',') {
        buffer_put_byte(out, (unsigned char)separator);
        json_put_string(out, member.key);
        buffer_put_byte(out, ':');
        put_json(reader, &member, out);
    }
    buffer_put(out, bytes_of(separator == '{' ? "{}" : "}"));
}

void object_close(struct bytes change, struct buffer *out)
{
    struct change_reader reader = change_open(change);
    struct entry top;
    if (change_read_entry(&reader, &top)) {
        put_json(&reader, &top, out);
    }
}

bool state_open_object(struct joiner *joiner, struct state *state)
{
    struct buffer members = {0};
    bool done = object_open_stored(state, &members)
                    ? state_join(joiner, state, buffer_bytes(&members), KEEP_TOMBSTONES)
                    : !members.failed;
    buffer_free(&members);
    return done;
}
