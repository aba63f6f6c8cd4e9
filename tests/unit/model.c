#include "unit/model.h"

#include "base/buffer.h"

#include <ctype.h>
#include <strings.h>

static json_t *load(struct bytes text)
{
    return json_loadb(text.data, text.size,
                      JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
}

/* The end of the string, run of digits, word or single byte that starts here. */
static const char *token_end(const char *at, const char *end)
{
    int first = (unsigned char)*at++;
    if (first == '"') {
        for (; at < end && *at != '"'; at++) {
            at += *at == '\\' && at + 1 < end;
        }
        return at < end ? at + 1 : end;
    }
    int (*goes_on)(int) = isdigit(first) ? isdigit : isalpha;
    while (at < end && (isalnum(first) || first == '+' || first == '-') &&
           goes_on((unsigned char)*at)) {
        at++;
    }
    return at;
}

bool model_is_json(struct bytes text)
{
    /* jansson takes a NUL after a number for the end of the text. */
    if (text.size == 0 || memchr(text.data, '\0', text.size)) {
        return false;
    }
    struct buffer tamed = {0};
    const char *end = text.data + text.size;
    for (const char *at = text.data; at < end; at = token_end(at, end)) {
        struct bytes token = bytes_between(at, token_end(at, end));
        token.size = isdigit((unsigned char)*at) && token.size > 2 ? 2 : token.size;
        buffer_put(&tamed, token);
    }
    for (size_t i = 2; i < tamed.size; i++) {
        if (memcmp(&tamed.data[i - 2], "\\u", 2) == 0 && isxdigit((unsigned char)tamed.data[i])) {
            tamed.data[i] = '1';
        }
    }
    json_t *value = load(buffer_bytes(&tamed));
    bool is_json = value;
    json_decref(value);
    buffer_free(&tamed);
    return is_json;
}

json_t *model_merge(json_t *target, const json_t *patch, bool keep_nulls)
{
    if (!json_is_object(patch) || !json_is_object(target)) {
        json_decref(target);
        target = json_is_object(patch) ? json_object() : json_deep_copy(patch);
    }
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)patch, key, value) {
        if (json_is_null(value) && !keep_nulls) {
            json_object_del(target, key);
        } else {
            json_t *member = json_incref(json_object_get(target, key));
            json_object_set_new(target, key, model_merge(member, value, keep_nulls));
        }
    }
    return target;
}

static bool is_sorted(json_t *object)
{
    const char *before = NULL;
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        if ((before && strcmp(before, key) >= 0) || !is_sorted(value)) {
            return false;
        }
        before = key;
    }
    return true;
}

bool model_matches(const json_t *model, struct bytes payload)
{
    json_t *shown = load(payload);
    bool matches = model ? json_equal(model, shown) && is_sorted(shown) : payload.size == 0;
    json_decref(shown);
    return matches;
}

static bool is_no_number(struct bytes word)
{
    size_t sign = *word.data == '+' || *word.data == '-';
    size_t size = word.size - sign;
    return ((size == 3 || size == 8) && strncasecmp(word.data + sign, "infinity", size) == 0) ||
           (size == 3 && strncasecmp(word.data + sign, "nan", size) == 0);
}

enum model_reading model_read_update(struct bytes payload, json_t **patch)
{
    const char *at = payload.data;
    const char *end = at + payload.size;
    at += payload.size >= 3 && memcmp(at, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (at < end && *at && strchr(" \t\r\n", *at)) {
        at++;
    }
    while (at < end && strchr(" \t\r\n", end[-1])) { /* a NUL too */
        end--;
    }
    if (at == end || *at != '{') {
        return MODEL_NO_OBJECT;
    }
    struct buffer text = {0};
    for (int depth = 0; at < end && depth <= 64; at = token_end(at, end)) {
        struct bytes token = bytes_between(at, token_end(at, end));
        buffer_put(&text, is_no_number(token) ? bytes_of("null") : token);
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
    }
    bool is_valid = model_is_json(buffer_bytes(&text));
    *patch = is_valid ? load(buffer_bytes(&text)) : NULL;
    buffer_free(&text);
    return *patch ? MODEL_READ : is_valid ? MODEL_BEYOND_JANSSON : MODEL_INVALID;
}
