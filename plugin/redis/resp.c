#include "redis/resp.h"

#include <hiredis/hiredis.h>
#include <stdio.h>

#define MEGABYTE ((size_t)1 << 20)
#define VALUE_SIZE_MAX (513 * MEGABYTE)    /* Redis's limit, and room for the framing */
#define COMMAND_SIZE_MAX (1024 * MEGABYTE) /* Redis's limit */
#define REPLY_SIZE_MAX (2048 * MEGABYTE)
#define LINE_SIZE_MAX ((size_t)64 * 1024)
#define DEPTH_MAX 8
#define CAUSE_TOO_LARGE "a command or a reply is too large"

const char *resp_write(struct evbuffer *output, const struct buffer *words)
{
    if (words->size > COMMAND_SIZE_MAX) {
        return CAUSE_TOO_LARGE;
    }
    size_t count = 0;
    for (struct reader reader = reader_of(buffer_bytes(words)); reader.left; count++) {
        read_sized(&reader);
    }
    bool ok = !words->failed && evbuffer_add_printf(output, "*%zu\r\n", count) > 0;
    for (struct reader reader = reader_of(buffer_bytes(words)); ok && reader.left;) {
        struct bytes word = read_sized(&reader);
        ok = evbuffer_add_printf(output, "$%zu\r\n", word.size) > 0 &&
             evbuffer_add(output, word.data, word.size) == 0 &&
             evbuffer_add(output, "\r\n", 2) == 0;
    }
    return ok ? NULL : CAUSE_NO_MEMORY;
}

/* hiredis takes NULL as out of memory, and anything else as the value that was built. */
static void *put_string(const redisReadTask *task, char *text, size_t size)
{
    struct resp_parser *parser = task->privdata;
    if (task->type == REDIS_REPLY_ERROR && !parser->is_error) {
        parser->is_error = true;
        buffer_rewind(&parser->body, 0);
        buffer_put(&parser->body, (struct bytes){text, size});
        buffer_put_byte(&parser->body, '\0');
    } else if (!parser->is_error) {
        buffer_put_sized(&parser->body, (struct bytes){text, size});
    }
    return parser->body.failed ? NULL : parser;
}

static void *put_integer(const redisReadTask *task, long long number)
{
    char text[24];
    return put_string(task, text, (size_t)snprintf(text, sizeof text, "%lld", number));
}

/* Values go straight into the body. With no function for arrays, hiredis builds no tree, so a
 * false array length cannot make it allocate. */
static redisReplyObjectFunctions flattening = {.createString = put_string,
                                               .createInteger = put_integer};

static bool feed(struct resp_parser *parser, struct evbuffer *input)
{
    if (!parser->reader && !(parser->reader = redisReaderCreateWithFunctions(&flattening))) {
        return false;
    }
    parser->reader->privdata = parser;
    parser->reader->maxbuf = 0; /* hiredis 0.14 aborts if its own shrinking finds no memory */
    size_t size = evbuffer_get_length(input);
    const char *bytes = (char *)evbuffer_pullup(input, -1);
    parser->fed += size;
    return size == 0 || (bytes && redisReaderFeed(parser->reader, bytes, size) == REDIS_OK &&
                         evbuffer_drain(input, size) == 0);
}

/* hiredis would buffer an unfinished reply without limit. NULL if the rest is worth waiting for. */
static const char *check_unfinished(const struct resp_parser *parser)
{
    const redisReader *reader = parser->reader;
    size_t unparsed = reader->len - reader->pos;
    if (unparsed > VALUE_SIZE_MAX || parser->fed > REPLY_SIZE_MAX) {
        return CAUSE_TOO_LARGE;
    }
    /* Only a value may be long, and that starts with a short line: its size. */
    bool endless_line =
        unparsed > LINE_SIZE_MAX && !memmem(reader->buf + reader->pos, LINE_SIZE_MAX, "\r\n", 2);
    return endless_line || reader->ridx > DEPTH_MAX ? CAUSE_NOT_RESP : NULL;
}

bool resp_read(struct resp_parser *parser, struct evbuffer *input, struct buffer *body,
               bool *is_error)
{
    void *reply = NULL;
    if (!feed(parser, input)) {
        parser->cause = CAUSE_NO_MEMORY;
    } else if (redisReaderGetReply(parser->reader, &reply) != REDIS_OK) {
        parser->cause = parser->reader->err == REDIS_ERR_OOM ? CAUSE_NO_MEMORY : CAUSE_NOT_RESP;
    } else if (!reply) {
        parser->cause = check_unfinished(parser);
    } else {
        *body = parser->body;
        *is_error = parser->is_error;
        *parser = (struct resp_parser){.reader = parser->reader};
        if (body->size > MEGABYTE && parser->reader->pos == parser->reader->len) {
            resp_parser_free(parser); /* gives back the memory that a large value took */
        }
        return true;
    }
    return false;
}

void resp_parser_free(struct resp_parser *parser)
{
    redisReaderFree(parser->reader);
    buffer_free(&parser->body);
    *parser = (struct resp_parser){0};
}
