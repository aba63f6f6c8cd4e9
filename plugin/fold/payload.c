#include "fold/payload.h"

#include "state/patch.h"
#include "json/string.h"

static bool refuse_json(const struct fold_input *input, const struct json_error *error)
{
    return problem_set(input->cause, "invalid JSON at byte %td: %s",
                       error->at - input->payload.data, error->what);
}

/* The scanner reads `nan`, `inf` and `infinity` as null in any case, which suits a document. Alone
 * they may be someone's words. */
static bool is_spelled_like_no_number(struct bytes text)
{
    size_t sign = text.size && (text.data[0] == '-' || text.data[0] == '+');
    int first = text.size > sign ? text.data[sign] | 0x20 : 0;
    return (first == 'n' || first == 'i') && !bytes_equal(text, bytes_of("null"));
}

bool payload_put_value(const struct fold_input *input, bool must_be_json, struct buffer *out)
{
    struct bytes text = json_trim(input->payload);
    struct json_error error = {0};
    if (!is_spelled_like_no_number(text) && json_put_compact(out, text, &error)) {
        return true;
    }
    if (must_be_json || error.is_limit) {
        return refuse_json(input, &error);
    }
    if (!utf8_is_valid(text)) {
        return problem_set(input->cause, "the payload is neither JSON nor UTF-8 text");
    }
    json_put_string(out, text);
    return true;
}

/* JSON's null, and what C, Arduino and JavaScript print for a failed reading. */
static bool reads_as_null(struct bytes payload)
{
    static const struct bytes WORDS[] = {{"null", 4}, {"nan", 3}, {"-nan", 4},
                                         {"NaN", 3},  {"inf", 3}, {"-inf", 4}};
    struct bytes text = json_trim(payload);
    for (size_t i = 0; i < sizeof WORDS / sizeof *WORDS; i++) {
        if (bytes_equal(text, WORDS[i])) {
            return true;
        }
    }
    return false;
}

bool payload_reads_state(struct bytes payload)
{
    return json_starts_object(payload) || reads_as_null(payload);
}

static bool has_members_beside_own_value(const struct fold_input *input)
{
    struct node member = field_find(input->state, input->field, NULL);
    return node_is_object(&member) && run_summary(member.children).has_other_members;
}

static bool put_plain_value(const struct fold_input *input, struct bytes key)
{
    bool is_null = reads_as_null(input->payload);
    if (!is_null && !payload_put_value(input, false, input->scratch)) {
        return false;
    }
    stamp now = input->header.newest;
    bool deletes = is_null && !input->keeps_nulls;
    struct entry entry = {.key = key,
                          .value = is_null ? bytes_of("null") : buffer_bytes(input->scratch),
                          .cleared = now,
                          .value_at = deletes ? 0 : now};
    if (!input->nests || (deletes && !has_members_beside_own_value(input))) {
        change_put_entry(input->out, now, &entry);
        return true;
    }
    /* Written below, so that it and the topics under it may arrive in any order on any broker. */
    change_put_entry(input->out, now,
                     &(struct entry){.key = key, .object_at = now, .has_children = true});
    entry.key = OWN_VALUE_KEY;
    entry.is_own_value = true;
    change_put_entry(input->out, now, &entry);
    change_put_end(input->out);
    return true;
}

static bool put_object(const struct fold_input *input, struct bytes key, unsigned options)
{
    struct node member =
        input->nests ? field_find(input->state, input->field, NULL) : (struct node){0};
    bool ends_own_value = input->nests && node_find_own_value(&member, &member);
    struct buffer *out = ends_own_value ? input->scratch : input->out;
    struct json_error error;
    options |= input->keeps_nulls ? PATCH_KEEP_NULLS : 0;
    if (!patch_put_entry(out, key, json_trim(input->payload), options, &error)) {
        return refuse_json(input, &error);
    }
    if (ends_own_value) {
        /* The object takes the value's place. The deletion goes first: the last of a key counts. */
        stamp now = input->header.newest;
        struct change_reader patch = {reader_of(buffer_bytes(out)), input->header};
        struct entry object = {0};
        change_read_entry(&patch, &object);
        change_put_entry(input->out, now, &object);
        change_put_entry(input->out, now, &(struct entry){.key = OWN_VALUE_KEY, .cleared = now});
        buffer_put(input->out, read_rest(&patch.in));
    }
    return true;
}

bool payload_put_patch(const struct fold_input *input, unsigned options)
{
    struct bytes key = field_open(input->out, input->field, input->header, input->header.newest);
    bool written = json_starts_object(input->payload) ? put_object(input, key, options)
                                                      : put_plain_value(input, key);
    field_close(input->out, input->field);
    return written;
}

bool payload_put_bytes(const struct fold_input *input, bool replaces_members)
{
    stamp now = input->header.newest;
    struct entry top = {.value = input->payload, .value_at = now};
    top.cleared = replaces_members ? now : 0;
    change_put_header(input->out, input->header);
    change_put_entry(input->out, now, &top);
    return true;
}

bool payload_put_deletion(const struct fold_input *input)
{
    if (input->field.depth) {
        struct entry member = {.key = field_open(input->out, input->field, input->header, 0),
                               .cleared = input->header.newest};
        change_put_entry(input->out, input->header.newest, &member);
        field_close(input->out, input->field);
        return true;
    }
    if (!input->header.retained && input->is_object) {
        return problem_set(input->cause,
                           "an empty update deletes an object state only if it is retained");
    }
    return payload_put_bytes(input, input->header.retained);
}
