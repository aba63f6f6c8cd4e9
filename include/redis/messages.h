/* What the cluster logic and the Redis thread say to each other.
 *
 * The link holds two connections, and `number` names the pair: it rises with each LINK_UP. A
 * command for any other pair is dropped unanswered. Each connection answers its commands once each,
 * in order, until a LINK_DOWN, after which the fate of unanswered commands is unknown.
 */
#pragma once

enum link_message {
    /* To Redis. The body is the command's words, each written with buffer_put_sized. */
    LINK_COMMAND,
    LINK_BLOCKING_COMMAND, /* on the second connection; may block for up to a second */

    /* From Redis. */
    LINK_REPLY,  /* the command's tag; its strings and integers (in decimal), flattened depth
                    first, each written with buffer_put_sized; a nil adds nothing */
    LINK_UP,     /* both connections are ready; the body is the server's address, for the log;
                    the tag is 1 if it runs in cluster mode */
    LINK_DOWN,   /* a connection ended or an attempt failed; the body is the cause, for the log */
    LINK_NOTICE, /* the body is a warning for the log */
};
