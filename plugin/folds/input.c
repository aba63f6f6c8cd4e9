#include "folds/input.h"

#include "state/json.h"

bool fold_write_change(struct fold_input *input)
{
    buffer_rewind(input->change, 0);
    buffer_rewind(input->scratch, 0);
    change_put_header(input->change, input->header);
    bool written = input->block->fold->write_change(input);
    return input->change->failed || input->scratch->failed ? problem_no_memory(input->cause)
                                                           : written;
}

const struct node *field_find(const struct tree *tree, struct field field, stamp *floor)
{
    struct reader keys = reader_of(field.keys);
    const struct node *node = &tree->top;
    stamp cleared = node->cleared;
    for (size_t i = 0; node && i < field.depth; i++) {
        node = node_find(node, read_sized(&keys));
        cleared = node ? later(cleared, node->cleared) : cleared;
    }
    if (floor) {
        *floor = cleared;
    }
    return node;
}

struct bytes field_open(const struct fold_input *input, bool creates)
{
    struct reader keys = reader_of(input->field.keys);
    struct entry entry = {.key = bytes_of(""),
                          .object_at = creates ? input->header.updated : 0,
                          .has_children = true};
    for (size_t i = 0; i < input->field.depth; i++) {
        change_put_entry(input->change, input->header.newest, &entry);
        entry.key = read_sized(&keys);
    }
    return entry.key;
}

void field_close(const struct fold_input *input)
{
    for (size_t i = 0; i < input->field.depth; i++) {
        change_put_end(input->change);
    }
}

void field_open_parts(const struct fold_input *input, const struct node *node, struct entry member)
{
    if (node && node->part_count && node_kind(node) != input->block->fold->collects) {
        member.cleared = input->header.newest;
    } else if (node && node_is_object(node)) {
        /* All brokers that meet this object pick one stamp, and so spare each other's parts. */
        member.cleared = node->object_at + 1;
    }
    member.key = field_open(input, true);
    member.has_children = true;
    change_put_entry(input->change, input->header.newest, &member);
}

void field_put_part(const struct fold_input *input, struct part part)
{
    char key[PART_KEY_SIZE];
    struct entry entry = {.key = part_key(part.id, key),
                          .value = part.value,
                          .cleared = part.took_over,
                          .value_at = part.written,
                          .is_own_value = input->is_own_value};
    change_put_entry(input->change, input->header.newest, &entry);
}

void field_close_parts(const struct fold_input *input)
{
    change_put_end(input->change);
    field_close(input);
}

void fold_bytes(const struct fold_input *input, bool over_an_object)
{
    struct entry top = {.value = input->payload,
                        .value_at = input->header.newest,
                        .cleared = over_an_object ? input->header.newest : 0};
    change_put_entry(input->change, input->header.newest, &top);
}

bool fold_deletion(struct fold_input *input)
{
    if (input->field.depth) {
        struct entry entry = {.key = field_open(input, false), .cleared = input->header.newest};
        change_put_entry(input->change, input->header.newest, &entry);
        field_close(input);
        return true;
    }
    if (!input->header.retained && node_is_object(&input->tree->top)) {
        return problem_set(input->cause,
                           "an empty update deletes an object state only if it is retained");
    }
    fold_bytes(input, input->header.retained);
    return true;
}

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

bool fold_put_value(const struct fold_input *input, bool must_be_json, struct buffer *out)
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

/* What C, Arduino and JavaScript print for a failed reading. */
static bool is_failed_reading(struct bytes text)
{
    static const char *const WORDS[] = {"nan", "-nan", "NaN", "inf", "-inf"};
    for (size_t i = 0; i < sizeof WORDS / sizeof *WORDS; i++) {
        if (bytes_equal(text, bytes_of(WORDS[i]))) {
            return true;
        }
    }
    return false;
}

/* Other than its own value. */
static bool has_members(const struct fold_input *input)
{
    const struct node *node = field_find(input->tree, input->field, NULL);
    return node && node_is_object(node) && node->members_size && !node_stand_in(node);
}

static bool put_plain_value(struct fold_input *input, struct bytes key)
{
    if (is_failed_reading(json_trim(input->payload))) {
        buffer_put(input->scratch, bytes_of("null"));
    } else if (!fold_put_value(input, false, input->scratch)) {
        return false;
    }
    stamp now = input->header.newest;
    struct entry entry = {.key = key, .value = buffer_bytes(input->scratch), .cleared = now};
    bool deletes = !input->block->keep_nulls && bytes_equal(entry.value, bytes_of("null"));
    entry.value_at = deletes ? 0 : now;
    if (!block_nests(input->block) || (deletes && !has_members(input))) {
        change_put_entry(input->change, now, &entry);
        return true;
    }
    /* Written below, so that it and the topics under it may arrive in any order on any broker. */
    struct entry parent = {.key = key, .object_at = now, .has_children = true};
    entry.key = OWN_VALUE_KEY;
    entry.is_own_value = true;
    change_put_entry(input->change, now, &parent);
    change_put_entry(input->change, now, &entry);
    change_put_end(input->change);
    return true;
}

static bool put_object(struct fold_input *input, struct bytes key, unsigned options)
{
    const struct node *node =
        block_nests(input->block) ? field_find(input->tree, input->field, NULL) : NULL;
    bool ends_own_value = node && node_own_value(node);
    struct buffer *out = ends_own_value ? input->scratch : input->change;
    struct json_error error;
    options |= input->block->keep_nulls ? JSON_KEEP_NULLS : 0;
    if (!json_put_patch(out, key, json_trim(input->payload), options, &error)) {
        return refuse_json(input, &error);
    }
    if (ends_own_value) {
        /* The object takes the value's place. The deletion goes first, as the last of a key counts.
         */
        stamp now = input->header.newest;
        struct change_reader patch = {reader_of(buffer_bytes(out)), input->header};
        struct entry object = {0};
        change_read_entry(&patch, &object);
        change_put_entry(input->change, now, &object);
        change_put_entry(input->change, now, &(struct entry){.key = OWN_VALUE_KEY, .cleared = now});
        buffer_put(input->change, read_rest(&patch.in));
    }
    return true;
}

bool fold_patch(struct fold_input *input, unsigned options)
{
    struct bytes key = field_open(input, true);
    bool written = json_starts_object(input->payload) ? put_object(input, key, options)
                                                      : put_plain_value(input, key);
    field_close(input);
    return written;
}
