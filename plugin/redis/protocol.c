#include "redis/protocol.h"

#include <event2/buffer.h>
#include <hiredis/hiredis.h>
#include <stdio.h>
#include <stdlib.h>

#define MEGABYTE ((size_t)1 << 20)
#define VALUE_SIZE_MAX (513 * MEGABYTE)    /* Redis's limit, and room for the framing */
#define COMMAND_SIZE_MAX (1024 * MEGABYTE) /* Redis's limit; hiredis 0.14 counts in an int */
#define COMMAND_WORDS_MAX (32 * MEGABYTE)
#define REPLY_SIZE_MAX (2048 * MEGABYTE)
#define LINE_SIZE_MAX ((size_t)64 * 1024)
#define DEPTH_MAX 8

static void free_command(const void *text, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    redisFreeCommand((char *)text);
}

static bool format_command(struct evbuffer *output, struct reader words, size_t count)
{
    const char **starts = malloc(count * sizeof *starts);
    size_t *sizes = malloc(count * sizeof *sizes);
    char *text = NULL;
    long long size = -1;
    if (starts && sizes) {
        for (size_t i = 0; i < count; i++) {
            struct bytes word = read_sized(&words);
            starts[i] = word.data;
            sizes[i] = word.size;
        }
        size = redisFormatCommandArgv(&text, (int)count, starts, sizes);
    }
    free(starts);
    free(sizes);
    if (size < 0) {
        return false;
    }
    if (evbuffer_add_reference(output, text, (size_t)size, free_command, NULL) != 0) {
        redisFreeCommand(text);
        return false;
    }
    return true;
}

enum protocol_result protocol_put_command(struct evbuffer *output, const struct buffer *words)
{
    size_t count = 0;
    for (struct reader reader = reader_of(buffer_bytes(words)); reader.left; count++) {
        read_sized(&reader);
    }
    if (words->size > COMMAND_SIZE_MAX || count > COMMAND_WORDS_MAX) {
        return PROTOCOL_TOO_LARGE;
    }
    bool done = !words->failed && count > 0 &&
                format_command(output, reader_of(buffer_bytes(words)), count);
    return done ? PROTOCOL_DONE : PROTOCOL_NO_MEMORY;
}

/* hiredis takes NULL as out of memory, and anything else as the value that we built. */
static void *put_value(struct reply_parser *parser, struct bytes value)
{
    if (!parser->is_error) {
        buffer_put_sized(&parser->body, value);
    }
    return parser->body.failed ? NULL : parser;
}

static void *put_string(const redisReadTask *task, char *text, size_t size)
{
    struct reply_parser *parser = task->privdata;
    struct bytes value = {text, size};
    if (task->type == REDIS_REPLY_ERROR && !parser->is_error) {
        parser->is_error = true;
        buffer_rewind(&parser->body, 0);
        buffer_put(&parser->body, value);
    }
    return put_value(parser, value);
}

static void *put_integer(const redisReadTask *task, long long number)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", number);
    return put_value(task->privdata, bytes_of(text));
}

/* Values go straight into the body. With no function for arrays, hiredis builds no tree, and so
 * allocates nothing on the word of a length that it was sent. */
static redisReplyObjectFunctions flattening = {.createString = put_string,
                                               .createInteger = put_integer};

enum protocol_result reply_parser_feed(struct reply_parser *parser, struct bytes input)
{
    if (!parser->reader) {
        parser->reader = redisReaderCreateWithFunctions(&flattening);
        if (!parser->reader) {
            return PROTOCOL_NO_MEMORY;
        }
        parser->reader->privdata = parser;
        parser->reader->maxbuf = 0; /* hiredis 0.14 aborts if its own shrinking finds no memory */
    }
    parser->fed += input.size;
    return redisReaderFeed(parser->reader, input.data, input.size) == REDIS_OK ? PROTOCOL_DONE
                                                                               : PROTOCOL_NO_MEMORY;
}

/* hiredis itself would wait for the rest of anything. */
static enum protocol_result judge_incomplete(const struct reply_parser *parser)
{
    const redisReader *reader = parser->reader;
    size_t unparsed = reader->len - reader->pos;
    if (unparsed > VALUE_SIZE_MAX || parser->fed > REPLY_SIZE_MAX) {
        return PROTOCOL_TOO_LARGE;
    }
    /* Only a value may be long, and that starts with a short line: its size. */
    bool endless_line =
        unparsed > LINE_SIZE_MAX && !memmem(reader->buf + reader->pos, LINE_SIZE_MAX, "\r\n", 2);
    return endless_line || reader->ridx > DEPTH_MAX ? PROTOCOL_GARBAGE : PROTOCOL_INCOMPLETE;
}

enum protocol_result reply_parser_next(struct reply_parser *parser, struct buffer *body,
                                       bool *is_error)
{
    redisReader *reader = parser->reader;
    void *reply = NULL;
    if (!reader) {
        return PROTOCOL_INCOMPLETE;
    }
    if (redisReaderGetReply(reader, &reply) != REDIS_OK) {
        return reader->err == REDIS_ERR_OOM ? PROTOCOL_NO_MEMORY : PROTOCOL_GARBAGE;
    }
    if (!reply) {
        return judge_incomplete(parser);
    }
    *body = parser->body;
    *is_error = parser->is_error;
    *parser = (struct reply_parser){.reader = reader};
    if (body->size > MEGABYTE && reader->pos == reader->len) {
        reply_parser_free(parser); /* gives back the room that a large value took */
    }
    return PROTOCOL_DONE;
}

void reply_parser_free(struct reply_parser *parser)
{
    if (parser->reader) {
        redisReaderFree(parser->reader);
    }
    buffer_free(&parser->body);
    *parser = (struct reply_parser){0};
}
