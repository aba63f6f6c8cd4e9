/* Redis's wire format, by way of hiredis, to and from the bodies of redis/messages.h.
 * No I/O. One thread at a time. */
#pragma once

#include "base/buffer.h"

struct evbuffer;
struct redisReader;

enum protocol_result {
    PROTOCOL_DONE,
    PROTOCOL_INCOMPLETE,
    PROTOCOL_GARBAGE,
    PROTOCOL_TOO_LARGE,
    PROTOCOL_NO_MEMORY,
};

/* Appends the command that `words` holds to `output`. */
enum protocol_result protocol_put_command(struct evbuffer *output, const struct buffer *words);

/* A zeroed parser is ready. After a failure it can only be freed. */
struct reply_parser {
    struct redisReader *reader;
    struct buffer body; /* the reply so far */
    bool is_error;      /* then `body` is the error's text alone */
    size_t fed;         /* bytes since the last whole reply */
};

enum protocol_result reply_parser_feed(struct reply_parser *parser, struct bytes input);

/* On PROTOCOL_DONE, moves the next reply to `body`, which the caller frees. */
enum protocol_result reply_parser_next(struct reply_parser *parser, struct buffer *body,
                                       bool *is_error);

/* Leaves the parser zeroed. */
void reply_parser_free(struct reply_parser *parser);
