#include "support/model.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

json_t *model_load(struct bytes text)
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
    char *tamed = malloc(text.size);
    size_t size = 0;
    const char *end = text.data + text.size;
    for (const char *at = text.data; at < end; at = token_end(at, end)) {
        struct bytes token = bytes_between(at, token_end(at, end));
        token.size = isdigit((unsigned char)*at) && token.size > 2 ? 2 : token.size;
        memcpy(tamed + size, token.data, token.size);
        size += token.size;
    }
    for (size_t i = 2; i < size; i++) {
        if (memcmp(&tamed[i - 2], "\\u", 2) == 0 && isxdigit((unsigned char)tamed[i])) {
            tamed[i] = '1';
        }
    }
    json_t *value = model_load((struct bytes){tamed, size});
    bool is_json = value;
    json_decref(value);
    free(tamed);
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
    json_t *shown = model_load(payload);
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
    /* "nan" grows into "null". */
    char *text = malloc(2 * (size_t)(end - at));
    char *text_end = text;
    for (int depth = 0; at < end && depth <= 64; at = token_end(at, end)) {
        struct bytes token = bytes_between(at, token_end(at, end));
        token = is_no_number(token) ? bytes_of("null") : token;
        text_end = mempcpy(text_end, token.data, token.size);
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
    }
    bool is_valid = model_is_json(bytes_between(text, text_end));
    *patch = is_valid ? model_load(bytes_between(text, text_end)) : NULL;
    free(text);
    return *patch ? MODEL_READ : is_valid ? MODEL_BEYOND_JANSSON : MODEL_INVALID;
}

struct model model_new(void)
{
    return (struct model){json_object(), json_object()};
}

static json_t *member(json_t *object, const char *key, json_t *(*create)(void))
{
    if (!json_object_get(object, key)) {
        json_object_set_new(object, key, create());
    }
    return json_object_get(object, key);
}

/* Exact to six places, as a `sum` is. Totals here are never negative. */
static void add(json_t *state, const char *key, double amount)
{
    double total = json_number_value(json_object_get(state, key)) + amount;
    json_object_set_new(state, key, json_real((double)(long long)(total * 1e6 + 0.5) / 1e6));
}

static json_t *rooms_of(struct model *model, int client)
{
    char name[16];
    snprintf(name, sizeof name, "%d", client);
    return member(model->present, name, json_object);
}

static void fold_live(struct model *model, int client, const char *room, const char *input,
                      json_t *value)
{
    json_t *state = member(model->rooms, room, json_object);
    if (strcmp(input, "info") == 0) {
        json_object_set_new(model->rooms, room, model_merge(json_incref(state), value, false));
    } else if (strncmp(input, "note/", strlen("note/")) == 0) {
        json_object_set(member(state, "notes", json_object), input + strlen("note/"), value);
    } else if (strcmp(input, "like") == 0) {
        add(state, "likes", 1);
    } else if (strcmp(input, "risk") == 0) {
        add(state, "risked", 1);
    } else if (strcmp(input, "tip") == 0) {
        add(state, "tips", json_number_value(value));
    } else if (strcmp(input, "here") == 0) {
        json_t *rooms = rooms_of(model, client);
        if (json_object_del(rooms, room) == 0) {
            add(state, "viewers", -1);
        }
        if (value) {
            json_object_set_new(rooms, room, json_true());
            add(state, "viewers", 1);
        }
    } else {
        assert(strcmp(input, "chat") == 0);
        json_t *chat = member(state, "chat", json_array);
        json_array_append(chat, value);
        if (json_array_size(chat) > MODEL_KEEP) {
            json_array_remove(chat, 0);
        }
    }
}

void model_publish(struct model *model, int client, const char *topic, const char *payload)
{
    json_t *value = model_load(bytes_of(payload));
    assert(value || !*payload);
    if (strncmp(topic, "live/", strlen("live/")) == 0) {
        const char *slash = strchr(topic + strlen("live/"), '/');
        char room[64];
        snprintf(room, sizeof room, "%.*s", (int)(slash - topic), topic);
        fold_live(model, client, room, slash + 1, value);
    } else if (value) {
        json_object_set(model->rooms, topic, value);
    } else {
        json_object_del(model->rooms, topic);
    }
    json_decref(value);
}

void model_disconnect(struct model *model, int client)
{
    json_t *rooms = rooms_of(model, client);
    for (void *at = json_object_iter(rooms); at; at = json_object_iter_next(rooms, at)) {
        add(json_object_get(model->rooms, json_object_iter_key(at)), "viewers", -1);
    }
    json_object_clear(rooms);
}
