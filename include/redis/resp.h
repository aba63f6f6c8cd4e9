/* RESP, Redis's wire format, to and from the bodies of redis/messages.h. One thread at a time. */
#pragma once

#include "base/buffer.h"

#include <event2/buffer.h>

#define CAUSE_NO_MEMORY "this broker is out of memory"
#define CAUSE_NOT_RESP "it does not speak the Redis protocol"

/* Appends the command that `words` holds. Returns NULL, or the cause of a failure, after which
 * `output` must not be sent. */
const char *resp_write(struct evbuffer *output, const struct buffer *words);

/* A zeroed parser is ready. */
struct resp_parser {
    struct redisReader *reader;
    struct buffer body; /* the reply so far */
    bool is_error;      /* then `body` is the error's text alone, with a NUL */
    size_t fed;         /* bytes since the last whole reply */
    const char *cause;  /* of a failure, after which the parser can only be freed */
};

/* Consumes `input`. If a reply is whole, moves it to `body`, which the caller frees. */
bool resp_read(struct resp_parser *parser, struct evbuffer *input, struct buffer *body,
               bool *is_error);

/* Leaves the parser zeroed. */
void resp_parser_free(struct resp_parser *parser);
